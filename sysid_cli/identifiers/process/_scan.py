"""Where training starts: the best of a grid of time constants and dead times, each with its least-squares gain.

The error has a local minimum at many a wrong dead time, so training alone would not find it.
"""

import itertools
import math

import numpy as np

from sysid_cli.core.compilation import inlined, kernel
from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import Form
from sysid_cli.identifiers.process._matrices import readouts, sample

DAMPINGS = (0.15, 0.5, 1.2)
# A second scan compares the signals' changes, filtered by this pole. Drift and other inputs then mislead it less.
HIGH_PASS = 0.8
FADING_CHANGE = np.diff(HIGH_PASS ** np.arange(64), prepend=0)  # that filter's impulse response, down to 1e-6
LONGEST_DELAY = 2000  # rows, and a third of the recording


def reach(rows: int) -> int:
    """The longest dead time that is looked for in a recording."""
    return min(rows // 3, LONGEST_DELAY)


def scan(
    form: Form, index: int, data: ProcessData, target: Array, longest: float
) -> list[tuple[Form, dict[str, float]]]:
    """One or two starts for the path from an input to `target`, which is the output less what is explained."""
    edges, u = [0, *data.record.breaks, len(target)], data.inputs[index]
    parts = [slice(*ends) for ends in itertools.pairwise(edges)]
    part = max(parts, key=lambda rows: np.count_nonzero(~np.isnan(target[rows])) * u[rows].var())
    u, y = (u[part] - u[part][0]) / data.ranges.half[index], target[part] / data.ranges.half[-1]
    is_known = ~np.isnan(y)
    if len(known := np.flatnonzero(is_known)) < 3:
        return []
    taus = np.geomspace(0.7, len(u) / 2, math.ceil(math.log(len(u), 2 if form.order == 1 else 1.6)))
    dampings = DAMPINGS if form.order > 1 else [1.0]
    tau, damping = np.tile(taus, len(dampings)), np.repeat(dampings, len(taus))
    shapes = (form.order, int(form.integrator), tau, damping)
    first = 0 if form.dead_time is None else round(form.dead_time)
    delays = first, 1 + (int(min(longest, reach(len(u)))) if form.dead_time is None else first)
    y = np.interp(np.arange(len(y)), known, y[known] - y[known[0]])
    causes, effects = (np.array([each, np.convolve(each, FADING_CHANGE)[: len(y)]]) for each in (u, y))
    correlations = _correlations(causes, is_known * (effects - (effects @ is_known / len(known))[:, None]))
    stretches, starts = np.flatnonzero(np.diff(np.concatenate([[False], is_known, [False]]))).reshape(-1, 2), {}
    for signals in zip(causes, correlations, strict=True):
        best = _scan(shapes, readouts(form), form.zero, delays, signals, stretches)
        shape, delay, gain, lead = int(best[0]), best[1], best[2], best[3]
        unit = max(float(tau[shape]), 1.0)
        weights = {"tau": math.log(tau[shape]), "zeta": form.weight_for(damping[shape]), "delay": (delay + 0.3) / unit}
        weights |= {"third": math.log(tau[shape] / 3), "gain": gain * (unit if form.integrator else 1) or 1e-6}
        weights["zero"] = lead / (gain or 1.0) / (tau[shape] if form.integrator else 1)
        starts[shape, delay] = form._replace(unit=unit), weights
    return list(starts.values())


def _correlations(u: Array, y: Array) -> Array:
    """For each row of both: Σ u[k]·y[k + lag], from the longest lag down to 0."""
    size = 2 ** (2 * u.shape[1] - 1).bit_length()
    return np.fft.irfft(np.fft.rfft(u, size) * np.fft.rfft(y[:, ::-1], size))[:, : u.shape[1]]


@kernel
def _scan(
    shapes: tuple[int, int, Array, Array],
    readout: tuple[int, int],
    has_zero: bool,
    delays: tuple[int, int],
    signals: tuple[Array, Array],
    stretches: Indices,
) -> Array:
    """The shape, the delay and the two gains that explain the most of y, beside a constant.

    `signals` are u and its correlation with y, and `stretches` has the start and stop of each run of known y. A shape's
    response to the correlation is the correlation of its response to u. So with running sums of the responses a and b,
    no delay needs a pass over the rows.
    """
    (order, integrator, taus, dampings), rows, work = shapes, len(signals[0]), np.empty((3, 5, 5))
    states, sums, best = np.zeros((rows, order + integrator, 2)), np.zeros((rows + 1, 5)), np.zeros(4)
    count, most = 0, 0.0
    for start, stop in stretches:
        count += stop - start
    for shape in range(len(taus)):
        sample(order, integrator, 1.0, (taus[shape], dampings[shape], taus[shape] / 3), 1.0, work)
        _respond(work[0], order + integrator, signals, states)
        a = b = aa = bb = ab = 0.0
        for k in range(rows):
            main, lead = states[k, readout[0], 0], states[k, readout[1], 0] * has_zero
            a, b, aa, bb, ab = a + main, b + lead, aa + main * main, bb + lead * lead, ab + main * lead
            sums[k + 1, 0], sums[k + 1, 1], sums[k + 1, 2], sums[k + 1, 3], sums[k + 1, 4] = a, b, aa, bb, ab
        for delay in range(delays[0], min(delays[1], rows), int(taus[shape] / 3) + 1):
            a, b = _total(sums, 0, stretches, delay), _total(sums, 1, stretches, delay)
            aa = _total(sums, 2, stretches, delay) - a * a / count
            bb = _total(sums, 3, stretches, delay) - b * b / count + 1e-9 * aa
            ab = _total(sums, 4, stretches, delay) - a * b / count
            ay, by = states[-1 - delay, readout[0], 1], states[-1 - delay, readout[1], 1] * has_zero
            determinant = aa * bb - ab * ab
            gain, gain_of_lead = (bb * ay - ab * by) / determinant, (aa * by - ab * ay) / determinant
            if aa > 1e-12 and gain * ay + gain_of_lead * by > most:
                most = gain * ay + gain_of_lead * by
                best[0], best[1], best[2], best[3] = shape, delay, gain, gain_of_lead
    return best


@inlined
def _respond(matrix: Array, size: int, signals: tuple[Array, Array], states: Array) -> None:
    """Fills in the states after the first row, for both signals. `matrix` is [Φ Γ]."""
    for k in range(np.uint64(len(states) - 1)):
        now, following = states[k], states[k + np.uint64(1)]
        for i in range(np.uint64(size)):
            a, b = matrix[i, size] * signals[0][k] + 1e-100, matrix[i, size] * signals[1][k]  # never subnormal
            for j in range(np.uint64(size)):
                a, b = a + matrix[i, j] * now[j, 0], b + matrix[i, j] * now[j, 1]
            following[i, 0], following[i, 1] = a, b


@inlined
def _total(sums: Array, column: int, stretches: Indices, delay: int) -> float:
    """Of a delayed signal over the known rows, from its running sum."""
    total = 0.0
    for i in range(len(stretches)):
        total += sums[max(stretches[i, 1] - delay, 0), column] - sums[max(stretches[i, 0] - delay, 0), column]
    return total
