"""Fitted equations that start from measurements and follow them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array
from sysid_cli.core.system import Code, Parameter
from sysid_cli.identifiers.physical._start import StartEstimator
from sysid_cli.plants.physical._graph import Node
from sysid_cli.plants.physical._system import OdeSystem


class Diagnostics(NamedTuple):
    """What the fit says about its estimates. One that the data cannot separate has an infinite standard error."""

    covariance: Array  # of the parameters, with no share of the directions in which they cannot be separated
    standard_errors: Array
    first_states: list[Parameter]  # of the recordings that it was fitted to
    remark: str

    def state(self) -> dict[str, Any]:
        return {
            "covariance": _plain(self.covariance),
            "standard_errors": _plain(self.standard_errors),
            "first_states": [[name, *_plain(np.array(numbers))] for name, *numbers in self.first_states],
            "remark": self.remark,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], size: int) -> Self:
        first_states = [Parameter(str(name), *_numbers(numbers).tolist()) for name, *numbers in state["first_states"]]
        covariance, errors = _numbers(state["covariance"]), _numbers(state["standard_errors"])
        return cls(covariance.reshape(size, size), errors.reshape(size), first_states, str(state["remark"]))


@dataclass(frozen=True, kw_only=True)
class PhysicalModel(OdeSystem):
    """θ is the unknown parameters, and then the observer's gains."""

    start: StartEstimator
    gains: Array  # states × outputs
    diagnostics: Diagnostics

    def regressors(self) -> tuple[Column, ...]:
        return columns_of(self, self.start.window)

    def constants(self) -> dict[Node, float]:
        return super().constants() | dict(zip(self.sample.gains, self.gains.ravel().tolist(), strict=True))

    def wiring(self) -> dict[Node, int]:
        first = len(self.columns) - len(self.outputs)
        return super().wiring() | {node: place for place, node in enumerate(self.sample.errors, first)}

    def trained(self) -> list[Node]:
        return self.sample.parameters + self.sample.gains

    @property
    def theta(self) -> Array:
        return np.append(self.values, self.gains)

    def with_theta(self, theta: Array) -> Self:
        return replace(self, values=theta[: len(self.values)], gains=theta[len(self.values) :].reshape(self.order, -1))

    @property
    def covariance(self) -> Array | None:
        known = np.isfinite(self.diagnostics.covariance).all()
        return np.pad(self.diagnostics.covariance, (0, self.gains.size)) if known else None

    def parameters(self) -> list[Parameter]:
        """The estimated ones, and then those that were fixed."""
        estimates = map(
            Parameter,
            self.dynamics.unknown,
            self.values.tolist(),
            self.diagnostics.standard_errors.tolist(),
            strict=True,
        )
        return [*estimates, *(Parameter(name, value, 0.0) for name, value in self.dynamics.known)]

    def correlations(self) -> Array:
        """Of the estimated parameters; NaN for one that the data cannot separate."""
        errors = self.diagnostics.standard_errors
        errors = np.where(np.isfinite(errors) & (errors > 0), errors, np.nan)
        return np.asarray(self.diagnostics.covariance / errors / errors[:, None])

    @property
    def remark(self) -> str:
        return self.diagnostics.remark

    def sentences(self) -> list[str]:
        """The parts of its `remark`. Each starts with a word of our own, never with a user's name."""
        return [f"{part[0].upper()}{part[1:]}." for part in self.remark.split("; ") if part]

    def metrics(self) -> dict[str, float]:
        metrics: dict[str, float] = {"size": len(self.values)}
        for name, value, error in self.parameters()[: len(self.values)]:
            metrics |= {f"estimate_{name}": value, f"standard_error_{name}": error if np.isfinite(error) else np.nan}
        return metrics

    def first_states(self, rows: Array) -> Array:
        return self.start.states(self, rows[:, self._window_places])

    def state(self) -> dict[str, Any]:
        return super().state() | {"start": self.start.state(), "gains": self.gains.tolist()} | self.diagnostics.state()

    def code(self, row: list[str], state: list[str], prefix: str) -> Code:
        first_lines, first_state = self.start.code(self, row[self._window_places], f"{prefix}w")
        return Code(*self.written(row, state, prefix), first_state, first_lines)

    @property
    def _window_places(self) -> slice:
        return slice(len(self.dynamics.inputs), -len(self.outputs))


def columns_of(system: OdeSystem, window: int) -> tuple[Column, ...]:
    """The inputs, the window from its oldest row on, and the last errors."""
    inputs = [Column(name, 0, "input") for name in system.dynamics.inputs]
    signals = [Column(name, 0, "output") for name in system.outputs] + inputs
    past = (column._replace(lag=lag) for lag in range(window, 0, -1) for column in signals)
    return (*inputs, *past, *(Column(name, 1, "error") for name in system.outputs))


def _plain(values: Array) -> Any:
    """JSON has no infinity."""
    return np.where(np.isfinite(values), values.astype(object), None).tolist()  # type: ignore[call-overload]


def _numbers(plain: Any) -> Array:
    return np.nan_to_num(np.array(plain, float), nan=np.inf)
