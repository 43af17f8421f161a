"""A linear system between static curves, whose speed may depend on its operating point.

Curves are of signals that are scaled to ±1 over their training range. Beyond it they go on straight, and speeds stay
as they were, so the model is linear there.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sysid_cli.core.compilation import inlined, kernel
from sysid_cli.core.lags import Column
from sysid_cli.core.notation.expressions import held, standardised, sum_of
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.system import Code, Equations, Parameter, System
from sysid_cli.identifiers.linear._system import LinearSystem, linear_step

POWERS = ("power2", "power3", "power4", "power5", "power6")
CORNERS = ("upper", "lower")  # each is a change of slope, with its place under NAME_at
SPEEDS = ("speed", "speed2", "speed_by_output")  # the logarithm of the speed is linear in z, z² and the output
CURVE = (*POWERS, "upper", "upper_at", "lower", "lower_at", *SPEEDS, "shift", "fastest", "middle", "half")
UPPER, UPPER_AT, LOWER, LOWER_AT, SPEED, SPEED2, BY_OUTPUT, SHIFT, FASTEST, MIDDLE, HALF = range(5, 16)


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
            origin = (inputs[c, 0] - curve[MIDDLE]) / curve[HALF]
            curve[SHIFT] -= bend(curve, origin)
            for k in range(bent.shape[1]):
                z = (inputs[c, 1 + k] - curve[MIDDLE]) / curve[HALF]
                bent[member, k, c] = z - origin + bend(curve, z)


@dataclass(frozen=True)
class CurvedSystem(System):
    """A channel is the path from one input to one output."""

    linear: LinearSystem
    curves: Array  # a row of `CURVE` for each channel, and then for each output
    channels: Indices  # for each: its first state, the state after its last, the first of its two taps, its output

    @property
    def columns(self) -> tuple[Column, ...]:  # type: ignore[override]
        return self.linear.columns

    @property
    def outputs(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.linear.outputs

    @property
    def order(self) -> int:
        return self.linear.order

    @property
    def theta(self) -> Array:
        return np.append(self.linear.theta, self.curves)

    def with_theta(self, theta: Array) -> Self:
        linear, curves = self.linear.with_theta(theta[: self.linear.free]), theta[self.linear.free :]
        return replace(self, linear=linear, curves=curves.reshape(self.curves.shape))

    @property
    def covariance(self) -> Array | None:
        return self.linear.covariance

    def parameters(self) -> list[Parameter]:
        return self.linear.parameters()

    @property
    def remark(self) -> str:
        return self.linear.remark

    def metrics(self) -> dict[str, float]:
        return self.linear.metrics()

    def state(self) -> dict[str, Any]:
        return self.linear.state() | {"curves": self.curves.tolist(), "channels": self.channels.tolist()}

    @classmethod
    def from_state(cls, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> Self:
        linear = LinearSystem.from_state(columns, outputs, state)
        curves, channels = np.array(state["curves"], float), np.array(state["channels"], np.int64).reshape(-1, 4)
        most = [linear.order - 1, linear.order, len(columns) - 2, len(outputs) - 1]
        if (
            curves.shape != (len(channels) + len(outputs), len(CURVE))
            or not ((channels >= 0) & (channels <= most)).all()
        ):
            raise ValueError("the curves do not fit the model")
        return cls(linear, curves, channels)

    def equations(self) -> Equations:
        scratch = np.empty(len(self.columns)), np.empty(len(self.outputs))
        return Equations(
            (self.linear.equations().parameters, self.curves, self.channels, self._readout, *scratch), _step
        )

    def first_states(self, rows: Array) -> Array:
        return self.linear.first_states(self.straightened(rows, self._output_taps()))

    def straightened(self, rows: Array, output_taps: list[tuple[int, int]]) -> Array:
        """The rows as the linear system would have had them, were they steady. A tap is a place and its output."""
        rows, levels = rows.copy(), np.tile(self._readout[:, -1], (len(rows), 1))
        for curve, (first, _, tap, output) in zip(self.curves, self.channels.tolist(), strict=False):
            taps = rows[:, tap : tap + 2]
            taps += curve[HALF] * bend(curve, (taps - curve[MIDDLE]) / curve[HALF])
            levels[:, output] += self._readout[output, first] * (taps[:, 0] - self.linear.origin[tap]) / curve[HALF]
        for place, output in output_taps:
            curve = self.curves[len(self.channels) + output]
            rows[:, place] -= curve[HALF] * bend(curve, levels[:, output])
        return rows

    def code(self, row: list[str], state: list[str], prefix: str) -> Code:
        bent, levels = list(row), [repr(float(level)) for level in self._readout[:, -1]]
        for curve, (first, _, tap, output) in zip(self.curves, self.channels.tolist(), strict=False):
            bent[tap : tap + 2] = [_bent(curve, name, _scaled(curve, name)) for name in row[tap : tap + 2]]
            gain = self._readout[output, first] / curve[HALF]
            levels[output] += " + " + sum_of([(gain, bent[tap])], -gain * self.linear.origin[tap])
        steady, count = list(bent), len(self.channels)
        for place, output in self._output_taps():
            steady[place] = f"({row[place]} - {_bent(self.curves[count + output], '0.0', f'({levels[output]})')})"
        lines, results, *_ = self.linear.code(bent, state, prefix)
        for output, weights in enumerate(self._readout):
            lines.append((f"{prefix}z{output}", sum_of(zip(weights[:-1], state, strict=True), weights[-1])))
            lines.append((f"{prefix}y{output}", _bent(self.curves[count + output], results[output], lines[-1][0])))
            results[output] = lines[-1][0]
        for curve, (first, last, tap, output) in zip(self.curves, self.channels.tolist(), strict=False):
            u, y = held(_scaled(curve, row[tap]), -1, 1), held(f"{prefix}z{output}", -1, 1)
            exponent = sum_of(zip(curve[SPEED : BY_OUTPUT + 1], (u, f"{u} * {u}", y), strict=True))
            for i in range(first, last) if exponent != "0.0" else ():
                speed, place = f"fmin(exp({exponent}), {float(curve[FASTEST])!r})", len(self.outputs) + i
                lines.append((f"{prefix}x{i}", f"{state[i]} + {speed} * ({results[place]} - {state[i]})"))
                results[place] = lines[-1][0]
        return Code(lines, results, self.linear.code(steady, state, prefix).first_state)

    @cached_property
    def _readout(self) -> Array:
        """Each output before its curve and its noise, scaled: a weight for each state, and a constant."""
        readout, matrix = np.zeros((len(self.outputs), self.order + 1)), self.linear.matrix
        readout[:, -1] = matrix[: len(self.outputs), -1]
        for first, last, _, output in self.channels.tolist():
            readout[output, first:last] = matrix[output, first:last]
        return readout / self.curves[len(self.channels) :, HALF, None]

    def _output_taps(self) -> list[tuple[int, int]]:
        return [(j, self.outputs.index(each.signal)) for j, each in enumerate(self.columns) if each.role == "output"]


def _scaled(curve: Array, name: str) -> str:
    return standardised(name, curve[MIDDLE], curve[HALF])


def _bent(curve: Array, value: str, z: str) -> str:
    """`value`, and what the curve adds at z."""
    inside, terms = held(z, -1, 1), []
    for power, weight in enumerate(curve[: len(POWERS)], 2):
        terms.append((weight, " * ".join([inside] * (power - 1) + [f"({power}.0 * {z} - {power - 1}.0 * {inside})"])))
    terms.append((curve[UPPER], f"fmax({sum_of([(1, z)], -curve[UPPER_AT])}, 0.0)"))
    terms.append((curve[LOWER], f"fmin({sum_of([(1, z)], -curve[LOWER_AT])}, 0.0)"))
    added = [(curve[HALF] * weight, term) for weight, term in terms]
    return f"({sum_of([(1, value), *added], curve[HALF] * curve[SHIFT])})"


@inlined
def _step(parameters: Any, state: Array, row: Array, results: Array) -> None:
    linear, curves, channels, readout, bent, levels = parameters
    for j in range(len(row)):
        bent[j] = row[j]
    for c in range(len(channels)):
        for j in range(channels[c, 2], channels[c, 2] + 2):
            bent[j] += curves[c, HALF] * bend(curves[c], (row[j] - curves[c, MIDDLE]) / curves[c, HALF])
    linear_step(linear, state, bent, results)
    for i in range(len(levels)):
        levels[i] = readout[i, len(state)]
        for j in range(len(state)):
            levels[i] += readout[i, j] * state[j]
        results[i] += curves[len(channels) + i, HALF] * bend(curves[len(channels) + i], levels[i])
    for c in range(len(channels)):
        curve = curves[c]
        if curve[SPEED] or curve[SPEED2] or curve[BY_OUTPUT]:
            u = min(max((row[channels[c, 2]] - curve[MIDDLE]) / curve[HALF], -1.0), 1.0)
            y = min(max(levels[channels[c, 3]], -1.0), 1.0)
            speed = min(math.exp(u * (curve[SPEED] + u * curve[SPEED2]) + y * curve[BY_OUTPUT]), curve[FASTEST])
            for j in range(channels[c, 0], channels[c, 1]):
                results[len(levels) + j] = state[j] + speed * (results[len(levels) + j] - state[j])
