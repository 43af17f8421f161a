"""Where training starts: the best of a grid of time constants and dead times, each with its least-squares gain.

The error has a local minimum at many a wrong dead time, so training alone would not find it.
"""

import itertools
import math

import numpy as np

from sysid_cli.core.compilation import kernel
from sysid_cli.core.record import Array
from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import Form
from sysid_cli.identifiers.process._matrices import readouts, sample

DAMPINGS = (0.15, 0.5, 1.2)
# A second scan compares the signals' changes, filtered by this pole. Drift and other inputs then mislead it less.
HIGH_PASS = 0.8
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
    known = np.flatnonzero(~np.isnan(y))
    if len(known) < 3:
        return []
    taus = np.geomspace(0.7, len(u) / 2, math.ceil(math.log(len(u), 2 if form.order == 1 else 1.6)))
    tau, damping = (each.ravel() for each in np.meshgrid(taus, DAMPINGS if form.order > 1 else [1.0]))
    shapes = (form.order, int(form.integrator), tau, damping)
    first = 0 if form.dead_time is None else round(form.dead_time)
    delays = first, 1 + (int(min(longest, reach(len(u)))) if form.dead_time is None else first)
    signals = u, np.interp(np.arange(len(y)), known, y[known] - y[known[0]]), 1.0 * ~np.isnan(y)
    starts = {}
    for pole in (1.0, HIGH_PASS):
        best = _scan(shapes, readouts(form), form.zero, delays, pole, *signals)
        shape, delay, gain, lead = int(best[0]), best[1], best[2], best[3]
        unit = max(float(tau[shape]), 1.0)
        weights = {"tau": math.log(tau[shape]), "zeta": form.weight_for(damping[shape]), "delay": (delay + 0.3) / unit}
        weights |= {"third": math.log(tau[shape] / 3), "gain": gain * (unit if form.integrator else 1) or 1e-6}
        weights["zero"] = lead / (gain or 1.0) / (tau[shape] if form.integrator else 1)
        starts[shape, delay] = form._replace(unit=unit), weights
    return list(starts.values())


@kernel
def _scan(
    shapes: tuple[int, int, Array, Array],
    readout: tuple[int, int],
    has_zero: bool,
    delays: tuple[int, int],
    pole: float,
    u: Array,
    y: Array,
    known: Array,
) -> Array:
    """The shape, the delay and the two gains that explain the most of y, beside a constant."""
    target, main, lead, best = np.empty(len(y)), np.empty(len(y)), np.empty(len(y)), np.zeros(4)
    total = count = most = last = 0.0
    for k in range(len(y)):
        last = pole * last + y[k] - y[max(k - 1, 0)]
        target[k], total, count = known[k] * last, total + known[k] * last, count + known[k]
    (order, integrator, taus, dampings), work = shapes, np.empty((3, 5, 5))
    for shape in range(len(taus)):
        sample(order, integrator, 1.0, (taus[shape], dampings[shape], taus[shape] / 3), 1.0, work)
        matrix, state, following = work[0], np.zeros(order + integrator), np.zeros(order + integrator)
        main[0] = lead[0] = 0.0
        for k in range(len(y) - 1):
            for i in range(len(state)):
                following[i] = matrix[i, len(state)] * u[k]
                for j in range(len(state)):
                    following[i] += matrix[i, j] * state[j]
            main[k + 1] = pole * main[k] + following[readout[0]] - state[readout[0]] + 1e-100  # never subnormal
            lead[k + 1] = pole * lead[k] + following[readout[1]] - state[readout[1]] + 1e-100
            for i in range(len(state)):
                state[i] = following[i] + 1e-100
        for delay in range(delays[0], min(delays[1], len(y)), int(taus[shape] / 3) + 1):
            weights, later = known[delay:], target[delay:]
            a = aa = ay = b = bb = by = ab = 0.0
            for k in range(len(later)):
                a, aa, ay = a + weights[k] * main[k], aa + weights[k] * main[k] * main[k], ay + later[k] * main[k]
            for k in range(len(later) if has_zero else 0):
                b, bb, by = b + weights[k] * lead[k], bb + weights[k] * lead[k] * lead[k], by + later[k] * lead[k]
                ab += weights[k] * main[k] * lead[k]
            aa, ay, ab = aa - a * a / count, ay - a * total / count, ab - a * b / count
            bb, by = bb - b * b / count + 1e-9 * aa, by - b * total / count
            determinant = aa * bb - ab * ab
            gain, gain_of_lead = (bb * ay - ab * by) / determinant, (aa * by - ab * ay) / determinant
            if aa > 1e-12 and gain * ay + gain_of_lead * by > most:
                most = gain * ay + gain_of_lead * by
                best[0], best[1], best[2], best[3] = shape, delay, gain, gain_of_lead
    return best
