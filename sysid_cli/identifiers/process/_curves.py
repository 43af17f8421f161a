"""The compiled parts of a curved system: its static curves, its step, and the derivatives of that step.

Curves are of signals that are scaled to ±1 over their training range. Beyond it they go on straight, and speeds stay
as they were, so the model is linear there. An output's level is its scaled value before its curve and its noise.
"""

import math
from typing import Any

import numpy as np

from sysid_cli.core.compilation import inlined, kernel
from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers.linear._system import linear_derivatives, linear_step

POWERS = ("power2", "power3", "power4", "power5", "power6")
CORNERS = ("upper", "lower")  # each is a change of slope, with its place under NAME_at
SPEEDS = ("speed", "speed2", "speed_by_output")  # the logarithm of the speed is linear in z, z² and the output
CURVE = (*POWERS, "upper", "upper_at", "lower", "lower_at", *SPEEDS, "shift", "fastest", "middle", "half")
UPPER, UPPER_AT, LOWER, LOWER_AT, SPEED, SPEED2, BY_OUTPUT, SHIFT, FASTEST, MIDDLE, HALF = range(5, 16)
# Of a channel: its first state, the state after its last, the first of its two taps, and its output.
FIRST, END, TAP, ITS_OUTPUT = range(4)


@inlined
def bend(curve: Array, z: Any) -> Any:
    """What a curve adds to z, which is a number or, outside a kernel, an array."""
    inside, value, slope = np.minimum(np.maximum(z, -1.0), 1.0), 0.0 * z, 0.0 * z
    for power in range(len(POWERS) + 1, 1, -1):
        value, slope = value * inside + curve[power - 2], slope * inside + power * curve[power - 2]
    corners = curve[UPPER] * np.maximum(z - curve[UPPER_AT], 0.0) + curve[LOWER] * np.minimum(z - curve[LOWER_AT], 0.0)
    return curve[SHIFT] + inside * (inside * value + (z - inside) * slope) + corners


@kernel
def settle(batch: Array, inputs: Array, bent: Array) -> None:
    """For each set of curves, shifts a channel's so that it adds nothing at the first of its `inputs`.

    `bent` gets what the curve makes of the others, scaled and from that origin, as sets × values × channels.
    """
    for member in range(len(batch)):
        for c in range(len(inputs)):
            curve = batch[member, c]
            origin = _scaled(curve, inputs[c, 0])
            curve[SHIFT] -= bend(curve, origin)
            for k in range(bent.shape[1]):
                z = _scaled(curve, inputs[c, 1 + k])
                bent[member, k, c] = z - origin + bend(curve, z)


@inlined
def curved_step(parameters: Any, state: Array, row: Array, results: Array) -> None:
    linear, curves, channels, level_entries, _, (bent, levels, changes, speeds) = parameters
    places, values, _, _, signals = linear
    for j in range(len(row)):
        bent[j] = row[j]
    for c in range(len(channels)):
        for j in range(channels[c, TAP], channels[c, TAP] + 2):
            bent[j] += curves[c, HALF] * bend(curves[c], _scaled(curves[c], row[j]))
    linear_step(linear, state, bent, results)
    for i in range(len(levels)):
        curve, level = curves[len(channels) + i], 0.0
        for entry in level_entries:
            level += values[entry] * signals[places[entry, 1]] if places[entry, 0] == i else 0.0
        levels[i] = level / curve[HALF]
        results[i] += curve[HALF] * bend(curve, levels[i])
    for c in range(len(channels)):
        curve, speeds[c] = curves[c], 1.0
        if curve[SPEED] or curve[SPEED2] or curve[BY_OUTPUT]:
            u, y = _held(_scaled(curve, row[channels[c, TAP]])), _held(levels[channels[c, ITS_OUTPUT]])
            speeds[c] = min(math.exp(u * (curve[SPEED] + u * curve[SPEED2]) + y * curve[BY_OUTPUT]), curve[FASTEST])
        for j in range(channels[c, FIRST], channels[c, END]):
            changes[j] = results[len(levels) + j] - state[j]
            results[len(levels) + j] = state[j] + speeds[c] * changes[j]


