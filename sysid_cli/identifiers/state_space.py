"""A state-space model with a small network in its equations, trained on free-run error.

Past outputs do not always tell a plant's state: a sensor may saturate or rectify, a stored quantity may reach its
limit unseen, or the noise may be heavy. This model keeps a state of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import Identifier
from sysid_cli.core.lags import Column, Regression
from sysid_cli.core.marquardt import LevenbergMarquardt
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.run_error import BLOCK, depths_of, guarded
from sysid_cli.core.scaling import Scaling
from sysid_cli.core.training import Margin, limits_of
from sysid_cli.identifiers._state_equations import Shape, StateError
from sysid_cli.identifiers._state_model import StateModel, driving, last_output
from sysid_cli.identifiers._state_start import FUTURE, first_states, first_weights, regress

MAX_WEIGHTS = 5000
FIRST_DECAY = 3.0
SHORT_RUN, LONG_RUN = 64, 500  # rows
ENOUGH = 2000  # rows to find the way to the minimum on. All of a longer record only finish the fit.
GUARD = 100.0  # on states of unit spread, so that an unstable start has a finite error
STATE_MARGIN = 0.5  # a trained model holds each state this many spans from the values that it has had
TOLERANCE = 1e-3


class StateSpace(Identifier):
    """A hidden state, and a layer of rounded corners in its equations. The lags serve to estimate the first state.

    The newest lag of each input drives the state. Measured outputs correct it, as in an observer.
    """

    states: int = Field(default=3, ge=1, le=20, description="The number of states.")
    units: int = Field(default=5, ge=0, le=100, description="The number of corners. With none, the model is linear.")
    rounding: float = Field(
        default=0.2, gt=0, le=100, description="Of the corners: 0.1 suits limits and friction, and 1 smooth curves."
    )
    decay: Annotated[float, Field(ge=0)] | Literal["auto"] = Field(
        default="auto", description="Weight decay on the corners, as for `mlp`. `auto` estimates it from the data."
    )
    margin: Margin | None = Field(default=None, description="Hold predictions near the training range, as for `mlp`.")
    epochs: int = Field(default=20, ge=1, le=10**9, description="The most passes over the rows, in each of 3 rounds.")

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if last_output(columns) is None or not driving(columns):
            raise InputError(
                "a state-space model needs the last output and an input, such as regressors: {y: [1, 2], u: [1, 2]}."
            )
        if (size := self._shape(columns).size) > MAX_WEIGHTS:
            raise InputError(f"the model has {size:,} weights, and {MAX_WEIGHTS:,} is the most. Use fewer units.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        shape = self._shape(columns)
        start = 4 * len(columns) + 2 * max(FUTURE, self.states) * (shape.inputs + 2)
        return 8 * (rows * (start + 3 * shape.signals) + shape.size * (4 * shape.size + BLOCK))

    def fit(self, train: Regression, rng: np.random.Generator) -> StateModel:
        self.check(train.columns, len(train))
        scaling, shape, inputs = Scaling.of(train), self._shape(train.columns), driving(train.columns)
        x, y, depths = np.column_stack([scaling.x(train.x), np.ones(len(train))]), scaling.y(train.y), depths_of(train)
        states = first_states(np.delete(x, inputs, axis=1), x[:, inputs], y, depths, self.states, rng)
        bounds = np.array([*[(-GUARD, GUARD)] * self.states, limits_of(y, self.margin) or guarded(y)]).T.copy()
        error = StateError(np.column_stack([states, x[:, inputs]]), y, depths, shape, bounds)
        weights, decay = first_weights(error, rng), self._decays(shape) / len(y)
        optimiser = LevenbergMarquardt(estimates_decay=self.decay == "auto" and self.units > 0)
        with np.errstate(all="ignore"):
            for horizon, rows, epochs in self._rounds(max(ENOUGH, 10 * shape.size), len(y)):
                weights = optimiser.descend(error.restarted(horizon).thinned(rows), weights, decay, epochs, TOLERANCE)
                # Training changes what the states mean, so the map from regressors to states must follow.
                states = error.states(weights)
                encoder = regress(x, states, 1e-4)
                error = error.starting_at(x @ encoder)
            margin = STATE_MARGIN * np.ptp(states, axis=0)
            bounds[:, :-1] = states.min(axis=0) - margin, states.max(axis=0) + margin
            model = StateModel(train.columns, shape, scaling, weights, bounds, encoder.T.copy(), np.zeros(self.states))
            latest = slice(-2 * ENOUGH, None)
            one_step = _OneStepError(model, train[latest], depths[latest])
            gain = LevenbergMarquardt().descend(one_step, model.gain, np.full(self.states, 1 / len(one_step)), 5)
        return replace(model, gain=gain)

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> StateModel:
        self.check(columns, 0)
        shape, scaling, width = self._shape(columns), Scaling.from_state(state["scaling"]), len(columns)
        arrays = [np.array(state[name], float) for name in ("weights", "bounds", "encoder", "gain")]
        expected = [(shape.size,), (2, self.states + 1), (self.states, width + 1), (self.states,), (width,), (width,)]
        if [each.shape for each in (*arrays, scaling.x_shift, scaling.x_scale)] != expected:
            raise InputError("the stored weights do not fit the model's states, units and regressors.")
        return StateModel(columns, shape, scaling, *arrays)

    def _shape(self, columns: tuple[Column, ...]) -> Shape:
        return Shape(self.states, len(driving(columns)), self.units, self.rounding)

    def _decays(self, shape: Shape) -> Array:
        """What is left when these weights vanish is the best linear model."""
        decays = np.zeros(shape.size)
        inner, outer = shape.matrices(decays)
        inner[:, :-1] = outer[:, shape.signals :] = FIRST_DECAY if self.decay == "auto" else self.decay
        return decays

    def _rounds(self, enough: int, rows: int) -> Iterator[tuple[int | None, int, int]]:
        """The horizon, rows and epochs of each. The error of short runs has fewer local minima."""
        if rows < 2 * enough:
            yield from ((horizon, rows, self.epochs) for horizon in (SHORT_RUN, None, None))
        else:
            yield from ((horizon, enough, self.epochs) for horizon in (SHORT_RUN, LONG_RUN, LONG_RUN))
            yield None, rows, 1 + self.epochs // 3


@dataclass(frozen=True)
class _OneStepError:
    """As a function of the observer's gain. That has so few numbers that differences give its slope."""

    model: StateModel
    rows: Regression
    depths: Indices

    def __len__(self) -> int:
        return len(self.rows)

    def errors(self, gain: Array) -> Array:
        predictions = replace(self.model, gain=gain).follow(self.rows.x, self.depths)
        return (self.rows.y - predictions) / self.model.scaling.y_scale

    def mse(self, gain: Array) -> float:
        return float(np.mean(np.square(self.errors(gain))))

    def normal_equations(self, gain: Array) -> tuple[Array, Array]:
        errors = self.errors(gain)
        jacobian = np.array([errors - self.errors(gain + step) for step in 1e-6 * np.eye(len(gain))]) / 1e-6
        return jacobian @ jacobian.T / len(errors), jacobian @ errors / len(errors)
