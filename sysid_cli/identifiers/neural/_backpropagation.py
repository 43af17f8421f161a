"""Training a network by its gradient alone: descent with momentum, and Adam (Kingma and Ba, 2015)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.compilation import inlined, kernel
from sysid_cli.core.errors import Diverged
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.rollout import BLOW_UP
from sysid_cli.estimation.prediction_error import PredictionError
from sysid_cli.identifiers.neural._network import backward, forward

SQUARES_FORGETTING, SMALLEST_ROOT = 0.999, 1e-8  # Adam's β₂ and ε


class UpdateRule(NamedTuple):
    """How a gradient moves the weights."""

    adam: bool
    step: float
    momentum: float


def blank_memory(weights: int, columns: int) -> tuple[Array, ...]:
    """What `gather` and `move` keep between calls."""
    by_weight, descent, velocity, squares = np.zeros((4, weights))
    return by_weight, np.zeros(columns), descent, velocity, squares, np.ones(2)


@dataclass(frozen=True)
class Descent:
    """An optimiser for one-step error. An epoch takes all the rows in a new random order, a batch at a time."""

    rule: UpdateRule
    batch: int
    rng: np.random.Generator
    parameters: Any  # of the network
    x: Array  # scaled, as is y
    y: Array

    def __call__(
        self, error: PredictionError, weights: Array, mse: float, decay: Array
    ) -> Iterator[tuple[Array, float]]:
        memory = blank_memory(len(weights), self.x.shape[1])
        limit = BLOW_UP**2 * max(mse, 1.0)
        while True:
            weights, order = weights.copy(), self.rng.permutation(len(error))
            rows = (self.x, self.y[: len(error)], order, self.batch)  # any rows after those are for validation
            seen = _epoch(self.parameters, weights, rows, tuple(self.rule), mse * decay, memory)
            mse = error.mse(weights)
            if not (seen < limit and mse < limit):
                raise Diverged("training blew up: lower its `step`")
            yield weights, mse


@kernel
def _epoch(
    parameters: Any, weights: Array, rows: tuple[Array, Array, Indices, int], rule: Any, decay: Array, memory: Any
) -> float:
    """Returns the mean of the squared errors that it met."""
    x, y, order, batch = rows
    total = 0.0
    for start in range(0, len(y), batch):
        stop = min(start + batch, len(y))
        for k in range(start, stop):
            total += gather(parameters, weights, x[order[k]], y[order[k]], memory) ** 2
        move(weights, rule, 1.0 / (stop - start), 1.0, decay, memory)
    return total / len(y)


@inlined
def gather(parameters: Any, weights: Array, row: Array, target: float, memory: Any) -> float:
    """Adds the way down half the squared error of one row to the memory. Returns that error."""
    by_weight, by_row, descent, _, _, _ = memory
    error = target - forward(parameters, weights, row)
    backward(parameters, weights, row, 1.0, by_weight, by_row)
    for i in range(len(weights)):
        descent[i] += error * by_weight[i]
    return error


@inlined
def move(weights: Array, rule: Any, share: float, strength: float, decay: Array, memory: Any) -> None:
    """Steps along `share` of what was gathered, less `strength`·`decay` of each weight, and starts a new batch."""
    adam, step, momentum = rule
    _, _, descent, velocity, squares, powers = memory
    # Both of Adam's averages start from zero, and these undo that bias.
    powers[0], powers[1] = _fade(powers[0], momentum), _fade(powers[1], SQUARES_FORGETTING)
    first, second = (1.0 - momentum) / (1.0 - powers[0]), 1.0 / (1.0 - powers[1])
    for i in range(len(weights)):
        down = share * descent[i] - strength * decay[i] * weights[i]
        descent[i] = 0.0
        velocity[i] = momentum * velocity[i] + down
        if adam:
            squares[i] += (1.0 - SQUARES_FORGETTING) * (down * down - squares[i])
            weights[i] += step * first * velocity[i] / (math.sqrt(second * squares[i]) + SMALLEST_ROOT)
        else:
            weights[i] += step * velocity[i]


@inlined
def _fade(power: float, factor: float) -> float:
    return power * factor if power > 1e-100 else 0.0  # arithmetic on subnormal numbers is very slow
