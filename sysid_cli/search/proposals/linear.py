"""The baselines, and the models that compete from the start: process models and other linear ones."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.evaluation.scoring import Score
from sysid_cli.identifiers.linear.polynomial.arx import Arx
from sysid_cli.search.proposals.context import Context, single
from sysid_cli.search.trials import Family, Trial

HOPELESS = 1.3  # times the best held-out error: a process model that errs so much on its own rows cannot win
MOST_CURVED_CHANNELS, MANY_ROWS = 6, 3000
MOST_PROCESS_SIZE = 5e5  # channels squared times rows. So long a record serves the other linear kinds well.
LONG_DELAY = 15  # rows: the other linear kinds find a shorter one by themselves
PROCESS = 1e8  # the work of a fit


def baselines(known: Context) -> Iterator[Trial]:
    longest = max(lag for lags in known.lags for lag in lags.output_lags)
    naive: list[tuple[str, dict[str, Any]]] = [("persistence", {"kind": "persistence"})]
    periods = [period for period in known.survey.periods if period <= longest]
    naive += [(f"seasonal naive {period}", {"kind": "seasonal_naive", "period": period}) for period in periods]
    for label, settings in naive:
        lags = SystemIdentifier.model_validate(settings).regressors(known.lags[0])
        yield single(Family.NAIVE, label, lags, 0, 0, **settings)
    yield single(Family.MEAN, "mean", Regressors(y=[1]), 0, 0, kind="least_squares", ridge=1e12)
    for lags in known.lags:
        yield single(Family.ARX, "ARX", lags, known.width(lags), 200 * known.rows, kind="least_squares")


def process_models(known: Context) -> Iterator[Trial]:
    survey, folds = known.survey, known.race.folds
    if survey.guess and survey.guess_errors is not None and survey.starts:
        own = np.mean(np.sqrt(Score(survey.guess_errors, 0 * survey.guess_errors).mse) / folds.units)
        channels = len(survey.starts) * len(known.record.outputs)
        has_hope = folds.horizon or own <= HOPELESS * known.race.finishers()[0].error
        is_affordable = not survey.has_folds or channels**2 * known.rows <= MOST_PROCESS_SIZE
        if channels <= MOST_CURVED_CHANNELS or (has_hope and is_affordable):
            yield _process(known, Family.PROCESS, "process")


def curved_models(known: Context) -> Iterator[Trial]:
    if (
        known.race.finishers(Family.PROCESS)
        and len(known.record.inputs) * len(known.record.outputs) <= MOST_CURVED_CHANNELS
    ):
        trial = _process(known, Family.CURVED, "process with curves", curves=True)
        # Where all the rows show no curve, the folds would only repeat the linear model's.
        if (fitted := known.race.fitted(trial.candidates[0], known.record)) and "curves" in fitted.state:
            yield trial


def linear_models(known: Context) -> Iterator[Trial]:
    """Of any order. Under feedback only those with a noise model are unbiased."""
    if not known.record.inputs:
        return
    survey, signals = known.survey, len(known.record.signals)
    if not survey.feedback and known.race.finishers(Family.PROCESS):
        yield _process(known, Family.LINEAR, "process, output error", noise=0)
    late = _late(known)
    lags, work = Regressors(y=[1], u=[int(survey.feedback)]), 2e7 + 300 * known.rows * signals**2
    if not survey.has_folds:
        yield single(Family.LINEAR, "output error", lags, 0, work, kind="oe", delay=late)
        return
    for prior in ("ridge", "tc"):
        yield single(Family.LINEAR, f"long ARX, {prior} prior", lags, 0, work, kind="arx", prior=prior, delay=late)
    refine = "prediction" if known.horizon == 1 else "simulation"
    if known.outputs > 2:  # each epoch is then so dear that the race may afford none of the trained kinds
        yield single(Family.LINEAR, "subspace, unrefined", lags, 0, work, kind="subspace", refine="none", delay=late)
        work += 75 * known.rows * (signals * known.outputs) ** 2
    yield single(Family.LINEAR, "subspace", lags, 0, 10 * work, kind="subspace", refine=refine, delay=late)
    for kind, label in [("bj", "Box-Jenkins"), ("armax", "ARMAX") if survey.feedback else ("oe", "output error")]:
        yield single(Family.LINEAR, label, lags, 0, 3 * work * len(known.record.outputs), kind=kind, delay=late)
    for each in known.best_lags(Family.ARX)[: 4 * (known.horizon != 1)]:
        size = known.width(each)
        work = known.trained_rows * known.outputs * (3000 + 5 * (size * known.outputs) ** 2)
        yield single(Family.REFINED, "ARX, refined", each, size, work, kind="least_squares", refine=known.horizon)


def regularised_models(known: Context) -> Iterator[Trial]:
    """The likeliest prior suits one step ahead. A free run on a short, noisy record may need a far stronger one."""
    if known.record.inputs and known.survey.has_folds and known.rows < MANY_ROWS and known.horizon != 1:
        for strength, decay in itertools.product((30, 3, 300), (0.9, 0.7)):
            yield _regularised(known, strength, decay)


def more_regularised_models(known: Context) -> Iterator[Trial]:
    """The neighbours of such a prior, if it leads."""
    leader = known.race.finishers()[0].candidate.method.identifier
    if isinstance(leader, Arx) and leader.strength and leader.decay:
        for decay, factor in itertools.product((0.8, leader.decay), (0.1, 1, 0.01, 10)):
            yield _regularised(known, round(factor * leader.strength, 6), decay)


def _regularised(known: Context, strength: float, decay: float) -> Trial:
    lags, work = Regressors(y=[1], u=[0]), 2e6 * len(known.record.signals) ** 1.5
    label, prior = f"long ARX, ridge {strength:g}, decay {decay}", {"strength": strength, "decay": decay}
    return single(Family.LINEAR, label, lags, 0, work, kind="arx", prior="ridge", delay=_late(known), **prior)


def _late(known: Context) -> dict[str, int] | str:
    """A dead time that is longer than the linear kinds search is given to them."""
    starts = known.survey.starts
    return {name: start - 2 - start // 10 for name, start in starts.items() if start > LONG_DELAY} or "auto"


def _process(known: Context, family: Family, label: str, **options: Any) -> Trial:
    work = min(PROCESS, known.budget.work / 100)  # a race skips what would take half a round, and these must always run
    return single(family, label, Regressors(y=[1], u=[0]), 0, work, kind="process", **options)
