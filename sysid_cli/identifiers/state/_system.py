"""A state-space network as a system, in the user's units."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.model import Assignment
from sysid_cli.core.notation.expressions import held, standardised, sum_of
from sysid_cli.core.record import Array
from sysid_cli.core.system import Code, Equations, System
from sysid_cli.identifiers.state._equations import Activation, Shape, Wiring, derivatives, parameters_of, step

ARRAYS = ("weights", "encoder", "x_shift", "x_scale", "y_shift", "y_scale")
GUARD = 100.0  # in training, on results of unit spread, so that an unstable start has a finite error


def regress(x: Array, y: Array, ridge: float) -> Array:
    return np.asarray(np.linalg.solve(x.T @ x + ridge * (len(x) + 1) * np.eye(x.shape[1]), x.T @ y), float)


def between(limit: float, count: int) -> Array:
    """A row of −limit, and one of +limit."""
    return np.outer([-limit, limit], np.ones(count))


def stored_limits(values: Any) -> Array:
    """JSON has no infinity, so it stores null where there is no limit."""
    limits = np.array(values, float).reshape(2, -1)
    return np.where(np.isnan(limits), between(np.inf, limits.shape[1]), limits)


def driving(columns: tuple[Column, ...]) -> list[int]:
    """The regressors that enter the state equation: the newest lag of each input."""
    inputs = [column for column in columns if column.role in ("input", "calendar")]
    signals = dict.fromkeys(column.signal for column in inputs)
    return [columns.index(min(column for column in inputs if column.signal == name)) for name in signals]


@dataclass(frozen=True)
class StateSystem(System):
    """Its equations see signals less their shift, over their scale."""

    columns: tuple[Column, ...]  # with an observer, the last are each output's last error
    outputs: tuple[str, ...]
    shape: Shape
    inputs: list[int]  # the regressors that drive the state
    weights: Array
    encoder: Array  # for each first state: a weight for each scaled regressor but the errors, and a constant
    x_shift: Array
    x_scale: Array
    y_shift: Array
    y_scale: Array
    bounds: Array  # a row of lowest scaled results, and one of highest; infinite where there is no bound
    reach: Array  # likewise of the arguments of polynomial units
    observer_only: bool = False  # whether θ is the observer's gain alone

    @property
    def order(self) -> int:
        return self.shape.order

    @property
    def theta(self) -> Array:
        return self.weights[self.observer_only * self.shape.size :]

    def with_theta(self, theta: Array) -> Self:
        return replace(self, weights=np.append(self.weights[: self.observer_only * self.shape.size], theta))

    def with_observer(self) -> Self:
        """Its gain starts at zero."""
        errors = tuple(Column(name, 1, "error") for name in self.outputs)
        weights = np.pad(self.weights, (0, self.order * len(errors)))
        return replace(self, columns=self.columns + errors, weights=weights)

    def equations(self) -> Equations:
        inputs = np.array(self.inputs)
        scaling = self.x_shift[inputs], 1 / self.x_scale[inputs], self.y_shift, self.y_scale
        wiring = Wiring(inputs, *scaling, self.bounds, self.reach)
        return Equations(parameters_of(self.shape, self.weights, wiring, self.observer_only), step, derivatives)

    def first_states(self, rows: Array) -> Array:
        return self._scaled(rows) @ self.encoder.T

    def realigned(self, rows: Array, states: Array) -> Self:
        return replace(self, encoder=regress(self._scaled(rows), states, 1e-4).T.copy())

    def metrics(self) -> dict[str, float]:
        return {"size": self.shape.size}

    def state(self) -> dict[str, Any]:
        limits = {name: getattr(self, name) for name in ("bounds", "reach")}
        return {
            "states": self.shape.states,
            "activations": list(self.shape.activations),
            **{name: getattr(self, name).tolist() for name in ARRAYS},
            **{name: np.where(np.isinf(each), np.array(None), each).tolist() for name, each in limits.items()},
        }

    def code(self, row: list[str], state: list[str], prefix: str) -> Code:
        lines: list[Assignment] = []

        def let(name: str, expressions: Iterable[str]) -> list[str]:
            new = [(f"{prefix}{name}{index}", expression) for index, expression in enumerate(expressions)]
            lines.extend(new)
            return [name for name, _ in new]

        measured, errors = row[: len(self.x_shift)], row[len(self.x_shift) :]
        scaled = list(map(standardised, measured, self.x_shift, self.x_scale, strict=True))
        inner, outer, observer = self.shape.matrices(self.weights)
        corrections = ([*zip(gains, errors, strict=True)] for gains in observer / self.y_scale[: len(errors)])
        signals = let("x", (sum_of([(1, x), *more]) for x, more in zip(state, corrections, strict=True)))
        signals += let("u", (scaled[j] for j in self.inputs))
        sums = let("sum", (_affine(weights, signals) for weights in inner))
        within_reach = map(_within, sums, *self.reach, strict=True)
        signals += ["1.0", *let("h", map(self._unit, self.shape.activations, sums, within_reach, strict=True))]
        unbounded = (sum_of(zip(weights, signals, strict=True)) for weights in outer)
        own = let("next", map(_within, unbounded, *self.bounds, strict=True))
        outputs = zip(own[self.shape.states :], self.y_scale, self.y_shift, strict=True)
        predictions = let("y", (sum_of([(scale, name)], shift) for name, scale, shift in outputs))
        return Code(lines, predictions + own[: self.order], [_affine(weights, scaled) for weights in self.encoder])

    def _unit(self, activation: Activation, z: str, within: str) -> str:
        return {
            "corner": f"sqrt({z} * {z} + {self.shape.rounding**2!r})",
            "tanh": f"tanh({z})",
            "polynomial": f"{within} * ({within} * (1.0 + {within} / 3.0) + (2.0 + {within}) * ({z} - {within}))",
        }[activation]

    def _scaled(self, rows: Array) -> Array:
        """With a constant after them."""
        return np.column_stack([(rows[:, : len(self.x_shift)] - self.x_shift) / self.x_scale, np.ones(len(rows))])


def _within(value: str, low: float, high: float) -> str:
    return held(value, low, high) if np.isfinite(low) else value


def _affine(weights: Array, names: list[str]) -> str:
    """The last weight is the constant."""
    return sum_of(zip(weights[:-1], names, strict=True), weights[-1])
