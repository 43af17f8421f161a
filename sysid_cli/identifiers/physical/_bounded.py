"""Levenberg-Marquardt within bounds: a weight at a bound is held there for as long as the error pushes it outwards."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.estimation.marquardt import LevenbergMarquardt
from sysid_cli.estimation.prediction_error import PredictionError


@dataclass(frozen=True)
class Bounded:
    """An optimiser. The error's parametrisation must treat a weight beyond a bound as if it stood there."""

    low: Array
    high: Array
    precision: float  # it ends when the minimum is within so many standard errors
    marquardt: LevenbergMarquardt = field(default_factory=LevenbergMarquardt)

    def __call__(
        self, error: PredictionError, weights: Array, mse: float, decay: Array
    ) -> Iterator[tuple[Array, float]]:
        while True:
            curvature, gradient = error.normal_equations(weights)
            if not np.isfinite(curvature).all():
                return
            pull = gradient - mse * decay * weights
            free = ~(((weights <= self.low) & (pull < 0)) | ((weights >= self.high) & (pull > 0)))
            curvature, pull = curvature * free * free[:, None], pull * free
            # The Gauss-Newton step to the minimum is measured in standard errors. The ridge only keeps it finite.
            ridge = np.diag(mse * decay + 1e-12 * curvature.diagonal() + 1e-300)
            if len(error) * (pull @ np.linalg.solve(curvature + ridge, pull)) < self.precision**2 * mse:
                return
            held = _Held(error, curvature, pull + mse * decay * weights)
            if (step := next(self.marquardt(held, weights, mse, decay), None)) is None:
                return
            weights, mse = np.clip(step[0], self.low, self.high), step[1]
            yield weights, mse


@dataclass(frozen=True)
class _Held:
    """An error whose normal equations leave out the weights that are held."""

    error: PredictionError
    curvature: Array
    gradient: Array

    def __len__(self) -> int:
        return len(self.error)

    def mse(self, weights: Array) -> float:
        return self.error.mse(weights)

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        return self.curvature, self.gradient
