"""Products of one-dimensional functions of regressors that are scaled to ±1."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from sysid_cli.core.basis import Formula, Terms
from sysid_cli.core.compilation import specialise_inlined
from sysid_cli.core.notation.equation import number
from sysid_cli.core.record import Array, Indices
from sysid_cli.runtime.simd import Real

Product = tuple[tuple[int, int], ...]  # for each factor: its regressor, and the order of its function, from 1
SeriesFunction = Callable[[int, Real], tuple[Real, Real]]  # from an order and a point to the value and the derivative

function: SeriesFunction


@dataclass(frozen=True)
class Series(Terms):
    products: Indices  # terms × factors × (regressor, order); order 0 fills the places that a term does not use
    centres: Array
    radii: Array  # half the range of each regressor

    compiled: ClassVar[SeriesFunction]

    @abstractmethod
    def name(self, order: int, z: str, latex: bool) -> str:
        """One function of z, as text or as LaTeX."""

    @abstractmethod
    def expression(self, order: int, z: str) -> str:
        """The same as code, in which z is a name."""

    @classmethod
    def of(cls, products: Iterable[Product], x: Array) -> Self:
        low, high = x.min(axis=0), x.max(axis=0)
        radii = np.where(high > low, (high - low) / 2, 1.0)
        # Round numbers read well, and are exact in print.
        places = 2 - np.floor(np.log10(radii)).astype(int)
        centres, rounded = (
            [*map(round, each.tolist(), places.tolist(), strict=True)] for each in ((low + high) / 2, radii)
        )
        return cls.from_state({"products": list(products), "centres": centres, "radii": rounded})

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        listed, centres, radii = state["products"], np.array(state["centres"], float), np.array(state["radii"], float)
        products = np.zeros((len(listed), max(map(len, listed), default=1), 2), np.int64)
        for row, product in zip(products, listed, strict=True):
            row[: len(product)] = product
        if (products < 0).any() or (products[..., 0] >= len(centres)).any() or radii.shape != centres.shape:
            raise ValueError("a term names a regressor that the model does not have")
        return cls(products, centres, radii)

    def state(self) -> dict[str, Any]:
        return {"products": self._listed(), "centres": self.centres.tolist(), "radii": self.radii.tolist()}

    def __len__(self) -> int:
        return len(self.products)

    def regressors(self) -> int:
        return len(self.centres)

    def take(self, indices: Indices) -> Self:
        return replace(self, products=self.products[indices])

    def formula(self) -> Formula:
        helpers = (specialise_inlined(each, function=type(self).compiled) for each in (_product, _add_gradient))
        return Formula((self.products, self.centres, 1 / self.radii), *helpers)

    def names(self, x: list[str], latex: bool = False) -> list[str]:
        scaled = []
        for name, centre, radius in zip(x, self.centres, self.radii, strict=True):
            shifted = f"({name} {'-' if centre > 0 else '+'} {number(abs(centre), 15, latex)})" if centre else name
            over = number(radius, 15, latex)
            scaled.append(shifted if radius == 1 else f"{shifted}/({over})" if " " in over else f"{shifted}/{over}")
        times = r"\," if latex else "*"
        return [times.join(self.name(order, scaled[i], latex) for i, order in row) for row in self._listed()]

    def code(self, x: list[str], prefix: str) -> tuple[list[tuple[str, str]], list[str]]:
        centres, radii, listed = self.centres.tolist(), self.radii.tolist(), self._listed()
        used = sorted({i for row in listed for i, _ in row})
        scaled = [(f"{prefix}z{i}", f"({x[i]} - ({centres[i]!r})) / {radii[i]!r}") for i in used]
        return scaled, [" * ".join(self.expression(order, f"{prefix}z{i}") for i, order in row) for row in listed]

    def _listed(self) -> list[list[list[int]]]:
        return [[factor for factor in row if factor[1]] for row in self.products.tolist()]


def _product(parameters: Any, row: Any, j: int) -> Real:
    products, centres, scales = parameters
    i = products[j, 0, 0]
    value = function(products[j, 0, 1], (row[i] - centres[i]) * scales[i])[0]  # noqa: F821
    for place in range(1, products.shape[1]):
        i, order = products[j, place, 0], products[j, place, 1]
        if order:
            value *= function(order, (row[i] - centres[i]) * scales[i])[0]  # noqa: F821
    return value


def _add_gradient(parameters: Any, row: Array, j: int, weight: float, gradient: Array) -> None:
    products, centres, scales = parameters
    for place in range(products.shape[1]):
        if not products[j, place, 1]:
            break
        total = weight
        for other in range(products.shape[1]):
            i, order = products[j, other, 0], products[j, other, 1]
            if order:
                value, derivative = function(order, (row[i] - centres[i]) * scales[i])  # noqa: F821
                total *= derivative * scales[i] if other == place else value
        gradient[products[j, place, 0]] += total
