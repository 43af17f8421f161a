"""The Levenberg-Marquardt optimiser, which can also estimate the weight decay from the data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Protocol

import numpy as np

from sysid_cli.core.record import Array

EXACT = 1e-28  # a scaled MSE that is only rounding
LEAST_DAMPING, MOST_DAMPING = 1e-15, 1e8
# An estimate of the decay costs a matrix inverse. One made before the weights have grown would keep them at zero.
ESTIMATE_EVERY = 5
LEAST_DECAY, MOST_DECAY = 1e-3, 1e3
STALL = 10  # epochs over which progress is judged


class SumOfSquares(Protocol):
    """An error to lower: the mean over so many rows, with JᵀJ and Jᵀe as means too."""

    def __len__(self) -> int: ...

    def mse(self, weights: Array, /) -> float: ...

    def normal_equations(self, weights: Array, /) -> tuple[Array, Array]: ...


def cost(mse: float, weights: Array, decay: Array) -> float:
    """What training lowers. By the logarithm, decay counts in proportion to the error and spares an exact fit."""
    return math.log(mse + EXACT) + float(decay @ np.square(weights))


def stalled(costs: list[float], tolerance: float) -> bool:
    """Whether the last epochs changed the error by less than this share each."""
    recent = costs[-1 - STALL :]
    return len(costs) > STALL and max(recent) - min(recent) < STALL * tolerance


@dataclass
class LevenbergMarquardt:
    """Damped Gauss-Newton steps, for as long as one lowers the cost. The damping follows Nielsen's rule."""

    estimates_decay: bool = False  # if so, it rewrites the nonzero entries of the `decay` that it is given
    damping: float = 0.01  # after the last good step: the next stage goes on from it
    precision: float = 0.0  # it ends at a step that promises to lower the error by less than this share
    steps: int = 0
    # Damp each weight by the geometric mean of its own curvature and the typical one, rather than all alike.
    scaled: bool = False

    def __call__(self, error: SumOfSquares, weights: Array, mse: float, decay: Array) -> Iterator[tuple[Array, float]]:
        for epoch in count():
            curvature, gradient = error.normal_equations(weights)
            if self.estimates_decay and epoch % ESTIMATE_EVERY == 0 and self.steps >= ESTIMATE_EVERY:
                decay[decay > 0] = likeliest_decay(curvature, mse * decay, weights, len(error)) / len(error)
            ridge = mse * decay
            gradient -= ridge * weights
            diagonal, before = curvature.diagonal() + ridge, cost(mse, weights, decay)
            damping, growth, most = self.damping, 2.0, MOST_DAMPING * float(diagonal.max())
            scales = _scales(diagonal) if self.scaled else 1.0
            while True:
                # Sensitivities can overflow in an unstable run, and then `most` is not finite.
                if not damping < most < math.inf:
                    return
                curvature.flat[:: len(diagonal) + 1] = diagonal + damping * scales
                step = _solve(curvature, gradient)
                expected = float(step @ (gradient + damping * scales * step))
                if self.precision and expected < self.precision * mse:
                    return
                trial = weights + step
                trial_mse = error.mse(trial)
                if (gain := before - cost(trial_mse, trial, decay)) > 0:
                    break
                damping, growth = damping * growth, 2 * growth
            agreement = min(-math.expm1(-gain) * mse / expected, 1.0) if expected > 0 else 0.0
            self.damping = max(damping * max(1 / 3, 1 - (2 * agreement - 1) ** 3), LEAST_DAMPING)
            self.steps += 1
            weights, mse = trial, trial_mse
            yield weights, mse


def likeliest_decay(curvature: Array, ridge: Array, weights: Array, rows: int) -> float:
    """MacKay's update towards the decay under which the data are likeliest (Neural Computation 4(3), 1992)."""
    decaying = ridge > 0
    ridge = ridge + 1e-13 * curvature.trace() / len(ridge)  # keeps the matrix invertible at an exact fit
    # For each weight, the share that the data decide rather than the decay.
    shares = 1.0 - ridge * _solve(curvature + np.diag(ridge), np.eye(len(ridge))).diagonal()
    spare_rows = max(rows - shares.sum(), 1.0)
    decay = shares[decaying].sum() / np.square(weights[decaying]).sum() * rows / spare_rows
    return float(np.clip(np.nan_to_num(decay, nan=MOST_DECAY), LEAST_DECAY, MOST_DECAY))


def _scales(diagonal: Array) -> Array:
    """A weight that has no effect yet is still damped a little."""
    return np.sqrt(np.maximum(diagonal / (diagonal.mean() or 1.0), 1e-8))


def _solve(matrix: Array, right: Array) -> Array:
    try:
        return np.asarray(np.linalg.solve(matrix, right), float)
    except np.linalg.LinAlgError:  # the damping was lost in rounding: a failed step raises it
        return np.full(right.shape, np.nan)
