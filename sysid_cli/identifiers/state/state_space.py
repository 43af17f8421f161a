"""A state-space model with a small network in its equations, trained on free-run error.

Past outputs do not always tell a plant's state: a sensor may saturate or rectify, a stored quantity may reach its
limit unseen, or the noise may be heavy. This model keeps a state of its own.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Column, regressions
from sysid_cli.core.record import Array, Record
from sysid_cli.core.rollout import BLOCK
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.estimation.scaling import Margin, by_signal, limits_of, moments_of
from sysid_cli.estimation.training import Training
from sysid_cli.identifiers.state._equations import Shape
from sysid_cli.identifiers.state._start import FUTURE, first_states, first_weights, regress
from sysid_cli.identifiers.state._system import ARRAYS, StateSystem, driving

MAX_WEIGHTS = 5000
FIRST_DECAY = 3.0
TOLERANCE = 1e-3
OBSERVED, OBSERVER_EPOCHS = 4000, 8  # the observer's gain is fitted on so many last rows
GUARD = 100.0  # on results of unit spread, so that an unstable start has a finite error
STATE_MARGIN = 0.5  # a trained model holds each state this many spans from the values that it has had


class StateSpace(SystemIdentifier):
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
        if not _last_outputs(columns) or not driving(columns):
            raise InputError(
                "a state-space model needs the last output and an input, such as regressors: {y: [1, 2], u: [1, 2]}."
            )
        if (size := self.shape(columns).size) > MAX_WEIGHTS:
            raise InputError(f"the model has {size:,} weights, and {MAX_WEIGHTS:,} is the most. Use fewer units.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        shape = self.shape(columns)
        start = 4 * len(columns) + 2 * max(FUTURE, self.states) * (shape.inputs + 2 * shape.outputs)
        return 8 * (rows * (start + 3 * shape.signals) + shape.size * (4 * shape.size + BLOCK))

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> StateSystem:
        self.check(columns, len(train))
        starts = self._starts(train, columns, rng)
        runs, scales = Runs.of(starts[0], train), starts[0].y_scale
        training = Training(
            "free", self.epochs, tolerance=TOLERANCE, estimate_decay=self.decay == "auto" and self.units > 0
        )
        errors = (PredictionError.of(start, runs, scales) for start in starts)
        trained = training.best_of(errors, self._decays(starts[0].shape))
        states = trained.error.rollout(trained.weights).predictions_and_states()[1][runs.depths >= 0, : self.states]
        bounds = starts[0].bounds.copy()
        bounds[:, : self.states] = np.transpose([limits_of(each, STATE_MARGIN) for each in states.T])
        system = trained.system
        assert isinstance(system, StateSystem)
        return _observed(replace(system, bounds=bounds).with_observer(), train)

    def load(self, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> StateSystem:
        self.check(columns, 0)
        shape, width, count = self.shape(columns), len(columns) - len(outputs), len(outputs)
        arrays = [np.array(state[name], float) for name in ARRAYS]
        matrices = [(shape.size + shape.order * count,), (2, self.states + count), (shape.order, width + 1)]
        fits = [each.shape for each in arrays] == [*matrices, (width,), (width,), (count,), (count,)]
        if not fits or shape.outputs != count or columns[width:] != tuple(Column(name, 1, "error") for name in outputs):
            raise InputError("the stored weights do not fit the model's states, units and regressors.")
        return StateSystem(columns, outputs, shape, driving(columns), *arrays)

    def shape(self, columns: tuple[Column, ...]) -> Shape:
        sizes = len(driving(columns)), len(_last_outputs(columns))
        return Shape(self.states, *sizes, self.units, self.rounding, self.feedback)

    def _starts(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> list[StateSystem]:
        """The same linear model, each time with other random units."""
        each, shape, inputs = regressions(train, columns), self.shape(columns), driving(columns)
        moments = {rows.output: moments_of(rows.y, False) for rows in each}
        x_shift, x_scale = by_signal(columns, each[0].x, outputs=moments)
        y_shift, y_scale = np.array(list(moments.values())).T.copy()
        x = np.column_stack([(each[0].x - x_shift) / x_scale, np.ones(len(each[0]))])
        y, ages = (np.column_stack([rows.y for rows in each]) - y_shift) / y_scale, each[0].ages()
        past, last = np.delete(x, inputs, axis=1), x[:, _last_outputs(columns)]
        states = first_states(shape, past, last, x[:, inputs], y, ages, rng)
        limits = [limits_of(output, self.margin) or (-GUARD, GUARD) for output in y.T]
        bounds = np.array([(-GUARD, GUARD)] * self.states + limits).T.copy()
        rest = (bounds, regress(x, states[:, : shape.order], 1e-12).T.copy(), x_shift, x_scale, y_shift, y_scale)
        return [
            StateSystem(
                columns, train.outputs, shape, inputs, first_weights(shape, states, x[:, inputs], ages, rng), *rest
            )
            for _ in range(self.starts if self.units else 1)
        ]

    def _decays(self, shape: Shape) -> Array:
        """What is left when the decaying weights vanish is the best linear model."""
        inner, outer, _ = shape.matrices(decays := np.zeros(shape.size))
        inner[:, :-1] = outer[:, shape.signals :] = FIRST_DECAY if self.decay == "auto" else self.decay
        return decays


def _observed(system: StateSystem, train: Record) -> StateSystem:
    """With the observer's gain trained on one-step error, and all else held."""
    runs, gain = Runs.of(system, train)[-OBSERVED:], np.eye(len(system.theta))[:, system.shape.size :]
    parametrisation = Parametrisation.linear(system.theta, gain)
    error = PredictionError.of(system, runs, system.y_scale, parametrisation)
    trained = Training(1, OBSERVER_EPOCHS, staged=False).run(error, decay=1.0)
    return system.with_theta(parametrisation.theta(trained.weights))


def _last_outputs(columns: tuple[Column, ...]) -> list[int]:
    return [place for place, column in enumerate(columns) if column.role == "output" and column.lag == 1]
