"""The pool of a generalised Hammerstein model: linear dynamics behind curved inputs, such as a load behind weather."""

from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.bases._monomials import Monomials
from sysid_cli.core.basis import Basis, Terms
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array

Product = tuple[int, ...]


class Hammerstein(Basis):
    """The past outputs, and a polynomial in each lag of each input.

    With a calendar, it is the `periodic` pool, and the polynomials follow the hour. An input with two levels, such as
    a mark for holidays, gets no powers and follows every cycle.
    """

    degree: int = Field(default=3, ge=1, le=5, description="Of the inputs' polynomials.")
    harmonics: int = Field(default=2, ge=0, le=48, description="Of the hour, that the polynomials follow.")
    terms: int = Field(default=2000, ge=1, description="The most terms. The products with high harmonics go first.")

    remedy = "Lower `terms`."

    def count(self, regressors: int, rows: int) -> int:
        return min(self.terms, self.degree * (regressors + regressors**2 // 2))

    def build(self, columns: tuple[Column, ...], x: Array) -> Terms:
        cycles = [column.signal.partition("_")[0] if column.role == "calendar" else None for column in columns]
        curved = [j for j, column in enumerate(columns) if column.role == "input" and len(np.unique(x[:, j])) > 2]
        curves: list[Product] = [(j,) * power for power in range(1, self.degree + 1) for j in curved]
        plain = [j for j in range(len(columns)) if j not in curved]
        products: list[Product] = [(i, j) for j in plain for i in plain if i < j and cycles[i] != cycles[j]]
        harmonics = [_harmonic(column) for column in columns]
        hours = [j for j in plain if cycles[j] == "hour" and harmonics[j] <= self.harmonics]
        products += [(*curve, j) for j in hours for curve in curves]
        products.sort(key=lambda product: max(harmonics[j] for j in product))
        return Monomials.of([*((j,) for j in plain), *curves, *products][: self.terms], self.degree + 1, columns, x)

    def restore(self, state: dict[str, Any]) -> Terms:
        return Monomials.from_state(state)


def _harmonic(column: Column) -> int:
    """0 for an indicator, and for all that is no calendar regressor."""
    wave = column.signal.partition("_")[2] if column.role == "calendar" else ""
    return int(wave[3:]) if wave.startswith(("sin", "cos")) else 0
