"""A state-space model in innovations form, x⁺ = A x + B u + a + K e and y = C x + D u + c + e, and its training.

An error is known only at the next row. So the system's state is s = x − K·e[k−1], which it corrects first.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array
from sysid_cli.core.system import Parameter
from sysid_cli.estimation.prediction_error import Parametrisation
from sysid_cli.identifiers.linear._signals import Signals
from sysid_cli.identifiers.linear._system import LinearSystem
from sysid_cli.identifiers.linear._training import Fit, radius


@dataclass(frozen=True)
class SubspaceSystem(LinearSystem):
    singular_values: Array = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def from_state(cls, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> Self:
        values = np.array(state["singular_values"], float)
        return replace(super().from_state(columns, outputs, state), singular_values=values)

    def state(self) -> dict[str, Any]:
        return super().state() | {"singular_values": self.singular_values.tolist()}

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"order": self.order}


@dataclass(frozen=True)
class Innovations:
    """The form of a model of standardised signals. Its values are the matrix [C D c 0; A B a K]."""

    signals: Signals
    delays: dict[str, int]
    order: int
    lags: int  # of each signal, from which a run's first state is estimated
    encoder: Array | None = None  # that state is this times [row, 1], standardised

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.signals.record.outputs

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The inputs, of which B itself delays each by one sample; then the past; then the last errors."""
        inputs = [Column(name, max(delay - 1, 0), "input") for name, delay in self.delays.items()]
        newest = [*(Column(name, 0, "output") for name in self.outputs), *inputs]
        past = [column._replace(lag=column.lag + lag) for lag in range(1, self.lags + 1) for column in newest]
        return (*inputs, *past, *(Column(name, 1, "error") for name in self.outputs))

    @cached_property
    def free(self) -> Any:
        """Which of the values may be other than 0."""
        count = len(self.outputs)
        free = np.ones((count + self.order, self.order + len(self.delays) + 1 + count), bool)
        free[:count, self.order : -count - 1] = [delay == 0 for delay in self.delays.values()]
        free[:count, -count:] = False
        return free

    def split(self, values: Array) -> tuple[Array, Array, Array]:
        """A, C and K, as views."""
        count = len(self.outputs)
        return values[count:, : self.order], values[:count, : self.order], values[count:, -count:]

    def predictor_radius(self, values: Array) -> float:
        a, c, k = self.split(values)
        return radius(a - k @ c)

    def system(self, values: Array) -> SubspaceSystem:
        means, order = self.signals.means, self.order
        origin = [means[each.signal] * (each.role != "error") for each in self.columns]
        origin += [means[name] for name in self.outputs]
        matrix = self._laid_out(values, values[:, :order] @ self.split(values)[2])
        system = SubspaceSystem.of(self.columns, self.outputs, matrix, self._entries, np.array(origin))
        return system if self.encoder is None else replace(system, start=self.encoder / self._units[1][order:])

    def realigned(self, fit: Fit) -> Self:
        """Training changes what the states mean, so the encoder must follow."""
        return replace(self, encoder=fit.start_map() * self._units[1][self.order :])

    def directions(self, values: Array, with_gain: bool) -> Array:
        """The changes of the values that are at right angles to every mere change of the state's basis and origin.

        They are as few as the model's degrees of freedom (McKelvey, Helmersson and Ribarits, Automatica 40, 2004).
        """
        count, order, moving = len(self.outputs), self.order, self.free.copy()
        moving[:, -count:] &= with_gain
        changes = np.zeros((order, order + 1, *values.shape))
        # Adding some of the signal j (a state, or the constant) to the state i.
        for i in range(order):
            for j, place in enumerate([*range(order), -count - 1]):
                changes[i, j, count + i] = values[count + j] if j < order else np.eye(values.shape[1])[place]
                changes[i, j, :, place] -= values[:, i]
        idle = changes[:, :, moving].reshape(order * (order + 1), -1)
        directions = np.zeros((*values.shape, idle.shape[1] - len(idle)))
        directions[moving] = np.linalg.qr(idle.T, mode="complete")[0][:, len(idle) :]
        return directions

    def gain_directions(self) -> Array:
        """The changes of K alone."""
        moving = np.zeros_like(self.free)
        self.split(moving)[2][:] = True
        return np.eye(moving.size)[:, moving.ravel()].reshape(*moving.shape, -1)

    def parametrisation(self, values: Array, directions: Array) -> Parametrisation:
        order, count, each = self.order, len(self.outputs), np.moveaxis(directions, -1, 0)

        def theta(weights: Array) -> Array:
            moved = values + directions @ weights
            return np.asarray(self._laid_out(moved, moved[:, :order] @ moved[count:, -count:])[self._entries])

        def jacobian(weights: Array) -> Array:
            moved = values + directions @ weights
            corrections = each[:, :, :order] @ moved[count:, -count:] + moved[:, :order] @ each[:, count:, -count:]
            return np.ascontiguousarray(self._laid_out(each, corrections)[:, self._entries].T)

        return Parametrisation(np.zeros(len(each)), theta, jacobian)

    def parameters(self, values: Array, deviations: Array) -> tuple[Parameter, ...]:
        """A, B, C, D and K in the user's units. They depend on the basis of the state, which is arbitrary."""
        count, order, scales = len(self.outputs), self.order, self.signals.scales
        states = [(str(index + 1), 1.0) for index in range(order)]
        outputs, inputs = ([(name, scales[name]) for name in names] for names in (self.outputs, self.delays))
        blocks = [
            ("A", count, states, 0, states),
            ("B", count, states, order, inputs),
            ("C", 0, outputs, 0, states),
            ("D", 0, outputs, order, inputs),
            ("K", count, states, -count, outputs),
        ]
        return tuple(
            Parameter(f"{letter}[{row}, {column}]", values.item(i, j) * up / down, deviations.item(i, j) * up / down)
            for letter, top, rows, left, columns in blocks
            for i, (row, up) in enumerate(rows, top)
            for j, (column, down) in enumerate(columns, left)
            if self.free[i, j]
        )

    @cached_property
    def _units(self) -> tuple[Array, Array]:
        """Of the results, and of [state, row, 1]."""
        scales, states = self.signals.scales, [1.0] * self.order
        results = [scales[name] for name in self.outputs] + states
        return np.array(results), np.array([*states, *(scales[each.signal] for each in self.columns), 1.0])

    @cached_property
    def _entries(self) -> Any:
        return self._laid_out(self.free * 1.0, np.ones((len(self.free), len(self.outputs)))) != 0

    def _laid_out(self, values: Array, corrections: Array) -> Array:
        """The system's matrix, given [C; A]·K, for each of any leading axes."""
        constant = -len(self.outputs) - 1
        past = np.zeros((*values.shape[:-1], self.lags * len(self.signals.means)))
        parts = [values[..., :constant], past, corrections, values[..., constant, None]]
        return np.asarray(np.concatenate(parts, axis=-1) * self._units[0][:, None] / self._units[1])
