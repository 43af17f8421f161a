"""Non-linear RLS, the main rival in the RS-RLS paper. The recursion is reconstructed."""

from sysid_cli.core.compilation import inlined
from sysid_cli.identifiers.adaptive.recursive._rls import RecursiveLeastSquares, Weighing
from sysid_cli.runtime.simd import Real


class NlRls(RecursiveLeastSquares):
    """RLS with the tanh linearised at the current prediction."""

    def weighing(self) -> Weighing:
        return _weigh


@inlined
def _weigh(d: Real, c: Real, z: Real, y: Real, f: Real, q: Real, forgetting: float) -> tuple[Real, Real]:
    """a = g², e = (d − f)/g, with the slope g = 1 − f²"""
    slope = 1.0 - f * f
    return slope * slope, slope * (d - f)
