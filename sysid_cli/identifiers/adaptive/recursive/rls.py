"""Recursive least squares (Haykin, Adaptive Filter Theory)."""

from sysid_cli.core.compilation import inlined
from sysid_cli.identifiers.adaptive.recursive._rls import RecursiveLeastSquares, Weighing
from sysid_cli.runtime.simd import Real


class Rls(RecursiveLeastSquares):
    """Linear recursive least squares with forgetting."""

    def weighing(self) -> Weighing:
        return _weigh

    def saturates(self) -> bool:
        return False


@inlined
def _weigh(d: Real, c: Real, z: Real, y: Real, f: Real, q: Real, forgetting: float) -> tuple[Real, Real]:
    """a = 1, e = d − y"""
    return 1.0, d - y
