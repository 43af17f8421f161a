"""Reduced-sensitivity RLS (Signal Processing 91(4), 2011, doi:10.1016/j.sigpro.2010.09.017).

The recursion is reconstructed from the paper's description.
"""

from typing import Literal

from pydantic import Field

from sysid_cli.core.compilation import inlined
from sysid_cli.identifiers.adaptive.recursive._rls import RecursiveLeastSquares, Weighing
from sysid_cli.runtime.simd import Real, magnitude, where


class RsRls(RecursiveLeastSquares):
    """RLS on atanh of the target, with less weight on samples where the tanh is flat."""

    weighting: Literal["secant", "target"] = Field(
        default="secant", description="The slope of tanh between prediction and target, or at the target."
    )

    def weighing(self) -> Weighing:
        return _by_secant if self.weighting == "secant" else _by_target


@inlined
def _by_secant(d: Real, c: Real, z: Real, y: Real, f: Real, q: Real, forgetting: float) -> tuple[Real, Real]:
    """a = ((c − f)/(z − y))², e = z − y"""
    error = z - y
    # Where the two points nearly meet, the secant is rounding noise and the tangent is its limit.
    slope = where(magnitude(error) > 1e-8, (c - f) / error, 1.0 - f * f)
    return slope * slope, slope * slope * error


@inlined
def _by_target(d: Real, c: Real, z: Real, y: Real, f: Real, q: Real, forgetting: float) -> tuple[Real, Real]:
    """a = (1 − c²)², e = z − y"""
    slope = 1.0 - c * c
    return slope * slope, slope * slope * (z - y)
