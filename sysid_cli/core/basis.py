"""Pools of candidate terms. A `Basis` holds settings, and builds the `Terms` that suit some data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sysid_cli.core.compilation import inlined, specialise, specialise_inlined
from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column
from sysid_cli.core.model import Gradient
from sysid_cli.core.options import Kind
from sysid_cli.core.record import Array, Indices
from sysid_cli.runtime.simd import LANES, WIDTH, Real, at_least, at_most, like, numbers, zeros

MAX_TERMS = 250_000
MAX_VALUES = 5_000_000_000  # terms times rows

Limits = tuple[float, float]

# These stand for a `Formula`'s helpers in the templates below.
term: Callable[[Any, Any, int], Real]
shared: Callable[[Any, Any], Real]
add_gradient: Callable[[Any, Array, int, float, Array], None]
add_shared_gradient: Callable[[Any, Array, float, Array], None]


@inlined
def _one(parameters: Any, row: Any) -> Real:
    return like(row[0], 1.0)


@inlined
def _no_gradient(parameters: Any, row: Array, weight: float, gradient: Array) -> None:
    pass


class Formula(NamedTuple):
    """Term j is term(parameters, row, j) · shared(parameters, row), for one row or for eight in lanes.

    `add_gradient(parameters, row, j, weight, gradient)` adds weight times the gradient of `term` to `gradient`, and
    `add_shared_gradient(parameters, row, weight, gradient)` does so for the logarithm of `shared`.
    """

    parameters: Any
    term: Callable[[Any, Any, int], Real]
    add_gradient: Callable[[Any, Array, int, float, Array], None]
    shared: Callable[[Any, Any], Real] = _one
    add_shared_gradient: Callable[[Any, Array, float, Array], None] = _no_gradient


class Terms(ABC):
    """Named functions of the regressors, in the user's units and simplest first. None is the constant."""

    # Terms that vary less than this share of the liveliest are never chosen.
    faint: ClassVar[float] = 0.0

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def regressors(self) -> int:
        """How many a row must have."""

    @abstractmethod
    def take(self, indices: Indices) -> Self:
        """These terms alone."""

    @abstractmethod
    def formula(self) -> Formula: ...

    @abstractmethod
    def names(self, x: list[str], latex: bool = False) -> list[str]:
        """Each term as text or as LaTeX, given the regressors in the same form."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that `Basis.restore` needs, as JSON data."""

    def legend(self, x: list[str], latex: bool = False) -> str:
        """The definition of any function that the names use."""
        return ""

    def code(self, x: list[str], prefix: str) -> tuple[list[tuple[str, str]], list[str]] | None:
        """Assignments as in `Model.code`, and then an expression for each term."""
        return None

    def factors(self) -> list[list[int]] | None:
        """If the terms are plain products of regressors: the regressors in each."""
        return None

    def values(self, x: Array) -> Array:
        """A row for each term and a column for each row of `x`, with spare columns up to a multiple of eight."""
        groups = -(-len(x) // WIDTH)
        padded = np.zeros((groups * WIDTH, x.shape[1]))
        padded[: len(x)] = x
        rows, values = zeros((groups, x.shape[1]), LANES), np.empty((len(self), groups), LANES)
        rows["lanes"] = padded.reshape(groups, WIDTH, x.shape[1]).transpose(0, 2, 1)
        formula = self.formula()
        fill = specialise(_fill, term=formula.term, shared=formula.shared)
        fill(formula.parameters, rows, np.empty(groups, LANES), values)
        return values.view(np.float64)

    def matrix(self, x: Array) -> Array:
        """A row for each row of `x`, and a column for each term and lastly for the constant."""
        matrix = np.ones((len(x), len(self) + 1))
        matrix[:, :-1] = self.values(x)[:, : len(x)].T
        return matrix

    def weighted(self, weights: Array, limits: Limits | None = None) -> tuple[Callable[[Any, Array], float], Any]:
        """`matrix` times the weights, held within any limits, as `Model.compiled` gives it."""
        formula = self.formula()
        predict = specialise_inlined(_weighted_sum, term=formula.term, shared=formula.shared)
        return predict, (formula.parameters, weights, *(limits or (-np.inf, np.inf)))

    def gradient(self) -> Gradient:
        """Of `weighted`, as `Model.gradient` gives it."""
        _, *helpers = self.formula()
        return specialise_inlined(_gradient, **dict(zip(Formula._fields[1:], helpers, strict=True)))


class Basis(Kind):
    """A pool of candidate terms."""

    package = "sysid_cli.bases"
    # What to do about a pool that is too large.
    remedy: ClassVar[str] = "Use fewer lags."
    # Whether `build` must see rows, to place its terms among them.
    needs_rows: ClassVar[bool] = True

    @abstractmethod
    def count(self, regressors: int, rows: int) -> int:
        """How many terms `build` would give."""

    @abstractmethod
    def build(self, columns: tuple[Column, ...], x: Array) -> Terms:
        """The whole pool for these training rows."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> Terms:
        """The terms whose `state()` is given."""

    def load(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Terms:
        """`restore`, with a check: compiled code would read past the end of a row that is too short."""
        terms = self.restore(state)
        if terms.regressors() != len(columns):
            raise ValueError(f"the terms are of {terms.regressors()} regressors, not of {len(columns)}")
        return terms

    def check(self, regressors: int, rows: int, most: int = MAX_TERMS, streamed: bool = False) -> None:
        """Refuses, without building it, a pool of more than `most` terms or, unless `streamed`, of too many values."""
        count = self.count(regressors, rows)
        if count <= most and (streamed or count * rows <= MAX_VALUES):
            return
        size = f"{count:,} terms, or {8e-9 * count * rows:,.1f} GB" if count < 10**18 else "over 10^18 terms"
        limit = f"{most:,} terms" if count > most else f"{8e-9 * MAX_VALUES:.0f} GB"
        raise InputError(
            f"the {self.kind()} pool of {regressors} regressors is too large: {size} on {rows:,} rows. "
            f"The limit is {limit}. {self.remedy}"
        )


def _fill(parameters: Any, stored_rows: Any, stored_factors: Any, stored_values: Any) -> None:
    rows, factors, values = numbers(stored_rows), numbers(stored_factors), numbers(stored_values)
    for k in range(len(rows)):
        factors[k] = shared(parameters, rows[k])  # noqa: F821
    # A few rows at a time, so that they stay in the cache while every term reads them.
    for start in range(0, len(rows), 64):
        for j in range(len(values)):
            for k in range(start, min(start + 64, len(rows))):
                values[j, k] = factors[k] * term(parameters, rows[k], j)  # noqa: F821


def _weighted_sum(parameters: Any, row: Array) -> float:
    terms, weights, low, high = parameters
    total, last = 0.0, len(weights) - 1
    for j in range(last):
        total += weights[j] * term(terms, row, j)  # noqa: F821
    return at_most(at_least(weights[last] + total * shared(terms, row), low), high)  # noqa: F821


def _gradient(parameters: Any, row: Array, by_weight: Array, by_row: Array) -> None:
    terms, weights, low, high = parameters
    total, last, factor = 0.0, len(weights) - 1, shared(terms, row)  # noqa: F821
    for j in range(last):
        by_weight[j] = factor * term(terms, row, j)  # noqa: F821
        total += weights[j] * by_weight[j]
    by_weight[last] = 1.0
    for i in range(len(by_row)):
        by_row[i] = 0.0
    if not low <= weights[last] + total <= high:
        for j in range(len(by_weight)):
            by_weight[j] = 0.0
        return
    for j in range(last):
        add_gradient(terms, row, j, weights[j] * factor, by_row)  # noqa: F821
    add_shared_gradient(terms, row, total, by_row)  # noqa: F821
