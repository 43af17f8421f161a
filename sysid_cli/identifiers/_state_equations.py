"""The equations of a state-space network, and the derivatives of its runs.

With signals s = [x, u, 1] and units h = √((V s)² + rounding²), the results are [x⁺, y] = M [s, h]: the next state and
the output. With feedback, the last y follows x among the signals. The weights are one vector: V and then M, row by row.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.compilation import inlined, kernel
from sysid_cli.core.lanes import at_least, at_most
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.run_error import RunError


class Shape(NamedTuple):
    states: int
    inputs: int
    units: int
    rounding: float
    feedback: bool

    @property
    def fed(self) -> int:
        """How many of one sample's results are signals of the next."""
        return self.states + self.feedback

    @property
    def signals(self) -> int:
        return self.fed + self.inputs + 1

    @property
    def size(self) -> int:
        return self.units * self.signals + (self.states + 1) * (self.signals + self.units)

    def matrices(self, weights: Array) -> tuple[Array, Array]:
        """V and M, as views of the weights."""
        cut = self.units * self.signals
        return weights[:cut].reshape(self.units, self.signals), weights[cut:].reshape(self.states + 1, -1)

    def equations(self, weights: Array, bounds: Array) -> tuple[Any, ...]:
        """What `advance` takes. `bounds` has a row of lowest results, and one of highest."""
        signals, sums, results = np.ones(self.signals + self.units), np.empty(self.units), np.empty(self.states + 1)
        return *self.matrices(weights), self.rounding**2, bounds, signals, sums, results


@inlined
def advance(equations: Any) -> None:
    """From the state and the inputs in `signals`, puts the next state and the output into `results`."""
    inner, outer, softness, bounds, signals, sums, results = equations
    count = np.uint64(inner.shape[1])
    for unit in range(np.uint64(len(inner))):
        total = 0.0
        for j in range(count):
            total += inner[unit, j] * signals[j]
        sums[unit], signals[count + unit] = total, math.sqrt(total * total + softness)
    for i in range(len(outer)):
        total = 0.0
        for j in range(len(signals)):
            total += outer[i, j] * signals[j]
        results[i] = at_most(at_least(total, bounds[0, i]), bounds[1, i])


@dataclass(frozen=True)
class StateError(RunError):
    """Each row of `x` has the last results, should a run start there, and then the inputs."""

    shape: Shape
    bounds: Array

    @cached_property
    def _carried(self) -> tuple[Array, Array]:
        """From one block to the next: the results, and their derivatives by the weights for two rows."""
        return np.empty(self.shape.states + 1), np.empty((2, self.shape.states + 1, self.shape.size))

    def walk(self, weights: Array, start: int, stop: int, predictions: Array, jacobian: Array) -> None:
        self._walk(weights, start, stop, predictions, jacobian, np.empty((0, 0)))

    def states(self, weights: Array) -> Array:
        """For each row, the results that it goes on from."""
        states = np.empty((len(self), self.shape.states + 1))
        self._walk(weights, 0, len(self), np.empty(len(self)), np.empty((0, 0)), states)
        return states

    def starting_at(self, states: Array) -> "StateError":
        return replace(self, x=np.column_stack([states, self.x[:, self.shape.states + 1 :]]))

    def _walk(self, weights: Array, start: int, stop: int, *outputs: Array) -> None:
        (results, sensitivities), equations = self._carried, self.shape.equations(weights, self.bounds)
        _run((*equations[:-1], results), self.shape.fed, self.x, self.depths, start, stop, sensitivities, *outputs)


@kernel
def _run(
    equations: Any,
    fed: int,
    x: Array,
    depths: Indices,
    start: int,
    stop: int,
    sensitivities: Array,
    predictions: Array,
    jacobian: Array,
    states: Array,
) -> None:
    signals, results = equations[4], equations[6]
    order = len(results) - 1
    for k in range(start, stop):
        if depths[k] == 0:
            for j in range(order + 1):
                results[j] = x[k, j]
        for j in range(states.shape[1]):
            states[k, j] = results[j]
        for j in range(fed):
            signals[j] = results[j]
        for j in range(x.shape[1] - order - 1):
            signals[fed + j] = x[k, order + 1 + j]
        advance(equations)
        predictions[k] = results[order]
        if len(jacobian):
            _differentiate(equations, sensitivities, k % 2, fed if depths[k] else 0)
            for p in range(jacobian.shape[1]):
                jacobian[k - start, p] = sensitivities[k % 2, order, p]


@inlined
def _differentiate(equations: Any, sensitivities: Array, now: int, carried: int) -> None:
    """The derivatives of the `results`: directly, and through the first `carried` of the last results."""
    inner, outer, _, bounds, signals, sums, results = equations
    units, count, width = np.uint64(len(inner)), np.uint64(inner.shape[1]), np.uint64(len(signals))
    for unit in range(units):
        sums[unit] /= signals[count + unit]  # now the unit's slope
    for i in range(len(outer)):
        total = sensitivities[now, i]
        for p in range(len(total)):
            total[p] = 0.0
        if not bounds[0, i] < results[i] < bounds[1, i]:
            continue
        for unit in range(units):
            gain = outer[i, count + unit] * sums[unit]
            for j in range(count):
                total[unit * count + j] = gain * signals[j]
        for j in range(width):
            total[units * count + np.uint64(i) * width + j] = signals[j]
        for state in range(carried):
            earlier, gain = sensitivities[1 - now, state], outer[i, state]
            for unit in range(units):
                gain += outer[i, count + unit] * sums[unit] * inner[unit, state]
            for p in range(len(total)):
                total[p] += gain * earlier[p]
