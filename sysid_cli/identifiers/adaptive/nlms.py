"""Normalised least mean squares (Nagumo and Noda)."""

from typing import Any

from pydantic import Field

from sysid_cli.identifiers.adaptive import GradientFilter, Real, Update, descent, dot, inlined


class Nlms(GradientFilter):
    """LMS with the step divided by the input's energy: w += step·(d − f)·g·x/(ε + xᵀx)."""

    step: float = Field(default=0.5, gt=0, description="μ: a linear filter is stable below 2.")
    regularization: float = Field(default=0.01, gt=0, description="ε: bounds the step for a weak input.")

    def rule(self) -> tuple[Update, tuple[float, ...]]:
        return _update, (self.step, self.regularization, float(self.saturates()))


@inlined
def _update(settings: Any, memory: Any, w: Any, x: Any, d: Real, y: Real, f: Real) -> None:
    step, regularization, saturates = settings
    move = step * descent(d, f, saturates) / (regularization + dot(x, x))
    for i in range(len(w)):
        w[i] += move * x[i]
