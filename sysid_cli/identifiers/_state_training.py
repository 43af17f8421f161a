"""Training a state-space network: its equations on free-run error, and then its observer on one-step error."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from sysid_cli.core.lags import Regression
from sysid_cli.core.marquardt import LevenbergMarquardt
from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers._state_equations import StateError
from sysid_cli.identifiers._state_model import StateModel
from sysid_cli.identifiers._state_start import regress

TOLERANCE = 1e-3
GAIN_EPOCHS = 8


class Round(NamedTuple):
    horizon: int | None
    rows: int
    epochs: int


@dataclass
class Attempt:
    """Training from one start."""

    error: StateError
    x: Array  # scaled regressors, and a constant
    weights: Array
    decays: Array  # for each row
    optimiser: LevenbergMarquardt
    states: Array = field(init=False)
    encoder: Array = field(init=False)

    def after(self, *rounds: Round) -> Self:
        for horizon, rows, epochs in rounds:
            error = self.error.restarted(horizon).thinned(rows)
            self.weights = self.optimiser.descend(error, self.weights, self.decays, epochs, TOLERANCE)
            # Training changes what the states mean, so the map from regressors to states must follow.
            self.states = self.error.states(self.weights)
            self.encoder = regress(self.x, self.states, 1e-4).T.copy()
            self.error = self.error.starting_at(self.x @ self.encoder.T)
        return self

    def mse(self) -> float:
        return self.error.mse(self.weights)


@dataclass(frozen=True)
class OneStepError:
    """As a function of the observer's gain. That has so few numbers that differences give its slope."""

    model: StateModel
    rows: Regression
    depths: Indices

    def __len__(self) -> int:
        return len(self.rows)

    def best_gain(self) -> Array:
        start = self.model.gain
        optimiser = LevenbergMarquardt(damping=0.1 * self.mse(start))
        return optimiser.descend(self, start, np.full(len(start), 1 / len(self)), GAIN_EPOCHS)

    def errors(self, gain: Array) -> Array:
        predictions = replace(self.model, gain=gain).follow(self.rows.x, self.depths)
        return (self.rows.y - predictions) / self.model.scaling.y_scale

    def mse(self, gain: Array) -> float:
        return float(np.mean(np.square(self.errors(gain))))

    def normal_equations(self, gain: Array) -> tuple[Array, Array]:
        errors = self.errors(gain)
        jacobian = np.array([errors - self.errors(gain + step) for step in 1e-6 * np.eye(len(gain))]) / 1e-6
        return jacobian @ jacobian.T / len(errors), jacobian @ errors / len(errors)
