"""Larger inputs than a network has learnt. No row says what it should do there, so training can leave it unstable."""

from dataclasses import dataclass, replace

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.core.rollout import Rollout, sane_range
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import PredictionError
from sysid_cli.identifiers.state._system import StateSystem

HOLD = 400  # rows for which the inputs stay at each extreme
STRESS = 2.0  # the inputs' factor
# In standard deviations of the outputs. Less than the first may be a slow plant's true answer to inputs that are held.
# Then the second must be passed, with a response that is so many times that to unstressed inputs.
BLOWN_UP, FAR, STEEP = 50.0, 20.0, 3.0
MOST_ALONE = 6  # inputs that are also held one by one
WEAK = 0.5  # a linear model with such an NDEI, as of a rectifier, says little of a response's size
ANCHOR_ROWS = 4 * HOLD  # for one input, and twice that for several
PULL = 0.005  # the share of its MSE that it costs a network to stray from its anchor by one standard deviation


def blows_up(system: StateSystem, runs: Runs) -> bool:
    def reach(factor: float) -> float:
        return float(np.nanmax(np.abs(_stressed(system, runs, factor).y - system.y_shift) / system.y_scale, initial=0))

    return (stressed := reach(STRESS)) > BLOWN_UP or (stressed > FAR and stressed > STEEP * reach(1.0))


def anchor_of(linear: StateSystem, runs: Runs) -> Runs:
    """What the linear model does under stress."""
    return _stressed(linear, runs[: ANCHOR_ROWS * min(len(linear.inputs), 2)], STRESS)


@dataclass(frozen=True)
class Anchored:
    """An error with a faint pull towards an anchor. That leaves a curve free, and makes a runaway dear."""

    error: PredictionError
    anchor: PredictionError
    weight: float

    def __len__(self) -> int:
        return len(self.error)

    def mse(self, weights: Array) -> float:
        return self.error.mse(weights) + self.weight * self.anchor.mse(weights)

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        own, pull = self.error.normal_equations(weights), self.anchor.normal_equations(weights)
        return own[0] + self.weight * pull[0], own[1] + self.weight * pull[1]


def _stressed(system: StateSystem, runs: Runs, factor: float) -> Runs:
    """The system's own run under larger inputs: held at each extreme, together and alone, and then moving."""
    x, count = runs.x.copy(), len(system.inputs)
    inputs, middle = x[:, system.inputs], system.x_shift[system.inputs]
    groups = np.vstack([np.ones(count), np.eye(count)[: MOST_ALONE * (count > 1)]])
    ends = np.array([np.nanmax(inputs, axis=0), np.nanmin(inputs, axis=0)]) - middle
    levels = middle + (groups[:, None] * ends).reshape(-1, count)
    held = np.repeat(levels, min(len(x) // (len(levels) + 2), HOLD), axis=0)
    inputs[: len(held)] = held
    x[:, system.inputs] = middle + factor * (inputs - middle)
    return replace(runs, x=x, y=Rollout(system, replace(runs, x=x), sane_range(runs.y)).predictions())
