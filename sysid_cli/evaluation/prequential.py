"""The prequential protocol: each sample is predicted, then learnt."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.compilation import kernel
from sysid_cli.core.interfaces import StreamingIdentifier, StreamingModel
from sysid_cli.core.record import Array, Indices, Table
from sysid_cli.core.rollout import BLOW_UP
from sysid_cli.evaluation.model_tables import Subject
from sysid_cli.evaluation.outcome import MAX_PREDICTIONS, Curves, Detail, Outcome, described, stacked
from sysid_cli.evaluation.samples import Samples, TrueWeights
from sysid_cli.evaluation.scoring import by_output
from sysid_cli.evaluation.stopwatch import Stopwatch
from sysid_cli.identifiers.adaptive._filter import AdaptiveFilter
from sysid_cli.identifiers.adaptive._model import FilterModel
from sysid_cli.runtime.simd import LANES, WIDTH, at_least, empty, like, magnitude, numbers, pack, sqrt, where

# A measured record has the first curve, a simulated one the first two, and one with true weights all four.
CURVES = ("mse", "emse", "msd", "nmsd")
MSE, EMSE, MSD, NMSD = range(4)
LARGEST_MSD = 1e100  # behind a tanh, weights can blow up while the output stays small


class Learnt(NamedTuple):
    model: StreamingModel
    predictions: Any
    deviations: Any  # the squared distance from the modelled true weights; empty if that is unknown
    norms: Any  # as in `TrueWeights`, for each row or for all


class Scores(NamedTuple):
    curves: Any
    metrics: dict[str, Array]  # for each run
    first_bad: Array  # the row at which each run blew up, or infinity


def prequential(
    identifier: StreamingIdentifier, outputs: list[Samples], delay: int, rng: np.random.Generator | None, detail: Detail
) -> Outcome:
    """Without `rng`, it is an adaptive filter on eight runs at once. The curves are means over the outputs."""
    first, watch = outputs[0], Stopwatch()
    names = list(first.records[0].outputs)
    pairs = [(samples, _learn(identifier, samples, delay, rng, watch)) for samples in outputs]
    scores = [_score(samples, learnt) for samples, learnt in pairs]
    own, tables = _described(pairs, names, detail)
    trials = _trials(outputs, scores, names) | {name: np.full(len(first.records), float(own[name])) for name in own}
    if detail == Detail.ALL:
        tables |= stacked([{"predictions": _predictions(samples, each.predictions)} for samples, each in pairs], names)
    seconds = watch.seconds / len(first.y) / (WIDTH if first.in_lanes else 1)
    if detail == Detail.METRICS:
        return Outcome(trials, tables, seconds)
    curves = Curves(CURVES[: len(scores[0].curves)], scores[0].curves)
    if len(outputs) > 1:
        mean = np.mean([each.curves.view(float) for each in scores], axis=0)
        return Outcome(trials, tables, seconds, curves._replace(values=mean.view(first.y.dtype)))
    return Outcome(trials, tables, seconds, _with_theory(curves, identifier, *pairs[0]))


def _learn(
    identifier: StreamingIdentifier, samples: Samples, delay: int, rng: np.random.Generator | None, watch: Stopwatch
) -> Learnt:
    columns, name = samples.schedule.columns, samples.records[0].outputs[samples.output]
    if rng is None:
        assert isinstance(identifier, AdaptiveFilter)
        return _slide(identifier.weigher(len(columns), LANES), samples, delay, watch)
    twin_rng = copy.deepcopy(rng) if samples.has_weights else rng
    model = identifier.start_for(name, columns, rng)
    if type(model) is FilterModel:
        return _slide(model, samples, delay, watch)
    followed, rows = samples.has_weights and _shows_weights(model, len(columns)), samples.regression
    with watch:
        predictions = np.array(model.learn_late(rows.x, rows.y, delay), float)
    if predictions.shape != rows.y.shape:
        raise ValueError(f"`learn` must return {len(rows)} predictions, not an array of shape {predictions.shape}")
    unknown = Learnt(model, predictions, predictions[:0], np.zeros((0, 2)))
    return _follow(identifier.start_for(name, columns, twin_rng), samples, unknown) if followed else unknown


def _slide(model: FilterModel, samples: Samples, delay: int, watch: Stopwatch) -> Learnt:
    y, rows, norms = samples.y, samples.rows, []
    predictions, deviations = empty((2, len(y)), y.dtype)
    nothing = y[:0].reshape(0, 2)
    for span in samples.true_weights() if samples.has_weights else [TrueWeights(range(len(y)), nothing, nothing)]:
        with watch:
            model.slide(rows, y, span.rows, delay, predictions, span.modelled, deviations)
        norms.append((len(span.rows), span.norms))
    return Learnt(model, predictions, deviations if samples.has_weights else y[:0], _joined(norms))


def _shows_weights(model: StreamingModel, taps: int) -> bool:
    weights = getattr(model, "weights", None)
    return isinstance(weights, np.ndarray) and weights.shape == (taps,) and weights.dtype.kind == "f"


def _follow(twin: Any, samples: Samples, learnt: Learnt) -> Learnt:
    """Reads the weights of a twin that learns one row at a time. A model that then learns otherwise gets none."""
    rows, norms = samples.regression, []
    deviations = np.empty(len(rows))
    for span in samples.true_weights():
        for k in span.rows:
            if not _shows_weights(twin, rows.x.shape[1]):
                return learnt
            error = twin.weights - span.modelled[min(k - span.rows.start, len(span.modelled) - 1)]
            deviations[k] = error @ error
            twin.learn(rows.x[k : k + 1], rows.y[k : k + 1])
        norms.append((len(span.rows), span.norms))
    if not np.allclose(twin.weights, getattr(learnt.model, "weights", np.nan), equal_nan=True):
        return learnt
    return learnt._replace(deviations=deviations, norms=_joined(norms))


def _joined(norms: list[tuple[int, Any]]) -> Any:
    if len(norms) == 1:
        return norms[0][1]
    return np.concatenate([np.broadcast_to(values, (count, 2)) for count, values in norms])


def _score(samples: Samples, learnt: Learnt) -> Scores:
    schedule, y = samples.schedule, samples.y
    count = 4 if len(learnt.deviations) else 2 if samples.plant else 1
    curves, means = empty((count, len(y)), y.dtype), np.empty(len(schedule.windows) * count + 2, y.dtype)
    _errors(y, samples.clean, learnt.predictions, learnt.deviations, learnt.norms, schedule.bounds, curves, means)
    *each, spread, first_bad = means.view(float).reshape(len(means), -1)[:, : len(samples.records)]
    metrics = {
        f"{window}_{CURVES[curve]}": each[index * count + curve]
        for index, window in enumerate(schedule.windows)
        for curve in range(count if window == "steady" else min(count, MSD))
    }
    return Scores(curves, metrics | {"ndei": np.sqrt(metrics["one_step_mse"]) / spread}, first_bad)


@kernel
def _errors(
    stored_y: Any,
    stored_clean: Any,
    stored_predictions: Any,
    stored_deviations: Any,
    stored_norms: Any,
    windows: Indices,
    stored_curves: Any,
    stored_means: Any,
) -> None:
    """Fills the curves. `means` gets each one's mean in each window, the targets' spread, and the first bad row.

    The windows are those of a `Schedule`. The misalignment is averaged in the first alone, and the third is all that
    is scored.
    """
    y, clean, predictions = numbers(stored_y), numbers(stored_clean), numbers(stored_predictions)
    deviations, norms = numbers(stored_deviations), numbers(stored_norms)
    curves, means = numbers(stored_curves), numbers(stored_means)
    scored, largest = windows[2, 0], like(y[0], 0.0)
    total = square = largest
    for k in range(len(y)):
        largest = at_least(largest, magnitude(y[k]))
        if k >= scored:
            offset = y[k] - y[scored]  # so that a large mean does not swamp the variance
            total += offset
            square += offset * offset
    variance = (square - total * total / (len(y) - scored)) / (len(y) - scored)
    # A blank model predicts 0, so blowing up is judged by the size of the output, not by its span.
    limit, first_bad = where(largest > 0.0, (BLOW_UP * largest) * (BLOW_UP * largest), 1.0), like(y[0], math.inf)
    for k in range(len(y) - 1, -1, -1):
        error = predictions[k] - y[k]
        curves[MSE, k] = error * error
        sane = error * error <= limit
        if len(curves) > EMSE:
            error = predictions[k] - clean[k]
            curves[EMSE, k] = error * error
        if len(curves) > MSD:
            row = min(k, len(norms) - 1)
            curves[MSD, k] = deviation = deviations[k] + norms[row, 0]
            curves[NMSD, k] = deviation * norms[row, 1]
            sane = sane & (deviation < LARGEST_MSD)
        first_bad = where(sane, first_bad, k)
    for window in range(len(windows)):
        for curve in range(len(curves) if window == 0 else min(len(curves), MSD)):
            values, total = curves[curve, windows[window, 0] : windows[window, 1]], like(y[0], 0.0)
            for k in range(len(values)):
                total += values[k]
            means[window * len(curves) + curve] = total / len(values)
    means[len(means) - 2], means[len(means) - 1] = where(variance > 0.0, sqrt(variance), math.nan), first_bad


def _trials(outputs: list[Samples], scores: list[Scores], names: list[str]) -> Table:
    first_bad = np.min([each.first_bad for each in scores], axis=0) if scores[1:] else scores[0].first_bad
    ok = first_bad == np.inf
    metrics = by_output({name: [each.metrics[name] for each in scores] for name in scores[0].metrics}, names)
    metrics["diverged_at"] = np.full(len(ok), np.nan)
    if not ok.all():
        metrics = {name: np.where(ok, values, np.nan) for name, values in metrics.items()}
        metrics["diverged_at"][~ok] = outputs[0].schedule.steps[first_bad[~ok].astype(int)]
    if outputs[0].plant:
        metrics |= by_output({"noise_variance": [samples.noise_variances for samples in outputs]}, names)
    return {"status": np.where(ok, "ok", "diverged")} | metrics


def _described(
    pairs: list[tuple[Samples, Learnt]], names: list[str], detail: Detail
) -> tuple[dict[str, float], dict[str, Table]]:
    if type(pairs[0][1].model) is FilterModel:  # it has no use for a matrix of regressors
        return by_output({"size": [len(samples.schedule.columns) for samples, _ in pairs]}, names), {}
    scored = pairs[0][0].schedule.scored
    return described([Subject(each.model, s.regression, s.regression[scored:], s.plant) for s, each in pairs], detail)


def _with_theory(curves: Curves, identifier: StreamingIdentifier, samples: Samples, learnt: Learnt) -> Curves:
    """Adds the EMSE that theory predicts, where the model has all the plant's weights."""
    if not (isinstance(identifier, AdaptiveFilter) and samples.plant and len(learnt.deviations)):
        return curves
    ratio = identifier.misadjustment(samples.plant, len(samples.schedule.columns), samples.schedule.seen)
    if ratio is None or np.ascontiguousarray(learnt.norms[:, 0]).view(float).any():
        return curves
    theory = np.outer(samples.noise_variances, ratio)
    row = pack(list(theory))[None] if samples.in_lanes else theory
    return Curves((*curves.names, "theory_emse"), np.concatenate([curves.values, row]))


def _predictions(samples: Samples, predictions: Any) -> Table:
    series = {"measured": samples.y, "one_step": predictions} | ({"clean": samples.clean} if samples.plant else {})
    table: Table = {"step": samples.schedule.steps}
    table |= {name: values["lanes"][:, 0] if samples.in_lanes else values for name, values in series.items()}
    table["part"] = np.where(np.arange(len(predictions)) < samples.schedule.scored, "train", "test")
    return {name: values[-MAX_PREDICTIONS:].copy() for name, values in table.items()}
