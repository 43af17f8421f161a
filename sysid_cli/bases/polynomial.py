"""The pool of a polynomial NARX model (Billings and Chen)."""

import itertools
import math
from typing import Any

from pydantic import Field

from sysid_cli.bases._monomials import Monomials
from sysid_cli.core.basis import Basis, Terms
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array


class Polynomial(Basis):
    """Every product of regressors up to a degree."""

    degree: int = Field(default=2, ge=1, le=12, description="The most factors in a term.")
    cross_terms: bool = Field(default=True, description="With false, only powers of single regressors.")

    remedy = "Lower `degree`, set `cross_terms: false`, or use fewer lags."
    needs_rows = False

    def count(self, regressors: int, rows: int) -> int:
        return math.comb(regressors + self.degree, self.degree) - 1 if self.cross_terms else regressors * self.degree

    def build(self, columns: tuple[Column, ...], x: Array) -> Terms:
        each, degrees = range(len(columns)), range(1, self.degree + 1)
        if self.cross_terms:
            products = [term for degree in degrees for term in itertools.combinations_with_replacement(each, degree)]
        else:
            products = [(i,) * degree for degree in degrees for i in each]
        return Monomials.of(products, self.degree, columns, x)

    def restore(self, state: dict[str, Any]) -> Terms:
        return Monomials.from_state(state)
