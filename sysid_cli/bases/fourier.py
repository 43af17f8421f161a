"""The trigonometric pool of a functional link network (Pao)."""

import itertools
import math
from typing import Any

from pydantic import Field

from sysid_cli.bases._series import Series
from sysid_cli.core.basis import Basis, Terms
from sysid_cli.core.compilation import inlined
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array
from sysid_cli.runtime.simd import Real, cos, like, sin


class Fourier(Basis):
    """Each regressor as z, scaled to ±1 over its training range, and its harmonics sin(nπz) and cos(nπz)."""

    harmonics: int = Field(default=2, ge=1, le=100, description="The highest n.")
    degree: int = Field(default=1, ge=1, le=6, description="The most factors in a term, each of another regressor.")

    remedy = "Lower `degree` or `harmonics`, or use fewer lags."

    def count(self, regressors: int, rows: int) -> int:
        return sum(math.comb(regressors, n) * (2 * self.harmonics + 1) ** n for n in range(1, self.degree + 1))

    def build(self, columns: tuple[Column, ...], x: Array) -> Terms:
        products = [
            tuple(zip(regressors, orders, strict=True))
            for factors in range(1, min(self.degree, len(columns)) + 1)
            for orders in itertools.product(range(1, 2 * self.harmonics + 2), repeat=factors)
            for regressors in itertools.combinations(range(len(columns)), factors)
        ]
        return _Harmonics.of(products, x)

    def restore(self, state: dict[str, Any]) -> Terms:
        return _Harmonics.from_state(state)


@inlined
def _harmonic(order: int, z: Real) -> tuple[Real, Real]:
    """Order 1 is z, 2n is sin(nπz), and 2n + 1 is cos(nπz)."""
    if order == 1:
        return z, like(z, 1.0)
    rate = math.pi * (order // 2)
    if order % 2:
        return cos(rate * z), -rate * sin(rate * z)
    return sin(rate * z), rate * cos(rate * z)


class _Harmonics(Series):
    compiled = _harmonic

    def name(self, order: int, z: str, latex: bool) -> str:
        if order == 1:
            return z
        wave, n = "cos" if order % 2 else "sin", order // 2
        return rf"\{wave}({n if n > 1 else ''}\pi\,{z})" if latex else f"{wave}({f'{n}*' * (n > 1)}pi*{z})"

    def expression(self, order: int, z: str) -> str:
        return z if order == 1 else f"{'cos' if order % 2 else 'sin'}({math.pi * (order // 2)!r} * {z})"
