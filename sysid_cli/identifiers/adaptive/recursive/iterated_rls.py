"""Our own method: RLS that linearises the tanh where the sample and the past together put the output."""

from sysid_cli.core.compilation import inlined
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.record import Array
from sysid_cli.identifiers.adaptive.recursive._rls import RecursiveLeastSquares, Weighing
from sysid_cli.runtime.elementary import tanh
from sysid_cli.runtime.simd import Real, where

STEPS = 4


class IteratedRls(RecursiveLeastSquares):
    """RLS with the tanh linearised at the most probable output, found by Gauss-Newton steps."""

    def weighing(self) -> Weighing:
        return _weigh

    def misadjustment(self, plant: Plant, taps: int, seen: Array) -> Array | None:
        if plant.kind() != "sigmoid_fir" or plant.plain()["drift"] is not None:
            return None
        if self.forgetting == 1:
            return taps / seen
        left = self.forgetting**seen
        return taps * (1 - self.forgetting) * (1 + left) / ((1 + self.forgetting) * (1 - left))


@inlined
def _weigh(d: Real, c: Real, z: Real, y: Real, f: Real, q: Real, forgetting: float) -> tuple[Real, Real]:
    """a = g², e = (d − tanh m)/g + m − y, with g the slope at the m that minimises (d − tanh m)² + λ(m − y)²/q"""
    # Both costs are multiplied by q, which is 0 for a zero input.
    from_target = q * (d - c) * (d - c) + forgetting * (z - y) * (z - y) < q * (d - f) * (d - f)
    m, output = where(from_target, z, y), where(from_target, c, f)
    for _ in range(STEPS):
        slope = 1.0 - output * output
        m = y + q * slope * (d - output + slope * (m - y)) / (forgetting + q * slope * slope)
        output = tanh(m)
    slope = 1.0 - output * output
    return slope * slope, slope * (d - output + slope * (m - y))
