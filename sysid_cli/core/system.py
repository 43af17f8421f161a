"""The one kind of model that is simulated, trained and exported: a system with a state.

At each sample a system gets a row of regressors and its hidden state. It gives a prediction of every output, and its
next state. The regressors are the shift register of the state: past inputs, outputs and prediction errors.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.model import Assignment, Model
from sysid_cli.core.record import Array

# step(parameters, state, row, results) fills `results` with the predictions and then the next state.
Step = Callable[[Any, Array, Array, Array], None]
# derivatives(parameters, state, row, by_theta, by_state, by_row) fills three matrices, with a row for each result.
Derivatives = Callable[[Any, Array, Array, Array, Array, Array], None]


class Equations(NamedTuple):
    """A system as `inlined` helpers, which work in the user's units.

    `derivatives` is called just after `step` on the same row, so it may use what that left among the `parameters`.
    Its matrices start as zeros and are kept between calls, so it may skip entries that are always zero.
    `by_theta` may have more columns than θ has entries, and those must stay zero.
    Without it, training takes finite differences.
    """

    parameters: Any
    step: Step
    derivatives: Derivatives | None = None
    compiled: bool = True  # false if `step` is plain Python


class Code(NamedTuple):
    """A system's step, in expressions that are valid in both Python and C. `Model.code` lists what they may hold."""

    lines: list[Assignment]
    results: list[str]  # the predictions and then the next state
    first_state: list[str]  # from the regressors and the `first_lines` alone
    first_lines: Sequence[Assignment] = ()  # from the regressors, run only at a start


class Parameter(NamedTuple):
    name: str
    value: float
    standard_error: float


class System(ABC):
    """A fitted model of one or more outputs."""

    columns: tuple[Column, ...]
    outputs: tuple[str, ...]

    @abstractmethod
    def equations(self) -> Equations: ...

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that its identifier needs to load it again, as JSON data."""

    @property
    def order(self) -> int:
        """The number of hidden states."""
        return 0

    @property
    def has_memory(self) -> bool:
        """Whether a prediction depends on more than the measurements in its row."""
        return self.order > 0 or any(column.role == "error" for column in self.columns)

    def first_states(self, rows: Array) -> Array:
        """For each row of regressors, the state from which a run starts there."""
        return np.zeros((len(rows), self.order))

    def first_state_derivatives(self, rows: Array) -> Array | None:
        """By θ, as rows × states × parameters. None if the first states do not depend on θ."""
        return None

    def realigned(self, rows: Array, states: Array) -> Self:
        """The system with `first_states` fitted to the states that it had at these rows, if that map is learnt."""
        return self

    @property
    def theta(self) -> Array:
        """The parameters that training can change."""
        return np.zeros(0)

    def with_theta(self, theta: Array) -> Self:
        return self

    @property
    def covariance(self) -> Array | None:
        """Of θ, if it is known."""
        return None

    def parameters(self) -> list[Parameter]:
        """Those that mean something to a user, in the user's units."""
        return []

    def predict_rows(self, rows: Array) -> Array | None:
        """Rows × outputs, if it has a quicker way than a rollout to predict complete rows one step ahead."""
        return None

    def code(self, row: list[str], state: list[str], prefix: str) -> Code | None:
        """For export, given names for the regressors and the state. Every new name starts with `prefix`."""
        return None

    @property
    def row_models(self) -> dict[str, Model]:
        """The model of each output, if it is made of such."""
        return {}

    def metrics(self) -> dict[str, float]:
        """Columns that it adds to the trials table."""
        return {"size": len(self.theta)}

    @property
    def remark(self) -> str:
        """What the user should know about this fit."""
        return ""
