"""A linear system between static curves, whose speed may depend on its operating point."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.notation.expressions import held, standardised, sum_of
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.system import Code, Equations, Parameter, System
from sysid_cli.identifiers.linear._system import LinearSystem
from sysid_cli.identifiers.process._curves import (
    BY_OUTPUT,
    CURVE,
    FASTEST,
    HALF,
    LOWER,
    LOWER_AT,
    MIDDLE,
    POWERS,
    SHIFT,
    SPEED,
    TAP,
    UPPER,
    UPPER_AT,
    bend,
    by_entry,
    curved_derivatives,
    curved_step,
)


@dataclass(frozen=True)
class CurvedSystem(System):
    """A channel is the path from one input to one output."""

    linear: LinearSystem
    curves: Array  # a row of `CURVE` for each channel, and then for each output
    channels: Indices  # for each: its first state, the state after its last, the first of its two taps, its output
    trained: Indices  # the entries of the flattened curves that are in θ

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
        return np.concatenate([self.linear.theta, self.curves.take(self.trained)])

    def with_theta(self, theta: Array) -> Self:
        curves = self.curves.copy()
        curves.put(self.trained, theta[self.linear.free :])
        return replace(self, linear=self.linear.with_theta(theta[: self.linear.free]), curves=curves)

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
        return cls(linear, curves, channels, np.arange(curves.size))

    def equations(self) -> Equations:
        sizes = len(self.columns), len(self.outputs), self.order, len(self.channels)
        linear, scratch = self.linear.equations().parameters, tuple(map(np.empty, sizes))
        parameters = linear, self.curves, self.channels, self._level_entries(), self.trained, scratch
        return Equations(parameters, curved_step, curved_derivatives)

    def first_states(self, rows: Array) -> Array:
        return self.linear.first_states(self.straightened(rows, self._output_taps()))

    def first_state_derivatives(self, rows: Array) -> Array:
        """As training needs them, where a run starts at rest from its inputs alone."""
        linear = self.linear
        derivatives = np.zeros((len(rows), self.order, linear.free + len(self.trained)))
        for place, entry in enumerate(self.trained.tolist(), linear.free):
            channel, which = divmod(entry, len(CURVE))
            if channel < len(self.channels):
                curve, tap = self.curves[channel].tolist(), self.channels[channel, TAP]
                slopes = [by_entry(curve, which, (u - curve[MIDDLE]) / curve[HALF]) for u in rows[:, tap].tolist()]
                derivatives[:, :, place] = np.multiply.outer(slopes, curve[HALF] * linear.start[:, tap])
        return derivatives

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

    def _level_entries(self) -> Indices:
        """Those of the linear system that give the outputs before their curves and their noise."""
        (results, signals), counts = self.linear.places.T, np.zeros(self.order + len(self.columns) + 1, bool)
        counts[-1] = True
        for first, last, _, _ in self.channels.tolist():
            counts[first:last] = True
        return ((results < len(self.outputs)) & counts[signals]).nonzero()[0]

    @cached_property
    def _readout(self) -> Array:
        """What those entries give, scaled: for each output, a weight for each state and a constant."""
        readout, entries = np.zeros((len(self.outputs), self.order + 1)), self._level_entries()
        results, signals = self.linear.places[entries].T
        readout[results, np.minimum(signals, self.order)] = self.linear.values[entries]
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
