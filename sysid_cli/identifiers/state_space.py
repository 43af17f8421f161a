"""A state-space model with a small network in its equations, trained on free-run error.

Past outputs do not always tell a plant's state: a sensor may saturate or rectify, a stored quantity may reach its
limit unseen, or the noise may be heavy. This model keeps a state of its own.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import Identifier
from sysid_cli.core.lags import Column, Regression
from sysid_cli.core.marquardt import LevenbergMarquardt
from sysid_cli.core.record import Array
from sysid_cli.core.run_error import BLOCK, depths_of, guarded
from sysid_cli.core.scaling import Scaling
from sysid_cli.core.training import Margin, enough_rows, limits_of
from sysid_cli.identifiers._state_equations import Shape, StateError
from sysid_cli.identifiers._state_model import StateModel, driving, last_output
from sysid_cli.identifiers._state_start import FUTURE, first_states, first_weights
from sysid_cli.identifiers._state_training import Attempt, OneStepError, Round

MAX_WEIGHTS = 5000
FIRST_DECAY = 3.0
SHORT_RUN, LONG_RUN = 64, 500  # rows
OBSERVED = 4000  # the last rows, on which the observer's gain is fitted
GUARD = 100.0  # on states of unit spread, so that an unstable start has a finite error
STATE_MARGIN = 0.5  # a trained model holds each state this many spans from the values that it has had


class StateSpace(Identifier):
    """A hidden state, and a layer of rounded corners in its equations. The lags serve to estimate the first state.

    The newest lag of each input drives the state. Measured outputs correct it, as in an observer.
    """

    states: int = Field(default=3, ge=1, le=20, description="The number of states.")
    feedback: bool = Field(
        default=False, description="The last output is one more state. That suits a level that stops at a `margin`."
    )
    units: int = Field(default=5, ge=0, le=100, description="The number of corners. With none, the model is linear.")
    rounding: float = Field(
        default=0.2, gt=0, le=100, description="Of the corners: 0.1 suits limits and friction, and 1 smooth curves."
    )
    decay: Annotated[float, Field(ge=0)] | Literal["auto"] = Field(
        default="auto", description="Weight decay on the corners, as for `mlp`. `auto` estimates it from the data."
    )
    margin: Margin | None = Field(default=None, description="Hold predictions near the training range, as for `mlp`.")
    starts: int = Field(default=3, ge=1, description="Random starts. The best after two rounds is trained to the end.")
    epochs: int = Field(default=20, ge=1, le=10**9, description="The most passes over the rows, in each of 3 rounds.")

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if last_output(columns) is None or not driving(columns):
            raise InputError(
                "a state-space model needs the last output and an input, such as regressors: {y: [1, 2], u: [1, 2]}."
            )
        if (size := self.shape(columns).size) > MAX_WEIGHTS:
            raise InputError(f"the model has {size:,} weights, and {MAX_WEIGHTS:,} is the most. Use fewer units.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        shape = self.shape(columns)
        start = 4 * len(columns) + 2 * max(FUTURE, self.states) * (shape.inputs + 2)
        return 8 * (rows * (start + 3 * shape.signals) + shape.size * (4 * shape.size + BLOCK))

    def fit(self, train: Regression, rng: np.random.Generator) -> StateModel:
        self.check(train.columns, len(train))
        scaling, shape, inputs = Scaling.of(train), self.shape(train.columns), driving(train.columns)
        x, y, depths = np.column_stack([scaling.x(train.x), np.ones(len(train))]), scaling.y(train.y), depths_of(train)
        past, last = np.delete(x, inputs, axis=1), x[:, last_output(train.columns)]
        states = first_states(shape, past, last, x[:, inputs], y, depths, rng)
        bounds = np.array([*[(-GUARD, GUARD)] * self.states, limits_of(y, self.margin) or guarded(y)]).T.copy()
        error = StateError(np.column_stack([states, x[:, inputs]]), y, depths, shape, bounds)
        first, second, *rest = self._rounds(enough_rows(shape.size), len(y))
        with np.errstate(all="ignore"):
            tries = (self._start(error, x, rng).after(first, second) for _ in range(self.starts if self.units else 1))
            best = min(tries, key=Attempt.mse).after(*rest)
            bounds[:, :-1] = np.transpose([limits_of(each, STATE_MARGIN) for each in best.states.T[:-1]])
            model = StateModel(train.columns, shape, scaling, best.weights, bounds, best.encoder, np.zeros(shape.fed))
            return replace(model, gain=OneStepError(model, train[-OBSERVED:], depths[-OBSERVED:]).best_gain())

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> StateModel:
        self.check(columns, 0)
        shape, scaling, width = self.shape(columns), Scaling.from_state(state["scaling"]), len(columns)
        arrays = [np.array(state[name], float) for name in ("weights", "bounds", "encoder", "gain")]
        expected = [(shape.size,), (2, self.states + 1), (self.states + 1, width + 1), (shape.fed,), (width,), (width,)]
        if [each.shape for each in (*arrays, scaling.x_shift, scaling.x_scale)] != expected:
            raise InputError("the stored weights do not fit the model's states, units and regressors.")
        return StateModel(columns, shape, scaling, *arrays)

    def shape(self, columns: tuple[Column, ...]) -> Shape:
        return Shape(self.states, len(driving(columns)), self.units, self.rounding, self.feedback)

    def _start(self, error: StateError, x: Array, rng: np.random.Generator) -> Attempt:
        decays = np.zeros(error.shape.size)
        inner, outer = error.shape.matrices(decays)
        # What is left when these weights vanish is the best linear model.
        inner[:, :-1] = outer[:, error.shape.signals :] = FIRST_DECAY if self.decay == "auto" else self.decay
        optimiser = LevenbergMarquardt(estimates_decay=self.decay == "auto" and self.units > 0)
        return Attempt(error, x, first_weights(error, rng), decays / len(error), optimiser)

    def _rounds(self, enough: int, rows: int) -> list[Round]:
        """The error of short runs has fewer local minima."""
        if rows < 2 * enough:
            return [Round(horizon, rows, self.epochs) for horizon in (SHORT_RUN, None, None)]
        thinned = [Round(horizon, enough, self.epochs) for horizon in (SHORT_RUN, LONG_RUN, LONG_RUN)]
        return [*thinned, Round(None, rows, 1 + self.epochs // 3)]
