"""A trained state-space network, in the user's units."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_cli.core.compilation import inlined, kernel
from sysid_cli.core.expressions import held, standardised, sum_of
from sysid_cli.core.interfaces import Model
from sysid_cli.core.lags import Column, Regression, checked_rows
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.scaling import Scaling
from sysid_cli.identifiers._state_equations import Shape, advance


def driving(columns: tuple[Column, ...]) -> list[int]:
    """The regressors that enter the state equation: the newest lag of each input."""
    inputs = [column for column in columns if column.role != "output"]
    signals = dict.fromkeys(column.signal for column in inputs)
    return [columns.index(min(column for column in inputs if column.signal == name)) for name in signals]


def last_output(columns: tuple[Column, ...]) -> int | None:
    return next((j for j, column in enumerate(columns) if column.role == "output" and column.lag == 1), None)


@dataclass(frozen=True)
class StateModel(Model):
    """It carries its state and its last prediction. A measurement that differs from that corrects the state."""

    columns: tuple[Column, ...]
    shape: Shape
    scaling: Scaling
    weights: Array
    bounds: Array
    encoder: Array  # for each hidden number to start from: a weight for each scaled regressor, and a constant
    gain: Array  # of the correction, for each that is fed back

    @property
    def state_size(self) -> int:
        return self.shape.states + 1

    def predict(self, x: Array) -> Array:
        """The rows must follow one another."""
        return self.follow(checked_rows(x, len(self.columns)), np.arange(len(x)))

    def follow(self, x: Array, depths: Indices) -> Array:
        """One-step predictions, starting afresh where the depth is 0."""
        y, row = np.empty(len(x)), np.empty(x.shape[1] + self.state_size)
        _follow(self.compiled()[1], np.require(x, np.float64, ["C", "W"]), depths, row, y)
        return y

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any]:
        equations, where = self.shape.equations(self.weights, self.bounds), np.array(driving(self.columns))
        return _predict, (equations, tuple(self.scaling), where, last_output(self.columns), self.encoder, self.gain)

    def state(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("weights", "bounds", "encoder", "gain")}
        return arrays | {"scaling": self.scaling.state()}

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": len(self.weights)}

    def start_code(self, x: list[str]) -> list[str]:
        return [_affine(weights, self._scaled(x)) for weights in self.encoder]

    def code(self, x: list[str], prefix: str) -> list[tuple[str, str]]:
        lines: list[tuple[str, str]] = []

        def let(name: str, expressions: Iterable[str]) -> list[str]:
            new = [(f"{prefix}{name}{index}", expression) for index, expression in enumerate(expressions)]
            lines.extend(new)
            return [name for name, _ in new]

        scaled, hidden = self._scaled(x[: len(self.columns)]), x[len(self.columns) :]
        inner, outer = self.shape.matrices(self.weights)
        [miss] = let("miss", [f"{scaled[last_output(self.columns) or 0]} - {hidden[-1]}"])
        signals = let("x", (sum_of([(1, hidden[i]), (gain, miss)]) for i, gain in enumerate(self.gain)))
        signals += let("u", (scaled[j] for j in driving(self.columns)))
        sums = let("sum", (_affine(weights, signals) for weights in inner))
        signals += ["1.0", *let("h", (f"sqrt({total} * {total} + {self.shape.rounding**2!r})" for total in sums))]
        results = (sum_of(zip(weights, signals, strict=True)) for weights in outer)
        *_, y = let("next", map(held, results, *self.bounds))
        let("y", [sum_of([(self.scaling.y_scale, y)], self.scaling.y_shift)])
        return lines

    def _scaled(self, x: list[str]) -> list[str]:
        return list(map(standardised, x, self.scaling.x_shift, self.scaling.x_scale))


def _affine(weights: Array, names: list[str]) -> str:
    """The last weight is the constant."""
    return sum_of(zip(weights[:-1], names, strict=True), weights[-1])


@inlined
def _predict(parameters: Any, row: Array) -> float:
    equations, (x_shift, x_scale, y_shift, y_scale), inputs, last, encoder, gain = parameters
    signals, results = equations[4], equations[6]
    width, fed = len(x_shift), len(gain)
    if np.isnan(row[width]):
        for i in range(len(results)):
            row[width + i] = encoder[i, width]
            for j in range(width):
                row[width + i] += encoder[i, j] * (row[j] - x_shift[j]) / x_scale[j]
    miss = (row[last] - y_shift) / y_scale - row[-1]
    for i in range(fed):
        signals[i] = row[width + i] + gain[i] * miss
    for i in range(len(inputs)):
        signals[fed + i] = (row[inputs[i]] - x_shift[inputs[i]]) / x_scale[inputs[i]]
    advance(equations)
    for i in range(len(results)):
        row[width + i] = results[i]
    return float(y_shift + y_scale * results[-1])


@kernel
def _follow(parameters: Any, x: Array, depths: Indices, row: Array, y: Array) -> None:
    for k in range(len(x)):
        for j in range(x.shape[1]):
            row[j] = x[k, j]
        if k == 0 or depths[k] == 0:
            row[x.shape[1]] = np.nan
        y[k] = _predict(parameters, row)