@inlined
def curved_derivatives(
    parameters: Any, state: Array, row: Array, by_theta: Array, by_state: Array, by_row: Array
) -> None:
    """Those of the linear system, corrected. Inputs are never fed back, so `by_row` stays by the bent inputs."""
    linear, curves, channels, level_entries, trained, (bent, levels, changes, speeds) = parameters
    free, outputs = linear[2], len(levels)
    for i in range(len(by_theta)):
        for p in range(by_theta.shape[1]):
            by_theta[i, p] = 0.0
        for j in range(len(state)):
            by_state[i, j] = 0.0
    linear_derivatives(linear, state, bent, by_theta, by_state, by_row)
    for place in range(len(trained)):
        c, which = divmod(trained[place], len(CURVE))
        curve = curves[c]
        if c >= len(channels):
            by_theta[c - len(channels), free + place] = curve[HALF] * by_entry(curve, which, levels[c - len(channels)])
            continue
        tap = channels[c, TAP]
        z, y = _scaled(curve, row[tap]), _held(levels[channels[c, ITS_OUTPUT]])
        newer, older = by_entry(curve, which, z), by_entry(curve, which, _scaled(curve, row[tap + 1]))
        exponent = _held(z) if which == SPEED else _held(z) ** 2 if which == SPEED2 else y * (which == BY_OUTPUT)
        for j in range(channels[c, FIRST], channels[c, END]):
            through = curve[HALF] * (by_row[outputs + j, tap] * newer + by_row[outputs + j, tap + 1] * older)
            by_theta[outputs + j, free + place] = through + (speeds[c] < curve[FASTEST]) * exponent * changes[j]
    for i in range(outputs):
        slope = _by_signal(curves[len(channels) + i], levels[i])
        _add_level(linear, level_entries, i, slope, by_theta[i], by_state[i])
    for c in range(len(channels)):
        speed, output = speeds[c], channels[c, ITS_OUTPUT]
        varies = speed < curves[c, FASTEST] and abs(levels[output]) < 1
        by_level = varies * speed * curves[c, BY_OUTPUT] / curves[len(channels) + output, HALF]
        for j in range(channels[c, FIRST], channels[c, END]):
            own_theta, own_state = by_theta[outputs + j], by_state[outputs + j]
            if speed != 1:
                for p in range(len(own_theta)):
                    own_theta[p] *= speed
                for other in range(len(state)):
                    own_state[other] = speed * own_state[other] + (1 - speed) * (other == j)
            _add_level(linear, level_entries, output, by_level * changes[j], own_theta, own_state)


@inlined
def _add_level(linear: Any, entries: Indices, output: int, factor: float, by_theta: Array, by_state: Array) -> None:
    """Adds a multiple of the derivatives of an output's level, taken in the output's unit."""
    places, values, free, _, signals = linear
    if factor:
        for entry in entries:
            if places[entry, 0] == output:
                if entry < free:
                    by_theta[entry] += factor * signals[places[entry, 1]]
                if places[entry, 1] < len(by_state):
                    by_state[places[entry, 1]] += factor * values[entry]


@inlined
def _by_signal(curve: Array, z: float) -> float:
    """The derivative of `bend` by z."""
    slope = 0.0
    for power in range(len(POWERS) + 1, 1, -1):
        slope = (slope + power * curve[power - 2]) * _held(z)
    return float(slope + curve[UPPER] * (z > curve[UPPER_AT]) + curve[LOWER] * (z < curve[LOWER_AT]))


@inlined
def by_entry(curve: Array, which: int, z: float) -> float:
    """The derivative of `bend` by one entry of its curve."""
    if which < len(POWERS):
        value = (which + 2) * z - (which + 1) * _held(z)
        for _ in range(which + 1):
            value *= _held(z)
        return value
    if which in (UPPER, UPPER_AT):
        return float((z > curve[UPPER_AT]) * (z - curve[UPPER_AT] if which == UPPER else -curve[UPPER]))
    if which in (LOWER, LOWER_AT):
        return float((z <= curve[LOWER_AT]) * (z - curve[LOWER_AT] if which == LOWER else -curve[LOWER]))
    return 1.0 if which == SHIFT else 0.0


@inlined
def _scaled(curve: Array, value: float) -> Any:
    return (value - curve[MIDDLE]) / curve[HALF]


@inlined
def _held(z: float) -> float:
    return min(max(z, -1.0), 1.0)
