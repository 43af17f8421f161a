"""Training a network on long free runs, with the work counted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.marquardt import LevenbergMarquardt
from sysid_cli.estimation.prediction_error import PredictionError
from sysid_cli.estimation.scaling import limits_of
from sysid_cli.estimation.training import Training
from sysid_cli.identifiers.state._equations import Shape
from sysid_cli.identifiers.state._resizing import whitened
from sysid_cli.identifiers.state._stress import PULL, Anchored, blows_up
from sysid_cli.identifiers.state._system import StateSystem, between

Decay = float | Literal["auto"]
FIRST_DECAY = 3.0
DAMPING = 1e-3  # to start from, since the weights are near a minimum
RUN = 2000  # rows of each run in a sample of a long record
# A first state is only an estimate, and near the noise floor its error would outweigh all other. So the first rows of
# each run are not scored: so many, or a tenth of a short run.
BURN_IN = 100
REACH = 0.5  # a polynomial unit goes on as a straight line, so many spans beyond the arguments that it has had
PENALTY = 10.0  # the factor of a network's error if it blows up under stress


def epoch_work(shape: Shape, rows: int) -> float:
    """Of the sensitivities, JᵀJ and the step. A unit is very roughly a nanosecond."""
    size, sensitivities = shape.size, (shape.states + shape.outputs) * (shape.order + 4)
    return 2e5 + rows * (300 + size * (0.07 * sensitivities + shape.outputs * (1 + 0.018 * size))) + size**3 / 20


def decays_of(shape: Shape, decay: Decay) -> Array:
    """What is left when the decaying weights vanish is the best linear model."""
    inner, outer, _ = shape.matrices(decays := np.zeros(shape.size))
    inner[:, :-1] = outer[:, shape.signals :] = FIRST_DECAY if decay == "auto" else decay
    return decays


def sample_of(runs: Runs, rows: int | None = None) -> Runs:
    """About so many rows, or all, in long runs from all over the record, each with its burn-in."""
    if rows and 1.5 * rows < len(runs):
        runs = runs.restarted(RUN).thinned(rows)
    lengths = np.bincount(runs.numbers[runs.carried >= 0], minlength=1)[runs.numbers]
    return replace(runs, y=np.where((runs.carried < np.minimum(lengths // 10, BURN_IN))[:, None], np.nan, runs.y))


def error_on(system: StateSystem, runs: Runs) -> float:
    """The mean over outputs of the RMSE over the output's spread."""
    errors = PredictionError.of(system, runs, system.y_scale).errors(system.theta)
    return float(np.sqrt(np.square(errors).sum(axis=0) / np.maximum(runs.scored.sum(axis=0), 1)).mean())


def cautious_error(system: StateSystem, runs: Runs, *others: Runs) -> float:
    """`error_on`, with a penalty for units that would make any of the runs blow up."""
    fragile = system.shape.units and any(blows_up(system, each) for each in (runs, *others))
    return error_on(system, runs) * (PENALTY if fragile else 1.0)


def states_on(system: StateSystem, runs: Runs) -> tuple[Array, Array]:
    """The complete, scored rows of regressors, and the states at them."""
    states = PredictionError.of(system, runs, system.y_scale).rollout(system.theta).predictions_and_states()[1]
    known = runs.scored.any(axis=1) & ~np.isnan(runs.x.sum(axis=1))
    return runs.x[known], states[known]


def with_reach(system: StateSystem, rows: Array, states: Array) -> StateSystem:
    """Its polynomial units straighten beyond what these rows and states give them."""
    inputs = (rows[:, system.inputs] - system.x_shift[system.inputs]) / system.x_scale[system.inputs]
    signals, reach = np.column_stack([states, inputs, np.ones(len(rows))]), between(np.inf, system.shape.units)
    for unit, weights in enumerate(system.shape.matrices(system.weights)[0]):
        if system.shape.activations[unit] == "polynomial":
            reach[:, unit] = limits_of(signals @ weights, REACH)
    return replace(system, reach=reach)


def settled(system: StateSystem, runs: Runs) -> StateSystem:
    """Training changes what the states mean. Their scale, the map to the first ones and the units' reach follow."""
    rows, states = states_on(system, runs)
    return whitened(with_reach(system, rows, states).realigned(rows, states), states)


def error_to_lower(system: StateSystem, runs: Runs) -> PredictionError:
    """Each output is weighed by the size of its errors. Training may move the units' arguments beyond their reach."""
    error = PredictionError.of(replace(system, reach=between(np.inf, system.shape.units)), runs, system.y_scale)
    return error.balanced(system.theta) if system.shape.outputs > 1 else error


@dataclass
class Trainer:
    decay: Decay
    left: float  # of the work
    reserve: float = 0.0  # the part of it that is kept for later
    anchor: Runs | None = None  # towards which training pulls faintly

    def affords(self, shape: Shape, runs: Runs) -> int:
        """So many epochs."""
        return max(int((self.left - self.reserve) / epoch_work(shape, len(runs))), 0)

    def train(self, system: StateSystem, runs: Runs, epochs: int, tolerance: float) -> StateSystem:
        """Or for fewer epochs, if the work runs out."""
        shape = system.shape
        if not (epochs := min(epochs, self.affords(shape, runs))):
            return system
        training = Training("free", epochs, tolerance=tolerance, optimiser=self._steps, staged=False, balance=False)
        error = error_to_lower(system, runs)
        trained = training.run(error, decays_of(shape, self.decay))
        self.left -= len(trained.history) * epoch_work(shape, len(runs) + len(self.anchor or ()))
        return settled(replace(system, weights=trained.weights, reach=between(np.inf, shape.units)), runs)

    def _steps(self, error: PredictionError, weights: Array, mse: float, decay: Array) -> Iterator[tuple[Array, float]]:
        system = error.system
        assert isinstance(system, StateSystem)
        optimiser = LevenbergMarquardt(self.decay == "auto" and system.shape.units > 0, DAMPING, scaled=True)
        if self.anchor is None:
            return optimiser(error, weights, mse, decay)
        anchored = Anchored(error, PredictionError.of(system, self.anchor, system.y_scale), PULL * mse)
        return optimiser(anchored, weights, anchored.mse(weights), decay)
