"""The steady outputs of a nonlinear model, as one input moves over its training range."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.fitted.control.derivatives import results_at
from sysid_cli.fitted.control.linearization import Linearization
from sysid_cli.fitted.control.operating_point import OperatingPoint
from sysid_cli.fitted.control.uncertainty import NUDGE

POINTS = 25
LINEAR = 1e-6  # slopes that change by less than this share over the range are those of a linear model


class StaticCurve(NamedTuple):
    """The outputs' arrays are points × outputs, with NaN where there is no stable steady state."""

    input: Array
    outputs: Array
    standard_error: Array


def is_linear(point: OperatingPoint) -> bool:
    """Whether the slopes are the same with each signal at either end of its training range."""
    for end in (0, 1):
        ends = {name: point.ranges[name][end] for name in point.signals}
        there = OperatingPoint.near(point.system, point.inputs, ends, point.ranges)
        if not np.allclose(there.derivatives, point.derivatives, rtol=LINEAR, atol=0):
            return False
    return True


def static_curve(linear: Linearization, name: str, with_errors: bool = True) -> StaticCurve:
    """The other inputs stay at the operating point. Each steady state is sought from the one before it."""
    start, count = linear.point, len(linear.outputs)
    place, inputs = start.size + start.inputs.index(name), np.linspace(*start.ranges[name], POINTS)
    points: dict[int, OperatingPoint] = {}
    middle = int(np.searchsorted(inputs, start.values[place]))
    for indices in (range(middle, POINTS), range(middle - 1, -1, -1)):
        last = start
        for index in indices:
            values = last.values.copy()
            values[place] = inputs[index]
            if (point := replace(last, values=values).settled()).is_steady:
                last = point
                if Linearization.of(point, linear.dt).is_stable:
                    points[index] = point
    outputs, errors = np.full((2, POINTS, count), np.nan)
    for index, point in points.items():
        outputs[index] = point.values[:count]
    if points and with_errors and linear.nudged:
        rows = np.array([point.point for point in points.values()])
        moved = np.stack([results_at(each.point.system, rows) for each in linear.nudged], axis=2)
        drifts = (moved - results_at(start.system, rows)[:, :, None]) / NUDGE
        settling = np.linalg.pinv([point.drift_slopes[:, : start.size] for point in points.values()], 1e-300)
        errors[list(points)] = np.linalg.norm(settling @ drifts, axis=2)[:, :count]
    return StaticCurve(inputs, outputs, errors)
