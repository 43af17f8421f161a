"""Any linear model as a system: its predictions and its next state are one matrix times [state, row, 1]."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sysid_cli.core.compilation import inlined
from sysid_cli.core.lags import Column
from sysid_cli.core.notation.expressions import sum_of
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.system import Code, Equations, Parameter, System


@dataclass(frozen=True)
class LinearSystem(System):
    """The matrix is sparse, so that a long lag or a companion form costs little. Its first entries are θ.

    Signals are taken from their `origin`, so that a large offset spoils neither training nor the digits.
    """

    columns: tuple[Column, ...]
    outputs: tuple[str, ...]
    places: Indices  # the row and the column of each entry
    values: Array
    free: int  # how many of the entries are θ
    start: Array  # the first state is this times [row, 1]
    origin: Array  # of each regressor, and then of each output
    theta_covariance: Array | None = None
    estimates: tuple[Parameter, ...] = ()
    note: str = ""

    @classmethod
    def of(cls, columns: tuple[Column, ...], outputs: tuple[str, ...], matrix: Array, free: Any, origin: Array) -> Self:
        """From the whole matrix, and a mask of the entries that are θ, row by row. It starts from the state 0."""
        # The copy gives every system one memory layout, and so one kernel.
        places = np.concatenate([np.argwhere(free), np.argwhere((matrix != 0) & ~free)]).copy()
        start = np.zeros((len(matrix) - len(outputs), len(columns) + 1))
        return cls(columns, outputs, places, matrix[*places.T], int(free.sum()), start, origin)

    @classmethod
    def from_state(cls, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> Self:
        places, values = np.array(state["places"], np.int64).reshape(-1, 2), np.array(state["values"], float)
        start, origin = np.array(state["start"], float).reshape(-1, len(columns) + 1), np.array(state["origin"], float)
        shape = len(outputs) + len(start), len(start) + len(columns) + 1
        fits = values.shape == (len(places),) and origin.shape == (len(columns) + len(outputs),)
        if not fits or not 0 <= state["free"] <= len(values) or not ((places >= 0) & (places < shape)).all():
            raise ValueError("the matrix does not fit the regressors")
        spread = None if state["covariance"] is None else np.array(state["covariance"], float)
        estimates = tuple(Parameter(str(name), *np.array(rest, float).tolist()) for name, *rest in state["parameters"])
        return cls(columns, outputs, places, values, int(state["free"]), start, origin, spread, estimates)

    def state(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("places", "values", "start", "origin")}
        spread = self.theta_covariance
        return arrays | {
            "free": self.free,
            "covariance": spread.tolist() if spread is not None and np.isfinite(spread).all() else None,
            "parameters": [[name, *(x if np.isfinite(x) else None for x in rest)] for name, *rest in self.estimates],
        }

    @cached_property
    def matrix(self) -> Array:
        matrix = np.zeros((len(self.outputs) + self.order, self.order + len(self.columns) + 1))
        matrix[*self.places.T] = self.values
        return matrix

    @property
    def order(self) -> int:
        return len(self.start)

    @property
    def theta(self) -> Array:
        return self.values[: self.free]

    def with_theta(self, theta: Array) -> Self:
        return replace(self, values=np.concatenate([theta, self.values[self.free :]]))

    @property
    def covariance(self) -> Array | None:
        return self.theta_covariance

    def parameters(self) -> list[Parameter]:
        return list(self.estimates)

    @property
    def remark(self) -> str:
        return self.note

    def metrics(self) -> dict[str, float]:
        return {"size": len(self.estimates) or self.free}

    def first_states(self, rows: Array) -> Array:
        return np.asarray((rows - self.origin[: len(self.columns)]) @ self.start[:, :-1].T + self.start[:, -1])

    def starting_steady(self) -> Self:
        """Runs start from the state that their first row would hold still. That needs a model with no integrator."""
        following = self.matrix[len(self.outputs) :]
        settling = np.eye(self.order) - following[:, : self.order]
        return replace(self, start=np.linalg.pinv(settling) @ following[:, self.order :])

    def equations(self) -> Equations:
        signals = np.ones(self.order + len(self.columns) + 1)
        parameters = self.places.view(np.uint64), self.values, self.free, self.origin, signals
        return Equations(parameters, linear_step, linear_derivatives)

    def code(self, row: list[str], state: list[str], prefix: str) -> Code:
        centred = [f"({sum_of([(1, name)], -origin)})" for name, origin in zip(row, self.origin, strict=False)]
        constants = self.matrix[:, -1] + np.pad(self.origin[len(row) :], (0, self.order))
        lines = [
            (f"{prefix}result{index}", sum_of(zip(weights[:-1], state + centred, strict=True), constant))
            for index, (weights, constant) in enumerate(zip(self.matrix, constants, strict=True))
        ]
        first = [sum_of(zip(weights[:-1], centred, strict=True), weights[-1]) for weights in self.start]
        return Code(lines, [name for name, _ in lines], first)


@inlined
def linear_step(parameters: Any, state: Array, row: Array, results: Array) -> None:
    places, values, _, origin, signals = parameters
    for j in range(len(state)):
        signals[j] = state[j]
    for j in range(len(row)):
        signals[len(state) + j] = row[j] - origin[j]
    # Entries of one row mostly follow each other, and are summed in a register.
    for i in range(len(results)):
        results[i] = origin[len(row) + i] if len(row) + i < len(origin) else 0.0
    current, total = np.uint64(0), 0.0
    for entry in range(len(values)):
        if places[entry, 0] != current:
            results[current] += total
            current, total = places[entry, 0], 0.0
        total += values[entry] * signals[places[entry, 1]]
    results[current] += total


@inlined
def linear_derivatives(
    parameters: Any, state: Array, row: Array, by_theta: Array, by_state: Array, by_row: Array
) -> None:
    places, values, free, _, signals = parameters
    order = np.uint64(len(state))
    for entry in range(len(values)):
        i, j = places[entry, 0], places[entry, 1]
        if entry < free:
            by_theta[i, entry] = signals[j]
        if j < order:
            by_state[i, j] = values[entry]
        elif j - order < len(row):
            by_row[i, j - order] = values[entry]
