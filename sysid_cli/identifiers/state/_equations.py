"""The equations of a state-space network, and their derivatives.

With signals s = [x, u, 1] and units h = f(V s), the results are [x⁺, y] = M [s, h]: the next state and the outputs.
With feedback, the last outputs follow x among the signals. An observer first adds K times the last
prediction errors to the state. The weights are one vector: V, M and then K, row by row.
"""

import math
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from sysid_cli.core.compilation import inlined
from sysid_cli.core.record import Array, Indices
from sysid_cli.runtime.elementary import tanh
from sysid_cli.runtime.simd import at_least, at_most

Activation = Literal["corner", "tanh", "polynomial"]  # √(z² + rounding²), tanh z, and z² + z³/3
ACTIVATIONS: tuple[Activation, ...] = get_args(Activation)
CORNER, TANH = range(2)


class Shape(NamedTuple):
    states: int
    inputs: int
    outputs: int
    activations: tuple[Activation, ...]  # of each unit
    rounding: float
    feedback: bool

    @property
    def units(self) -> int:
        return len(self.activations)

    @property
    def order(self) -> int:
        """How many of one sample's results are signals of the next."""
        return self.states + self.feedback * self.outputs

    @property
    def signals(self) -> int:
        return self.order + self.inputs + 1

    @property
    def size(self) -> int:
        """Of V and M."""
        return self.units * self.signals + (self.states + self.outputs) * (self.signals + self.units)

    def matrices(self, weights: Array) -> tuple[Array, Array, Array]:
        """V, M and K, as views of the weights. Without an observer, K has no columns."""
        cut, size = self.units * self.signals, self.size
        inner = weights[:cut].reshape(self.units, self.signals)
        return inner, weights[cut:size].reshape(self.states + self.outputs, -1), weights[size:].reshape(self.order, -1)


class Wiring(NamedTuple):
    """How the scaled equations meet a row of regressors, whose last places hold any errors."""

    inputs: Indices  # their places in the row
    input_shift: Array
    input_gain: Array
    output_shift: Array
    output_scale: Array
    bounds: Array  # a row of lowest results, and one of highest
    reach: Array  # likewise of each unit's argument. Beyond them, a polynomial goes on along its tangent.


def parameters_of(shape: Shape, weights: Array, wiring: Wiring, observer_only: bool) -> tuple[Any, ...]:
    """With `observer_only`, θ is K alone."""
    activations = np.array([ACTIVATIONS.index(each) for each in shape.activations], np.int64)
    scratch = np.ones(shape.signals + shape.units), np.empty(shape.units), np.empty(shape.states + shape.outputs)
    return shape.matrices(weights), (activations, shape.rounding**2, observer_only), tuple(wiring), scratch


@inlined
def _unit(z: float, activation: int, softness: float, lowest: float, highest: float) -> tuple[float, float]:
    """Its value and its derivative."""
    if activation == CORNER:
        value = math.sqrt(z * z + softness)
        return value, z / value
    if activation == TANH:
        value = tanh(z)
        return value, 1.0 - value * value
    held = at_most(at_least(z, lowest), highest)
    slope = held * (2.0 + held)
    return held * held * (1.0 + held / 3.0) + slope * (z - held), slope


@inlined
def step(parameters: Any, state: Array, row: Array, results: Array) -> None:
    (inner, outer, observer), (activations, softness, _), wiring, (signals, slopes, own) = parameters
    inputs, shift, gain, y_shift, y_scale, bounds, reach = wiring
    count, errors, outputs = np.uint64(inner.shape[1]), observer.shape[1], len(y_shift)
    for i in range(len(state)):
        signals[i] = state[i]
        for j in range(errors):
            signals[i] += observer[i, j] * row[len(row) - errors + j] / y_scale[j]
    for i in range(len(inputs)):
        signals[len(state) + i] = (row[inputs[i]] - shift[i]) * gain[i]
    for unit in range(np.uint64(len(inner))):
        total = 0.0
        for j in range(count):
            total += inner[unit, j] * signals[j]
        signals[count + unit], slopes[unit] = _unit(total, activations[unit], softness, reach[0, unit], reach[1, unit])
    for i in range(len(outer)):
        total = 0.0
        for j in range(len(signals)):
            total += outer[i, j] * signals[j]
        own[i] = at_most(at_least(total, bounds[0, i]), bounds[1, i])
    for i in range(outputs):
        results[i] = y_shift[i] + y_scale[i] * own[len(own) - outputs + i]
    for i in range(len(state)):
        results[outputs + i] = own[i]


@inlined
def derivatives(parameters: Any, state: Array, row: Array, by_theta: Array, by_state: Array, by_row: Array) -> None:
    (inner, outer, observer), (_, _, observer_only), wiring, (signals, slopes, own) = parameters
    inputs, _, gain, _, y_scale, bounds, _ = wiring
    units, count, width = np.uint64(len(inner)), np.uint64(inner.shape[1]), np.uint64(len(signals))
    errors, outputs = observer.shape[1], len(y_scale)
    first = 0 if observer_only else inner.size + outer.size  # the observer's place in θ
    for result in range(len(by_theta)):
        i = result - outputs if result >= outputs else len(own) - outputs + result
        factor = (1.0 if result >= outputs else y_scale[result]) * (bounds[0, i] < own[i] < bounds[1, i])
        direct = by_theta[result]
        for j in range(len(state)):
            by_state[result, j] = factor * outer[i, j]
        for j in range(len(inputs)):
            by_row[result, inputs[j]] = factor * outer[i, len(state) + j] * gain[j]
        for unit in range(units):
            through = factor * outer[i, count + unit] * slopes[unit]
            if not observer_only:
                for j in range(count):
                    direct[unit * count + j] = through * signals[j]
            for j in range(len(state)):
                by_state[result, j] += through * inner[unit, j]
            for j in range(len(inputs)):
                by_row[result, inputs[j]] += through * inner[unit, len(state) + j] * gain[j]
        if not observer_only:
            for j in range(width):
                direct[units * count + np.uint64(i) * width + j] = factor * signals[j]
        for j in range(errors):
            place, total = len(row) - errors + j, 0.0
            for s in range(len(state)):
                direct[first + s * errors + j] = by_state[result, s] * row[place] / y_scale[j]
                total += by_state[result, s] * observer[s, j]
            by_row[result, place] = total / y_scale[j]
