"""The holdout protocol: a model is fitted, frozen, and scored on rows that it has not seen."""

import copy
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.interfaces import System, SystemIdentifier
from sysid_cli.core.lags import Column, complete_rows, regressions
from sysid_cli.core.record import Array, Indices, Table
from sysid_cli.core.rollout import sane_range
from sysid_cli.evaluation.model_tables import Subject, system_tables
from sysid_cli.evaluation.outcome import MAX_PREDICTIONS, Detail, Outcome, concatenate, described, stacked
from sysid_cli.evaluation.scoring import Score, by_output, score
from sysid_cli.evaluation.settings import Evaluation
from sysid_cli.evaluation.splits import Part, Split
from sysid_cli.evaluation.stopwatch import Stopwatch


class Test(NamedTuple):
    part: Part
    rows: Indices  # that are scored
    scores: dict[str, Score]  # by the way of predicting
    horizons: dict[str, int | None]

    def metrics(self) -> dict[str, Array]:
        metrics = {}
        for way, found in self.scores.items():
            metrics[f"{way}_mse"], metrics["ndei" if way == "one_step" else f"{way}_ndei"] = found.mse, found.ndei
            if self.part.truth:
                metrics[f"{way}_emse"] = found._replace(measured=self._clean(way)).mse
        return metrics

    def table(self, output: int) -> Table:
        table: Table = {"step": self.rows, "measured": self.part.record.y[self.rows, output]}
        if self.part.truth:
            table["clean"] = self.part.truth.output[self.rows, output]
        table |= {way: found.predictions[:, output] for way, found in self.scores.items()}
        return {name: values[:MAX_PREDICTIONS] for name, values in table.items()}

    def _clean(self, way: str) -> Array:
        """What an exact model would predict."""
        record, rows, truth = self.part
        assert truth
        if way == "one_step" or not truth.undisturbed:
            return truth.output[self.rows]
        # Noise that was fed back before a run starts is in its initial state. Later noise cannot be known.
        starts = np.unique(np.maximum(rows[:: self.horizons[way] or len(record)], self.rows[0]))
        return truth.undisturbed(starts).reshape(len(record), -1)[self.rows]


def holdout(
    identifier: SystemIdentifier,
    columns: tuple[Column, ...],
    split: Split,
    settings: Evaluation,
    rng: np.random.Generator,
    detail: Detail,
) -> Outcome:
    learnt, train = _scored_rows(split.train, columns, "training"), split.train.alone(columns)
    first_rng = copy.deepcopy(rng) if settings.checkpoints else rng
    with Stopwatch() as fitting:
        system = identifier.identify(train if identifier.runs_through_gaps else train.parted_at_gaps(), columns, rng)
    fitted = score(system, split.train, learnt, 1, sane_range(train.y, np.inf))
    if not np.isfinite(fitted.mse).all():
        raise Diverged("the fit blew up")
    parts = {"test": split.test} | ({"second": split.second} if split.second else {})
    tests = {name: _test(system, part, columns, fitted.measured, settings) for name, part in parts.items()}

    errors, blow_ups = {"train_mse": fitted.mse}, dict[str, int]()
    for name, test in tests.items():
        prefix = "" if name == "test" else f"{name}_"
        errors |= {prefix + metric: values for metric, values in test.metrics().items()}
        blow_ups |= {prefix + way: at for way, (_, _, at) in test.scores.items() if at is not None}
    own, tables = described(_subjects(system, split), detail)
    metrics = by_output(errors, train.outputs) | system.metrics() | own
    metrics["diverged_at"] = next(iter(blow_ups.values()), np.nan)
    if split.test.truth:
        metrics |= by_output({"noise_variance": np.ravel(split.test.truth.noise_variance)}, train.outputs)
    if detail >= Detail.TABLES:
        tables |= system_tables(system)
    if settings.checkpoints and detail >= Detail.TABLES:
        tables["checkpoints"] = _checkpoints(identifier, columns, split, learnt, settings, first_rng)
    if detail == Detail.ALL:
        tables |= stacked([_predictions(tests, index) for index in range(len(train.outputs))], train.outputs)

    notes = [f"{way} blew up at sample {sample}" for way, sample in blow_ups.items()]
    message = "; ".join(filter(None, [*notes, system.remark]))
    trial = {"status": np.array(["diverged" if blow_ups else "ok"]), "message": np.array([message])}
    trial |= {name: np.array([value], float) for name, value in metrics.items()}
    return Outcome(trial, tables, fitting.seconds / len(learnt))


def _scored_rows(part: Part, columns: tuple[Column, ...], purpose: str) -> Indices:
    rows = part.rows.start + np.flatnonzero(complete_rows(part.record, columns)[part.rows.start : part.rows.stop])
    if not len(rows):
        raise InputError(f"no {purpose} row has all its lags. Shorten them, or give more rows.")
    return rows


def _test(system: System, part: Part, columns: tuple[Column, ...], learnt: Array, settings: Evaluation) -> Test:
    rows = _scored_rows(part, columns, "test")
    limits = sane_range(np.concatenate([learnt, part.record.y[rows]]))
    horizons: dict[str, int | None] = {"one_step": 1}
    if settings.horizon:
        horizons["k_step"] = settings.horizon
    if bool(part.record.inputs) if settings.free_run is None else settings.free_run:
        horizons["free_run"] = None
    scores = {way: score(system, part, rows, horizon, limits) for way, horizon in horizons.items()}
    return Test(part, rows, scores, horizons)


def _checkpoints(
    identifier: SystemIdentifier,
    columns: tuple[Column, ...],
    split: Split,
    learnt: Indices,
    settings: Evaluation,
    rng: np.random.Generator,
) -> Table:
    """The one-step test error of a model that is fitted anew on the first so many training rows."""
    tables, one_step = [], settings.model_copy(update={"free_run": False, "horizon": None})
    for count in settings.checkpoint_counts(len(learnt)):
        part = split.train._replace(rows=range(split.train.rows.start, learnt[count - 1] + 1))
        train, errors = part.alone(columns), {"one_step_mse": np.array([np.nan])}
        with suppress(InputError, Diverged, np.linalg.LinAlgError):  # too few rows for this identifier
            identifier.check(columns, count)
            train = train if identifier.runs_through_gaps else train.parted_at_gaps()
            system = identifier.identify(train, columns, copy.deepcopy(rng))
            errors = _test(system, split.test, columns, part.record.y[learnt], one_step).metrics()
        tables.append({"samples": np.array([count])} | {name: each.mean()[None] for name, each in errors.items()})
    return concatenate(tables)


def _subjects(system: System, split: Split) -> list[Subject]:
    if not system.row_models:
        return []
    train, test = (
        [rows.within(part.rows) for rows in regressions(part.record, system.columns)] for part in split[:2] if part
    )
    plant = split.test.truth.plant if split.test.truth else None
    return [Subject(*each, plant) for each in zip(system.row_models.values(), train, test, strict=True)]


def _predictions(tests: dict[str, Test], output: int) -> dict[str, Table]:
    tables = {name: test.table(output) for name, test in tests.items()}
    named = [table | {"part": np.full(len(table["step"]), name)} for name, table in tables.items()]
    return {"predictions": concatenate(named)}
