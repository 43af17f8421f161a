"""Products of regressors."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sysid_cli.core.basis import Formula, Terms
from sysid_cli.core.compilation import inlined
from sysid_cli.core.lags import Column
from sysid_cli.core.notation.equation import number
from sysid_cli.core.record import Array, Indices
from sysid_cli.estimation.scaling import by_signal
from sysid_cli.runtime.simd import Real


@dataclass(frozen=True)
class Monomials(Terms):
    indices: Indices  # a row for each term: the regressors that it multiplies, then -1s
    origin: Array  # taken from each regressor first

    @classmethod
    def of(cls, products: Iterable[tuple[int, ...]], degree: int, columns: tuple[Column, ...], x: Array) -> Self:
        indices = np.array([product + (-1,) * (degree - len(product)) for product in products], np.int64)
        if not len(x):
            return cls(indices, np.zeros(len(columns)))
        # A round origin reads well, and is exact in print.
        pairs = zip(*by_signal(columns, x, keep_origin=True), strict=True)
        return cls(indices, np.array([round(float(shift), -round(math.log10(scale))) for shift, scale in pairs]))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        products = state["factors"]
        indices = np.full((len(products), max(map(len, products), default=1)), -1, np.int64)
        for row, product in zip(indices, products, strict=True):
            row[: len(product)] = product
        origin = np.array(state["origin"], float)
        if not all(product and min(product) >= 0 and max(product) < len(origin) for product in products):
            raise ValueError("a term names a regressor that the model does not have")
        return cls(indices, origin)

    def state(self) -> dict[str, Any]:
        return {"factors": self.factors(), "origin": self.origin.tolist()}

    def __len__(self) -> int:
        return len(self.indices)

    def regressors(self) -> int:
        return len(self.origin)

    def take(self, indices: Indices) -> Self:
        return replace(self, indices=self.indices[indices])

    def formula(self) -> Formula:
        return Formula((self.indices, self.origin), _product, _add_gradient)

    def factors(self) -> list[list[int]]:
        return [[index for index in row if index >= 0] for row in self.indices.tolist()]

    def names(self, x: list[str], latex: bool = False) -> list[str]:
        shifted = self._shifted(x, latex)
        times, raised = (r"\,", "{}^{{{}}}") if latex else ("*", "{}^{}")
        powers = [[(shifted[i], len(list(same))) for i, same in itertools.groupby(row)] for row in self.factors()]
        return [times.join(raised.format(*pair) if pair[1] > 1 else pair[0] for pair in row) for row in powers]

    def code(self, x: list[str], prefix: str) -> tuple[list[tuple[str, str]], list[str]]:
        shifted = [f"({name} - ({at!r}))" if at else name for name, at in zip(x, self.origin.tolist(), strict=True)]
        return [], [" * ".join(shifted[i] for i in row) for row in self.factors()]

    def _shifted(self, x: list[str], latex: bool) -> list[str]:
        return [
            f"({name} {'-' if at > 0 else '+'} {number(abs(at), 15, latex)})" if at else name
            for name, at in zip(x, self.origin, strict=True)
        ]


@inlined
def _product(parameters: Any, row: Any, j: int) -> Real:
    indices, origin = parameters
    # Unsigned indices spare numba its test for negative ones.
    first = np.uint64(indices[j, 0])
    value = row[first] - origin[first]
    for place in range(1, indices.shape[1]):
        if indices[j, place] < 0:
            break
        i = np.uint64(indices[j, place])
        value *= row[i] - origin[i]
    return value


@inlined
def _add_gradient(parameters: Any, row: Array, j: int, weight: float, gradient: Array) -> None:
    indices, origin = parameters
    for place in range(indices.shape[1]):
        if indices[j, place] < 0:
            break
        others = weight
        for other in range(indices.shape[1]):
            if other != place and indices[j, other] >= 0:
                i = np.uint64(indices[j, other])
                others *= row[i] - origin[i]
        gradient[np.uint64(indices[j, place])] += others
