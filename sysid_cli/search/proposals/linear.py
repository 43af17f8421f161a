"""The baselines, and the models that compete from the start: process models and other linear ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.evaluation.scoring import Score
from sysid_cli.search.proposals.context import Context, single
from sysid_cli.search.trials import Family, Trial

HOPELESS = 1.3  # times the best held-out error: a process model that errs so much on its own rows cannot win
MOST_CURVED_CHANNELS = 6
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
        if channels <= MOST_CURVED_CHANNELS or folds.horizon or own <= HOPELESS * known.race.finishers()[0].error:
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
    # A dead time that is longer than these kinds search is given to them.
    late = {name: start - 2 - start // 10 for name, start in survey.starts.items() if start > LONG_DELAY}
    lags, work = Regressors(y=[1], u=[int(survey.feedback)]), 2e7 + 300 * known.rows * signals**2
    if not survey.has_folds:
        yield single(Family.LINEAR, "output error", lags, 0, work, kind="oe", delay=late or "auto")
        return
    for prior in ("ridge", "tc"):
        yield single(
            Family.LINEAR, f"long ARX, {prior} prior", lags, 0, work, kind="arx", prior=prior, delay=late or "auto"
        )
    refine = "prediction" if known.horizon == 1 else "simulation"
    yield single(Family.LINEAR, "subspace", lags, 0, 10 * work, kind="subspace", refine=refine, delay=late or "auto")
    for kind, label in [("bj", "Box-Jenkins"), ("armax", "ARMAX") if survey.feedback else ("oe", "output error")]:
        yield single(
            Family.LINEAR, label, lags, 0, 3 * work * len(known.record.outputs), kind=kind, delay=late or "auto"
        )
    for each in known.best_lags(Family.ARX)[: 4 * (known.horizon != 1)]:
        size = known.width(each)
        work = known.trained_rows * known.outputs * (3000 + 5 * (size * known.outputs) ** 2)
        yield single(Family.REFINED, "ARX, refined", each, size, work, kind="least_squares", refine=known.horizon)


def _process(known: Context, family: Family, label: str, **options: Any) -> Trial:
    work = min(PROCESS, known.budget.work / 100)  # a race skips what would take half a round, and these must always run
    return single(family, label, Regressors(y=[1], u=[0]), 0, work, kind="process", **options)
