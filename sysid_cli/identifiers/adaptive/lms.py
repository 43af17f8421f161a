"""Least mean squares (Widrow and Hoff)."""

from typing import Any

from pydantic import Field

from sysid_cli.core.compilation import inlined
from sysid_cli.identifiers.adaptive._gradient import GradientFilter, descent
from sysid_cli.identifiers.adaptive._model import Update
from sysid_cli.runtime.simd import Real


class Lms(GradientFilter):
    """Stochastic gradient descent: w += step·(d − f)·g·x."""

    step: float = Field(default=0.01, gt=0, description="μ: stable below about 2/(taps × input power).")

    def rule(self) -> tuple[Update, tuple[float, ...]]:
        return _update, (self.step, float(self.saturates()))


@inlined
def _update(settings: Any, memory: Any, w: Any, x: Any, d: Real, y: Real, f: Real) -> None:
    step, saturates = settings
    move = step * descent(d, f, saturates)
    for i in range(len(w)):
        w[i] += move * x[i]
