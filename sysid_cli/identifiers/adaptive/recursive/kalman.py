"""The Kalman filter for weights that take a random walk (Ljung and Gunnarsson, Automatica 26(1), 1990)."""

from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array
from sysid_cli.identifiers.adaptive import GradientFilter, Real, Update, inlined, like
from sysid_cli.identifiers.adaptive.recursive._covariance import diagonal_matrix, downdate, multiply, on_diagonal


class Kalman(GradientFilter):
    """The best tracker of weights that take a random walk. Through a tanh it is the extended Kalman filter.

    With the output's slope g: k = gPx/(r + g²xᵀPx), w += k(d − f), P += qI − g·k·xᵀP.
    """

    process_variance: float = Field(default=1e-6, ge=0, description="q: the variance of each weight's step.")
    noise_variance: float = Field(default=1e-2, gt=0, description="r: that of the noise on the output.")
    initial_variance: float = Field(default=1.0, gt=0, description="That of each weight at the start.")

    def rule(self) -> tuple[Update, tuple[float, ...]]:
        return _update, (self.process_variance, self.noise_variance, float(self.saturates()))

    def initial_memory(self, taps: int) -> Array:
        return np.concatenate([np.zeros(taps), diagonal_matrix(taps, self.initial_variance)])

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        return 8 * len(columns) ** 2


@inlined
def _update(settings: Any, memory: Any, w: Any, x: Any, d: Real, y: Real, f: Real) -> None:
    process_variance, noise_variance, saturates = settings
    px, p = memory[: len(w)], memory[len(w) :]
    slope = 1.0 - f * f if saturates else like(f, 1.0)
    gain = slope / (noise_variance + slope * slope * multiply(p, x, px))
    downdate(p, px, gain * slope, 1.0)
    for i in range(len(w)):
        w[i] += px[i] * (gain * (d - f))
        p[on_diagonal(i)] += process_variance
