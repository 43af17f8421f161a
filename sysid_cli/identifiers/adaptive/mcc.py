"""The maximum correntropy criterion (Singh and Príncipe, IJCNN 2009). The rule for its default width is our own."""

from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.core.record import Array
from sysid_cli.identifiers.adaptive import GradientFilter, Real, Update, at_most, descent, dot, exp, inlined

# The least of four errors in a row is seldom an impulse. For Gaussian errors its mean is 0.262 standard deviations.
RECENT, MEAN_OF_LEAST = 4, 0.262
RATE, DEVIATIONS = 0.03, 3.0  # of the running mean of that, and in the width


class Mcc(GradientFilter):
    """NLMS that ignores outliers: with e = d − f, each step is multiplied by exp(−e²/2σ²)."""

    step: float = Field(default=0.5, gt=0, description="μ, as for NLMS, or as for LMS if it is not normalized.")
    width: float | None = Field(
        default=None, gt=0, description="σ. By default it follows three robust standard deviations of the error."
    )
    normalized: bool = Field(default=True, description="Divide the step by ε + xᵀx. The original filter does not.")
    regularization: float = Field(default=0.01, gt=0, description="ε: bounds the step for a weak input.")

    def rule(self) -> tuple[Update, tuple[float, ...]]:
        switches = float(self.normalized), float(self.saturates())
        return _update, (self.step, self.width or 0.0, self.regularization, *switches)

    def initial_memory(self, taps: int) -> Array:
        return np.zeros(RECENT)


@inlined
def _update(settings: Any, memory: Any, w: Any, x: Any, d: Real, y: Real, f: Real) -> None:
    step, width, regularization, normalized, saturates = settings
    error = abs(d - f)
    ratio = error / width if width else error / (DEVIATIONS * _deviation(memory, error) + 1e-150)
    move = step * exp(-0.5 * ratio * ratio) * descent(d, f, saturates)
    if normalized:
        move /= regularization + dot(x, x)
    for i in range(len(w)):
        w[i] += move * x[i]


@inlined
def _deviation(memory: Any, error: Real) -> Real:
    """A standard deviation that impulses leave alone, but that rises at once when the plant changes."""
    level, earlier, least = memory[0], memory[1:], error
    for i in range(len(earlier)):
        least = at_most(least, earlier[i])
        earlier[i] = earlier[i + 1] if i + 1 < len(earlier) else error
    memory[0] = level + RATE * (least / MEAN_OF_LEAST - level)
    return memory[0]
