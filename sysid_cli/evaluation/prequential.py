"""The prequential protocol: each sample is predicted, then learnt."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import Model, StreamingIdentifier
from sysid_cli.core.lags import Column, Regression, regressions
from sysid_cli.core.record import Array, Table, Truth
from sysid_cli.core.rollout import BLOW_UP
from sysid_cli.evaluation.model_tables import Subject
from sysid_cli.evaluation.outcome import MAX_PREDICTIONS, Detail, Outcome, described, stacked
from sysid_cli.evaluation.scoring import by_output
from sysid_cli.evaluation.splits import Split
from sysid_cli.identifiers.adaptive._filter import AdaptiveFilter
from sysid_cli.identifiers.adaptive._model import FilterModel
from sysid_cli.runtime.simd import LANES, pack


class Samples:
    """The rows of one output in a few runs, and what scoring needs of them. Arrays have a row for each run."""

    def __init__(self, splits: Sequence[Split], rows: Sequence[Regression], output: int) -> None:
        test, self.rows, self.steps = splits[0].test, rows, rows[0].rows
        truths = [split.test.truth for split in splits if split.test.truth]
        self.plant = truths[0].plant if truths else None
        self.y = np.stack([each.y for each in rows])
        self.clean = np.array([truth.output[self.steps, output] for truth in truths])
        self.noise_variances = np.array([np.ravel(truth.noise_variance)[output] for truth in truths])
        weights = [_true_weights(truth, rows[0]) for truth in truths]
        self.weights = [each for each in weights if each is not None]

        count, scored = len(self.steps), int(np.searchsorted(self.steps, test.rows.start))
        if scored == count:
            raise InputError("no test row has all its lags. Shorten them, or test on more rows.")
        self.windows = {
            "steady": slice(max(scored, count - max(count // 4, 1)), None),
            "transient": slice(max(count // 10, 1)),
            "one_step": slice(scored, None),
        }
        self.changes = self.plant.changes(len(test.record)) if self.plant else []
        if self.changes and (first := int(np.searchsorted(self.steps, self.changes[0]))) < count:
            self.windows["after_change"] = slice(first, first + max(count // 10, 1))
        self.spread = self.y[:, scored:].std(axis=1)
        # A blank model predicts 0, so blowing up is judged by the size of the output, not by its span.
        self.largest_error = np.square(BLOW_UP * np.abs(self.y).max(axis=1, keepdims=True))

    @cached_property
    def packed(self) -> tuple[Array, Array, Array | None]:
        """The regressors, the targets and any true weights, for eight runs at once."""
        weights = pack([each.modelled for each in self.weights]) if self.weights else None
        return pack([rows.x for rows in self.rows]), pack(list(self.y)), weights


class Weights(NamedTuple):
    modelled: Array  # of the model's regressors
    missed: Array  # the squared norm of the rest, which no model of these lags can learn


class Learnt(NamedTuple):
    model: Model
    predictions: Array
    curves: dict[str, Array]


def samples_of(splits: Sequence[Split], columns: tuple[Column, ...]) -> list[Samples]:
    """For each output."""
    span = range(splits[0].train.rows.start, splits[0].test.rows.stop)
    runs = [[rows.within(span) for rows in regressions(split.test.record, columns)] for split in splits]
    return [Samples(splits, rows, output) for output, rows in enumerate(zip(*runs, strict=True))]


def prequential(
    identifier: StreamingIdentifier, outputs: list[Samples], delay: int, rng: np.random.Generator | None, detail: Detail
) -> Outcome:
    """Without `rng`, it is an adaptive filter on eight runs at once. The curves are means over the outputs."""
    names = [samples.rows[0].output for samples in outputs]
    learnt = [_learn(identifier, samples, delay, rng) for samples in outputs]
    pairs = list(zip(outputs, learnt, strict=True))
    subjects = [Subject(each.model, s.rows[0], s.rows[0][s.windows["one_step"]], s.plant) for s, each in pairs]
    own, tables = described(subjects, detail)
    trials = _trials(pairs, names) | {name: np.full(len(outputs[0].y), float(value)) for name, value in own.items()}
    if detail == Detail.ALL:
        tables |= stacked(
            [{"predictions": _predictions(samples, each.predictions[0])} for samples, each in pairs], names
        )
    if detail == Detail.METRICS:
        return Outcome(trials, tables, {})
    curves = learnt[0].curves | _theory(identifier, outputs[0])
    if len(outputs) > 1:
        curves = {name: np.mean([each.curves[name] for each in learnt], axis=0) for name in learnt[0].curves}
    return Outcome(trials, tables, curves)


def _learn(identifier: StreamingIdentifier, samples: Samples, delay: int, rng: np.random.Generator | None) -> Learnt:
    first, deviations = samples.rows[0], None
    if rng is None:
        assert isinstance(identifier, AdaptiveFilter)
        (x, y, weights), eight = samples.packed, identifier.weigher(len(first.columns), LANES)
        predictions, deviations = (each["lanes"].T[: len(samples.y)] for each in eight.adapt(x, y, delay, weights))
        return Learnt(eight, predictions, _curves(samples, np.ascontiguousarray(predictions), deviations))
    model = identifier.start_for(first.output, first.columns, rng)
    if isinstance(model, FilterModel) and samples.weights:
        predictions, deviations = (
            each[None] for each in model.adapt(first.x, first.y, delay, samples.weights[0].modelled)
        )
    else:
        predictions = model.learn_late(first.x, first.y, delay)[None]
    return Learnt(model, predictions, _curves(samples, predictions, deviations))


def _true_weights(truth: Truth, rows: Regression) -> Weights | None:
    if truth.weights is None or any(column.role != "input" for column in rows.columns):
        return None
    spans, lags = list(truth.weight_spans()), [column.lag for column in rows.columns]
    weights = spans[0].weights
    if spans[1:]:
        weights = np.concatenate([np.broadcast_to(h, (len(at), h.shape[1])) for at, h in spans])
    if 1 < len(weights) != len(rows):
        weights = weights[rows.rows]
    if lags == list(range(weights.shape[1])):
        return Weights(weights, np.zeros(1))
    missed = np.square(np.delete(weights, [lag for lag in lags if lag < weights.shape[1]], axis=1)).sum(axis=1)
    padded = np.pad(weights, [(0, 0), (0, 1)])
    return Weights(np.ascontiguousarray(padded[:, np.minimum(lags, weights.shape[1])]), missed)


def _curves(samples: Samples, predictions: Array, deviations: Array | None) -> dict[str, Array]:
    curves = {"mse": np.square(predictions - samples.y)}
    if samples.plant:
        curves["emse"] = np.square(predictions - samples.clean)
    if deviations is not None and samples.weights:
        curves["msd"] = np.add(deviations, [each.missed for each in samples.weights], order="C")
    return curves


def _trials(pairs: list[tuple[Samples, Learnt]], names: list[str]) -> Table:
    sane = np.logical_and.reduce([_sane(samples, learnt.curves) for samples, learnt in pairs])
    ok, each = sane.all(axis=1), [_metrics(samples, learnt.curves) for samples, learnt in pairs]
    metrics = by_output({name: [own[name] for own in each] for name in each[0]}, names)
    trials = {"status": np.where(ok, "ok", "diverged")}
    trials |= {name: np.where(ok, values, np.nan) for name, values in metrics.items()}
    trials["diverged_at"] = np.where(ok, np.nan, pairs[0][0].steps[sane.argmin(axis=1)])
    if pairs[0][0].plant:
        trials |= by_output({"noise_variance": [samples.noise_variances for samples, _ in pairs]}, names)
    return trials


def _sane(samples: Samples, curves: dict[str, Array]) -> NDArray[np.bool_]:
    sane = curves["mse"] <= np.where(samples.largest_error > 0, samples.largest_error, 1.0)
    # Behind a tanh, weights can blow up while the output stays small.
    return sane & (curves["msd"] < 1e100) if "msd" in curves else sane


def _metrics(samples: Samples, curves: dict[str, Array]) -> dict[str, Array]:
    metrics = {
        f"{window}_{name}": values[:, rows].mean(axis=1)
        for window, rows in samples.windows.items()
        for name, values in curves.items()
        if name != "msd" or window == "steady"
    }
    return metrics | {"ndei": np.sqrt(metrics["one_step_mse"]) / np.where(samples.spread > 0, samples.spread, np.nan)}


def _theory(identifier: StreamingIdentifier, samples: Samples) -> dict[str, Array]:
    """The EMSE that theory predicts, where the model has all the plant's weights."""
    if (
        not (isinstance(identifier, AdaptiveFilter) and samples.plant and samples.weights)
        or samples.weights[0].missed.any()
    ):
        return {}
    seen = np.maximum(np.arange(len(samples.steps)), 1.0)
    ratio = identifier.misadjustment(samples.plant, len(samples.rows[0].columns), seen)
    if ratio is None or identifier.basis:
        return {}
    return {"theory_emse": np.outer(samples.noise_variances, ratio)}


def _predictions(samples: Samples, predictions: Array) -> Table:
    table: Table = {"step": samples.steps, "measured": samples.y[0], "one_step": predictions}
    if samples.plant:
        table["clean"] = samples.clean[0]
    table["part"] = np.where(np.arange(len(predictions)) < samples.windows["one_step"].start, "train", "test")
    return {name: values[-MAX_PREDICTIONS:] for name, values in table.items()}
