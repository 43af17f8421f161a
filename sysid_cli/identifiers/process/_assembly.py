"""From each output's fitted draft to one system that runs on new data, with its parameters in the user's units."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array
from sysid_cli.core.system import Parameter, System
from sysid_cli.identifiers.linear._system import LinearSystem
from sysid_cli.identifiers.process._curved import CurvedSystem
from sysid_cli.identifiers.process._draft import LEVEL, LONGEST, OUTPUT, RAMP, SHORTEST, WeightKey
from sysid_cli.identifiers.process._fitting import rollout_of
from sysid_cli.identifiers.process._layout import STEP, WeightLayout, moved
from sysid_cli.identifiers.process._matrices import readouts

PAST = 4  # outputs from which the first state is estimated
# Where the noise model does not follow a new offset, a slow observer does. In a free run its correction fades, unless
# the plant integrates.
OBSERVER_GAIN, FADING = 0.05, 0.995
CURVE_WORDS = {
    "upper": "slope_change_above",
    "lower": "slope_change_below",
    "upper_at": "upper_corner",
    "lower_at": "lower_corner",
}


class OutputPart(NamedTuple):
    """One output's share. The matrices and curves are at its weights, and then with each weight moved by `STEP`."""

    layout: WeightLayout
    covariance: Array  # of the weights
    columns: list[Column]
    origin: Array  # of the columns
    matrices: Array
    curves: Array
    start: Array


def part_of(layout: WeightLayout, covariance: Array) -> OutputPart:
    draft, (output,), ranges = layout.draft, layout.data.record.outputs, layout.data.ranges
    batch = moved(layout.start)
    matrices, order, taps = layout.matrices(batch), layout.linear.order, 2 * len(draft.forms)
    lags = np.repeat(list(layout.lags(layout.start).values()), 2).tolist()
    columns = [column._replace(lag=column.lag + lag) for column, lag in zip(layout.linear.columns, lags, strict=False)]
    columns += [*(Column(output, lag, "output") for lag in range(1, PAST + 1)), Column(output, 1, "error")]
    # Room for the past outputs, for the error if it has no column yet, and for the observer's state.
    matrices = np.insert(matrices, [order] + [order + taps] * (PAST + (not draft.noise_order)), 0.0, axis=2)
    matrices = np.pad(matrices, [(0, 0), (0, 1), (0, 0)])
    if draft.integrates or not draft.noise_order:
        matrices[:, -1, order], matrices[:, -1, -2] = 1.0 if draft.integrates else FADING, OBSERVER_GAIN
        matrices[:, 0] += matrices[:, -1]
    origin = np.r_[layout.linear.origin[:taps], [ranges.middle[-1]] * PAST, 0.0]
    curves = layout.curves(batch if layout.is_curved else batch[:1])
    return OutputPart(layout, covariance, columns, origin, matrices, curves, _start(layout))


def _start(layout: WeightLayout) -> Array:
    """The steady state of the inputs, moved by how far the last outputs are from theirs, and by their slope."""
    linear, draft, taps = layout.linear, layout.draft, 2 * len(layout.draft.forms)
    start = np.zeros((linear.order + 1, taps + PAST + 2))
    if not linear.order:
        return start
    start[:-1, :taps] = linear.start[:, :taps]
    rollout, y = rollout_of(draft, layout.data), layout.data.record.y[:, 0]
    past = np.column_stack([np.pad(y, (lag, 0), constant_values=np.nan)[:-lag] for lag in range(1, PAST + 1)])
    rows = np.column_stack([rollout.runs.x[:, :taps], past, np.zeros(len(y))])
    if isinstance(rollout.system, CurvedSystem):
        rows = rollout.system.straightened(rows, [(taps + lag, 0) for lag in range(PAST)])
    rows = np.column_stack([rows - np.r_[linear.origin[:taps], [linear.origin[-1]] * PAST, 0.0], np.ones(len(y))])
    features = np.zeros((2, start.shape[1]))
    features[0], features[0, -1] = -linear.matrix[0, : linear.order] @ start[:-1], -linear.matrix[0, -1]
    features[0, taps : taps + PAST], features[1, [taps, taps + PAST - 1]] = 1 / PAST, (1, -1)
    if draft.integrates:  # it takes all of the level, however far that is from any in training
        state = next(
            first + readouts(form)[0]
            for (first, *_), form in zip(layout.structure.channels, draft.forms.values(), strict=True)
            if form.integrator
        )
        start[state] = features[0] / linear.matrix[0, state]
        features = features[1:]
    x, left = rows @ features.T, rollout.predictions_and_states()[1] - rows @ start[:-1].T
    known = ~np.isnan(x.sum(axis=1)) & (layout.data.ages >= PAST)
    x, ridge = x[known], (1e-3 * layout.data.ranges.half[-1]) ** 2 * np.eye(len(features))
    start[:-1] += np.linalg.solve(x.T @ x + ridge, x.T @ left[known]).T @ features
    return start


