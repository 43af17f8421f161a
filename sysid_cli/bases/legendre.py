"""The pool of a Legendre filter (Carini, Cecchi, Romoli and Sicuranza, Signal Processing 109, 2015)."""

import itertools
import math
from collections import Counter
from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.bases._series import Series
from sysid_cli.core.basis import Basis, Terms
from sysid_cli.core.compilation import inlined
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array
from sysid_cli.runtime.simd import Real, like


class Legendre(Basis):
    """Products of Legendre polynomials of the regressors, each scaled to ±1 over its training range.

    They span what `polynomial` does, but are orthogonal for uniform white inputs, so a filter converges sooner.
    """

    degree: int = Field(default=3, ge=1, le=12, description="The highest total degree of a term.")
    cross_terms: bool = Field(default=True, description="With false, only polynomials of single regressors.")

    remedy = "Lower `degree`, set `cross_terms: false`, or use fewer lags."

    def count(self, regressors: int, rows: int) -> int:
        return math.comb(regressors + self.degree, self.degree) - 1 if self.cross_terms else regressors * self.degree

    def build(self, columns: tuple[Column, ...], x: Array) -> Terms:
        each, degrees = range(len(columns)), range(1, self.degree + 1)
        if not self.cross_terms:
            return _Polynomials.of([((i, degree),) for degree in degrees for i in each], x)
        monomials = (term for degree in degrees for term in itertools.combinations_with_replacement(each, degree))
        return _Polynomials.of([tuple(Counter(term).items()) for term in monomials], x)

    def restore(self, state: dict[str, Any]) -> Terms:
        return _Polynomials.from_state(state)


@inlined
def _polynomial(order: int, z: Real) -> tuple[Real, Real]:
    """By Bonnet's recursion."""
    before, value, derivative = like(z, 1.0), z, like(z, 1.0)
    for n in range(1, order):
        derivative = z * derivative + (n + 1) * value
        before, value = value, ((2 * n + 1) * z * value - n * before) * (1 / (n + 1))
    return value, derivative


class _Polynomials(Series):
    compiled = _polynomial

    def name(self, order: int, z: str, latex: bool) -> str:
        return f"P_{{{order}}}({z})" if latex else f"P{order}({z})"

    def legend(self, x: list[str], latex: bool = False) -> str:
        return (
            r"P_n \text{ is the Legendre polynomial of degree } n"
            if latex
            else "Pn is the Legendre polynomial of degree n"
        )

    def expression(self, order: int, z: str) -> str:
        """By Horner's rule. Every other coefficient is 0."""
        highest, *lower = np.polynomial.legendre.leg2poly([0] * order + [1])[::-2].tolist()
        text = repr(highest)
        for coefficient in lower:
            text = f"({text} * {z} * {z} + ({coefficient!r}))"
        return f"{text} * {z}" if order % 2 else text
