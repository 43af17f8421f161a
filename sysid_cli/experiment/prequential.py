"""The prequential protocol: each sample is predicted, then learnt."""

from typing import NamedTuple

import numpy as np

from sysid_cli.core.errors import InputError
from sysid_cli.core.filtering import AdaptiveFilter, FilterModel
from sysid_cli.core.interfaces import StreamingIdentifier
from sysid_cli.core.lags import Column, Regression, regression
from sysid_cli.core.lanes import LANES, pack
from sysid_cli.core.metrics import BLOW_UP
from sysid_cli.core.record import Array, Table, Truth
from sysid_cli.experiment.batch import MAX_PREDICTIONS, Batch
from sysid_cli.experiment.curves import sum_curves
from sysid_cli.experiment.method import Method
from sysid_cli.experiment.piece import Piece


class Streams:
    """The rows of each run of a batch, and what scoring needs of them. Arrays have a row for each run."""

    def __init__(self, batch: Batch, columns: tuple[Column, ...]) -> None:
        train, test, _ = batch.cases[0]
        span = range(train.rows.start, test.rows.stop)
        self.rows = [regression(case.test.record, columns).within(span) for case in batch.cases]
        self.steps = self.rows[0].rows
        self.y = np.stack([rows.y for rows in self.rows])
        self.truths = [rows.record.truth for rows in self.rows if rows.record.truth]
        self.clean = np.array([truth.output[self.steps] for truth in self.truths])
        weights = [_true_weights(truth, self.rows[0]) for truth in self.truths]
        self.weights = [each for each in weights if each is not None]

        count, scored = len(self.steps), int(np.searchsorted(self.steps, test.rows.start))
        if scored == count:
            raise InputError("no test row has all its lags. Shorten them, or test on more rows.")
        self.windows = {
            "steady": slice(max(scored, count - max(count // 4, 1)), None),
            "transient": slice(max(count // 10, 1)),
            "one_step": slice(scored, None),
        }
        self.changes = self.truths[0].plant.changes(len(test.record)) if self.truths else []
        if self.changes and (first := int(np.searchsorted(self.steps, self.changes[0]))) < count:
            self.windows["after_change"] = slice(first, first + max(count // 10, 1))
        self.spread = self.y[:, scored:].std(axis=1)
        # A blank model predicts 0, so blowing up is judged by the size of the output, not by its span.
        self.largest_error = np.square(BLOW_UP * np.abs(self.y).max(axis=1, keepdims=True))


class Weights(NamedTuple):
    modelled: Array  # of the model's regressors
    missed: Array  # the squared norm of the rest, which no model of these lags can learn


def score(batch: Batch, method: Method) -> Piece:
    columns = method.regressors.columns(batch.cases[0].test.record)
    streams = batch.share(("streams", columns), lambda: Streams(batch, columns))
    identifier, delay = method.identifier, method.regressors.ahead - 1
    assert isinstance(identifier, StreamingIdentifier)
    first, deviations = streams.rows[0], None

    if isinstance(identifier, AdaptiveFilter) and batch.study.in_lanes(method):
        x, y, weights = batch.share(("lanes", columns), lambda: _pack(streams))
        model = FilterModel(identifier, len(columns), LANES)
        predictions, deviations = (each["lanes"].T[: len(batch.runs)] for each in model.adapt(x, y, delay, weights))
        extras, tables = model.metrics(first), {}
    else:
        single = identifier.start(columns, batch.model_rng())
        if isinstance(single, FilterModel) and streams.weights:
            outputs = single.adapt(first.x, first.y, delay, streams.weights[0].modelled)
            predictions, deviations = (each[None] for each in outputs)
        else:
            predictions = single.learn_late(first.x, first.y, delay)[None]
        scored = first[streams.windows["one_step"]]
        extras = single.metrics(scored)
        tables = {} if batch.study.tuning else single.tables(scored)
        tables |= single.details(first) if batch.detailed else {}

    curves = _curves(streams, np.ascontiguousarray(predictions), deviations)
    trials = _trials(batch, streams, curves) | {name: np.full(len(batch.runs), float(extras[name])) for name in extras}
    if batch.detailed:
        tables["predictions"] = _predictions(streams, predictions[0])
    if batch.study.tuning:
        return Piece(batch.runs, {"trials": trials})
    curves |= _theory(identifier, streams, len(columns))
    sums = sum_curves(curves, streams.steps, trials["status"] == "ok", streams.changes)
    return Piece(batch.runs, {"trials": trials} | batch.label(tables), sums)


def _true_weights(truth: Truth, rows: Regression) -> Weights | None:
    if truth.weights is None or any(column.role != "input" for column in rows.columns):
        return None
    weights, lags = truth.weights, [column.lag for column in rows.columns]
    if 1 < len(weights) != len(rows):
        weights = weights[rows.rows]
    if lags == list(range(weights.shape[1])):
        return Weights(weights, np.zeros(1))
    missed = np.square(np.delete(weights, [lag for lag in lags if lag < weights.shape[1]], axis=1)).sum(axis=1)
    padded = np.pad(weights, [(0, 0), (0, 1)])
    return Weights(np.ascontiguousarray(padded[:, np.minimum(lags, weights.shape[1])]), missed)


def _pack(streams: Streams) -> tuple[Array, Array, Array | None]:
    weights = pack([each.modelled for each in streams.weights]) if streams.weights else None
    return pack([rows.x for rows in streams.rows]), pack(list(streams.y)), weights


def _curves(streams: Streams, predictions: Array, deviations: Array | None) -> dict[str, Array]:
    curves = {"mse": np.square(predictions - streams.y)}
    if streams.truths:
        curves["emse"] = np.square(predictions - streams.clean)
    if deviations is not None and streams.weights:
        curves["msd"] = np.add(deviations, [each.missed for each in streams.weights], order="C")
    return curves


def _trials(batch: Batch, streams: Streams, curves: dict[str, Array]) -> Table:
    sane = curves["mse"] <= np.where(streams.largest_error > 0, streams.largest_error, 1.0)
    if "msd" in curves:
        sane &= curves["msd"] < 1e100  # behind a tanh, weights can blow up while the output stays small
    ok = sane.all(axis=1)
    metrics = {
        f"{window}_{name}": values[:, rows].mean(axis=1)
        for window, rows in streams.windows.items()
        for name, values in curves.items()
        if name != "msd" or window == "steady"
    }
    metrics["ndei"] = np.sqrt(metrics["one_step_mse"]) / np.where(streams.spread > 0, streams.spread, np.nan)
    trials = {"run": np.array(batch.runs), "status": np.where(ok, "ok", "diverged")}
    trials |= {name: np.where(ok, values, np.nan) for name, values in metrics.items()}
    trials["diverged_at"] = np.where(ok, np.nan, streams.steps[sane.argmin(axis=1)])
    if streams.truths:
        trials["noise_variance"] = np.array([truth.noise_variance for truth in streams.truths])
    return trials


def _theory(identifier: StreamingIdentifier, streams: Streams, taps: int) -> dict[str, Array]:
    """The EMSE that theory predicts, where the model has all the plant's weights."""
    if not isinstance(identifier, AdaptiveFilter) or not streams.weights or streams.weights[0].missed.any():
        return {}
    seen = np.maximum(np.arange(len(streams.steps)), 1.0)
    ratio = identifier.misadjustment(streams.truths[0].plant, taps, seen)
    if ratio is None or identifier.basis:
        return {}
    return {"theory_emse": np.outer([truth.noise_variance for truth in streams.truths], ratio)}


def _predictions(streams: Streams, predictions: Array) -> Table:
    table: Table = {"step": streams.steps, "measured": streams.y[0], "one_step": predictions}
    if streams.truths:
        table["clean"] = streams.clean[0]
    table["part"] = np.where(np.arange(len(predictions)) < streams.windows["one_step"].start, "train", "test")
    return {name: values[-MAX_PREDICTIONS:] for name, values in table.items()}
