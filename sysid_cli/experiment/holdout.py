"""The holdout protocol: a model is fitted, frozen, and scored on rows that it has not seen."""

from typing import NamedTuple

import numpy as np

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.interfaces import Model
from sysid_cli.core.lags import Column, Regression, regression
from sysid_cli.core.metrics import mse, ndei, sane_range
from sysid_cli.core.record import Table
from sysid_cli.core.simulation import one_step, simulate
from sysid_cli.experiment.batch import MAX_PREDICTIONS, Batch
from sysid_cli.experiment.evaluation import Evaluation, Part
from sysid_cli.experiment.method import Method
from sysid_cli.experiment.piece import Piece, concatenate


class Test(NamedTuple):
    rows: Regression
    metrics: dict[str, float]
    predictions: Table
    diverged: dict[str, int]  # the sample at which each way of predicting blew up


def score(batch: Batch, method: Method) -> Piece:
    [case] = batch.cases
    columns = method.regressors.columns(case.train.record)
    # The model gets a record that ends with its training rows, so it cannot look ahead.
    train = _rows(Part(case.train.record.head(case.train.rows.stop), case.train.rows), columns, "training")
    model = method.identifier.fit(train, batch.model_rng())
    metrics = {"train_mse": mse(one_step(model, train), train.y)}
    if not np.isfinite(metrics["train_mse"]):
        raise Diverged("the fit blew up")

    parts = {"test": case.test} | ({"second": case.second} if case.second else {})
    tests = {name: _test(model, part, train, batch.study.scenario.evaluate) for name, part in parts.items()}
    blow_ups: dict[str, int] = {}
    for name, test in tests.items():
        prefix = "" if name == "test" else f"{name}_"
        metrics |= {prefix + metric: value for metric, value in test.metrics.items()}
        blow_ups |= {prefix + way: sample for way, sample in test.diverged.items()}
    metrics |= model.metrics(tests["test"].rows)
    metrics["diverged_at"] = next(iter(blow_ups.values()), np.nan)
    if train.record.truth:
        metrics["noise_variance"] = train.record.truth.noise_variance

    notes = [f"{way} blew up at sample {sample}" for way, sample in blow_ups.items()]
    message = "; ".join(filter(None, [*notes, model.remark]))
    trial = {"status": np.array(["diverged" if blow_ups else "ok"]), "message": np.array([message])}
    tables = {"trials": trial | {name: np.array([value], float) for name, value in metrics.items()}}
    tables = batch.label(tables | ({} if batch.study.tuning else model.tables(tests["test"].rows)))
    if batch.detailed:
        predictions = batch.label({name: test.predictions for name, test in tests.items()})
        named = [table | {"part": np.full(len(table["run"]), name)} for name, table in predictions.items()]
        tables |= {"predictions": concatenate(named)} | batch.label(model.details(train))
    return Piece(batch.runs, tables)


def _rows(part: Part, columns: tuple[Column, ...], purpose: str) -> Regression:
    rows = regression(part.record, columns).within(part.rows)
    if not len(rows):
        raise InputError(f"no {purpose} row has all its lags. Shorten them, or give more rows.")
    return rows


def _test(model: Model, part: Part, train: Regression, settings: Evaluation) -> Test:
    rows, record = _rows(part, train.columns, "test"), part.record
    low, high = sane_range(np.concatenate([train.y, rows.y]))
    predictions, diverged = {"one_step": one_step(model, rows)}, {}
    sane = (low <= predictions["one_step"]) & (predictions["one_step"] <= high)
    if not sane.all():
        diverged["one_step"] = int(rows.rows[sane.argmin()])

    horizons: dict[str, int | None] = {"k_step": settings.horizon} if settings.horizon else {}
    if bool(record.inputs) if settings.free_run is None else settings.free_run:
        horizons["free_run"] = None
    targets = dict.fromkeys(["one_step", *horizons], record.truth.output) if record.truth else {}
    for way, horizon in horizons.items():
        if record.truth and record.truth.undisturbed:
            # Noise that was fed back before a run starts is in its initial state. Later noise cannot be known.
            starts = np.array(part.rows[:: horizon or len(record)])
            targets[way] = record.truth.undisturbed(np.unique(np.maximum(starts, rows.rows[0])))
        y, blown_at = simulate(model, record, train.columns, part.rows, horizon, (low, high))
        predictions[way] = y[rows.rows]
        if blown_at is not None:
            diverged[way] = blown_at

    measured: Table = {"step": rows.rows, "measured": rows.y}
    if record.truth:
        measured["clean"] = record.truth.output[rows.rows]
    metrics = {}
    for way, values in predictions.items():
        values = np.full(len(rows), np.nan) if way in diverged else values
        metrics[f"{way}_mse"] = mse(values, rows.y)
        metrics["ndei" if way == "one_step" else f"{way}_ndei"] = ndei(metrics[f"{way}_mse"], rows.y)
        if record.truth:
            metrics[f"{way}_emse"] = mse(values, targets[way][rows.rows])
    table = {name: values[:MAX_PREDICTIONS] for name, values in (measured | predictions).items()}
    return Test(rows, metrics, table, diverged)
