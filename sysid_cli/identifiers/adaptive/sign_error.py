"""Sign-error LMS (Gersho)."""

from typing import Any

from pydantic import Field

from sysid_cli.identifiers.adaptive import GradientFilter, Real, Update, inlined, sign


class SignError(GradientFilter):
    """Descent on the absolute error, which an outlier moves no more than any sample: w += step·sign(d − f)·g·x."""

    step: float = Field(default=0.005, gt=0, description="μ: it goes with the size of the weights over the input's.")

    def rule(self) -> tuple[Update, tuple[float, ...]]:
        return _update, (self.step, float(self.saturates()))


@inlined
def _update(settings: Any, memory: Any, w: Any, x: Any, d: Real, y: Real, f: Real) -> None:
    step, saturates = settings
    move = step * sign(d - f)
    if saturates:
        move *= 1.0 - f * f
    for i in range(len(w)):
        w[i] += move * x[i]
