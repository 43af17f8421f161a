"""What the gradient filters share."""

from typing import Literal

from pydantic import Field

from sysid_cli.core.compilation import inlined
from sysid_cli.identifiers.adaptive._filter import AdaptiveFilter
from sysid_cli.runtime.simd import Real


class GradientFilter(AdaptiveFilter):
    output: Literal["linear", "tanh"] = Field(
        default="linear", description="The model is w·x, or tanh(w·x) with the gradient taken through the tanh."
    )

    def saturates(self) -> bool:
        return self.output == "tanh"


@inlined
def descent(d: Real, f: Real, saturates: float) -> Real:
    """(d − f)·g, where the slope g of the output is 1 − f² through the tanh, and otherwise 1."""
    return (d - f) * (1.0 - f * f) if saturates else d - f