def assembled(parts: list[OutputPart], step: float, note: str) -> System:
    """`step` is the time between two rows."""
    count, orders, widths = len(parts), [len(part.start) for part in parts], [len(part.columns) for part in parts]
    states, taps = np.cumsum([0, *orders]), np.cumsum([0, *widths])
    shape = count + states[-1], states[-1] + taps[-1] + 1
    matrix, start = np.zeros(shape), np.zeros((states[-1], taps[-1] + 1))
    free, places, channels = np.zeros(shape, bool), [], []
    for i, part in enumerate(parts):
        own_states, own_taps = np.arange(states[i], states[i + 1]), np.r_[taps[i] : taps[i + 1], taps[-1]]
        places.append(np.ix_(np.r_[i, count + own_states], np.r_[own_states, states[-1] + own_taps]))
        matrix[places[-1]], free[places[-1]] = part.matrices[0], np.ptp(part.matrices, axis=0) > 0
        start[np.ix_(own_states, own_taps)] = part.start
        channels.append(part.layout.structure.channels + np.array([states[i], states[i], taps[i], i]))
    columns, outputs = tuple(c for part in parts for c in part.columns), tuple(p.columns[-1].signal for p in parts)
    origin = np.concatenate([*(part.origin for part in parts), [part.origin[-2] for part in parts]])
    is_curved, curves = any(part.layout.is_curved for part in parts), _stacked([part.curves[0] for part in parts])

    spread: Any = 0.0
    for i, part in enumerate(parts):
        by_weight = np.zeros((len(part.covariance), *shape))
        by_weight[:, places[i][0], places[i][1]] = (part.matrices[1:] - part.matrices[0]) / STEP
        jacobian = by_weight[:, free]
        if is_curved:
            others = (
                _stacked([own if j == i else other.curves[0] for j, other in enumerate(parts)])
                for own in part.curves[1:]
            )
            by_curves = np.array([(each - curves).ravel() / STEP for each in others])
            jacobian = np.hstack([jacobian, by_curves if len(by_curves) else np.zeros((len(jacobian), curves.size))])
        spread = spread + jacobian.T @ part.covariance @ jacobian
    estimates = tuple(each for part in parts for each in _parameters(part, step, count > 1))
    linear = LinearSystem.of(columns, outputs, matrix, free, origin)
    linear = replace(linear, start=start, theta_covariance=np.asarray(spread), estimates=estimates, note=note)
    return CurvedSystem(linear, curves, np.concatenate(channels), np.arange(curves.size)) if is_curved else linear


def _stacked(curves: list[Array]) -> Array:
    """Those of all channels, and then those of the outputs."""
    return np.concatenate([*(each[:-1] for each in curves), *(each[-1:] for each in curves)])


def _parameters(part: OutputPart, step: float, several_outputs: bool) -> Iterator[Parameter]:
    """With standard errors by the delta method."""
    record = part.layout.data.record
    for name, index, values in _quantities(
        part.layout, dict(zip(part.layout.draft.weights, moved(part.layout.start).T, strict=True)), step
    ):
        owners = [
            *record.outputs * several_outputs,
            *list(record.inputs)[index:][: index != OUTPUT and len(record.inputs) > 1],
        ]
        gradient = (values[1:] - values[0]) / STEP
        yield Parameter(
            "_".join([name, *owners]), float(values[0]), float(abs(gradient @ part.covariance @ gradient) ** 0.5)
        )


def _quantities(layout: WeightLayout, batch: dict[WeightKey, Array], step: float) -> Iterator[tuple[str, int, Array]]:
    draft, ranges = layout.draft, layout.data.ranges

    def times(name: str, index: int) -> Array:
        return np.exp(batch.get((name, index), batch[LEVEL]).clip(SHORTEST, LONGEST))

    for index, form in draft.forms.items():
        tau, gain = times("tau", index) * step, batch["gain", index] * ranges.half[-1] / ranges.half[index]
        yield ("integrating_gain", index, gain / (form.unit * step)) if form.integrator else ("gain", index, gain)
        lags, damping = [tau], form.damping(batch.get(("zeta", index), 0 * tau))
        if form.order > 1 and damping[0] > 1:
            root = np.sqrt(np.abs(damping**2 - 1))
            lags = [tau * (damping + root), tau * (damping - root)]
        elif form.order > 1:
            yield from [("natural_frequency", index, 1 / tau), ("damping", index, damping)]
            lags = []
        lags += [times("third", index) * step] * (form.order == 3)
        for place, lag in enumerate(sorted(lags, key=lambda each: -each[0])):
            yield "time_constant" + f"_{place + 1}" * bool(place), index, lag
        if form.zero:
            yield "lead_time", index, batch["zero", index] * tau
        yield (
            "dead_time",
            index,
            step * (batch["delay", index] * form.unit if form.dead_time is None else 0 * tau + form.dead_time),
        )
        if form.integrator and RAMP in batch and index == next(i for i in draft.forms if draft.forms[i].integrator):
            yield "balance", index, ranges.first[index] - batch[RAMP] * ranges.half[index]
    for name, index in draft.curve_keys:
        values = (
            ranges.middle[index] + ranges.half[index] * batch[name, index]
            if name.endswith("_at")
            else batch[name, index]
        )
        yield (
            ("output_" if index == OUTPUT else "input_" * (not name.startswith("speed"))) + CURVE_WORDS.get(name, name),
            index,
            values,
        )
    if not draft.forms:
        yield "level", OUTPUT, ranges.middle[-1] + ranges.half[-1] * batch[LEVEL]
