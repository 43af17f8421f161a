"""The simplest way to use RLS behind a tanh: undo the tanh on the target."""

from sysid_cli.core.compilation import inlined
from sysid_cli.identifiers.adaptive.recursive._rls import RecursiveLeastSquares, Weighing
from sysid_cli.runtime.simd import Real


class InverseRls(RecursiveLeastSquares):
    """RLS on atanh of the target, which amplifies the noise near saturation."""

    def weighing(self) -> Weighing:
        return _weigh


@inlined
def _weigh(d: Real, c: Real, z: Real, y: Real, f: Real, q: Real, forgetting: float) -> tuple[Real, Real]:
    """a = 1, e = atanh d − y"""
    return 1.0, z - y
