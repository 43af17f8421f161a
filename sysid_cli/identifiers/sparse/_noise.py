"""NARMAX: past prediction errors among the regressors (Billings, Nonlinear System Identification, 2013, section 3.6).

The errors come from the model that is being chosen. So selection is repeated, each time on those of the last model.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sysid_cli.core.lags import Column, Regression, regressions
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import sane_range, simulate
from sysid_cli.estimation.training import Training
from sysid_cli.identifiers.sparse._model import SparseModel
from sysid_cli.identifiers.sparse._system import refined

ROUNDS = 8
ONE_STEP = Training(1, epochs=20, staged=False)


def with_errors(columns: tuple[Column, ...], outputs: tuple[str, ...], lags: int) -> tuple[Column, ...]:
    return columns + tuple(Column(name, lag, "error") for name in outputs for lag in range(1, lags + 1))


def with_noise_terms(
    fit: Callable[[Regression], SparseModel], train: Record, columns: tuple[Column, ...]
) -> list[SparseModel]:
    """Each output's model from the best round, by BIC. In the first, all errors are 0."""
    each, rounds = regressions(train, columns), dict[str, tuple[float, list[SparseModel]]]()
    for _ in range(ROUNDS):
        # A path cannot be scored on other rows, whose errors only a rollout knows.
        models = [replace(fit(rows), path=None) for rows in each]
        if (terms := repr([sorted(term.name for term in model.equation().terms) for model in models])) in rounds:
            break
        system = refined(models, train, ONE_STEP, errors=False)
        predictions, diverged_at = simulate(system, train, range(len(train)), 1, sane_range(train.y))
        if diverged_at is not None and rounds:
            break
        errors, count = np.nan_to_num(train.y - predictions), len(each[0])
        spread = np.log(np.square(errors).mean(axis=0) + 1e-24 * np.nanvar(train.y, axis=0) + 1e-300).sum()
        rounds[terms] = count * spread + len(system.theta) * math.log(count), list(system.models)
        x = each[0].x.copy()
        for place, (name, lag, role) in enumerate(columns):
            if role == "error":
                x[:, place] = np.pad(errors[:, train.outputs.index(name)], (lag, 0))[each[0].rows]
                x[each[0].ages() < lag, place] = 0.0
        each = [replace(rows, x=x) for rows in each]
    return min(rounds.values(), key=lambda round: round[0])[1]
