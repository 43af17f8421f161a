"""A model that is a constant and a weighted sum of terms."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sysid_cli.core.basis import Basis, Limits, Terms
from sysid_cli.core.interfaces import Model
from sysid_cli.core.lags import Column, Regression, checked_rows
from sysid_cli.core.model import Gradient, predict_rows
from sysid_cli.core.notation.equation import CONSTANT, Equation, Term, latex_name
from sysid_cli.core.notation.expressions import limits_code
from sysid_cli.core.record import Array
from sysid_cli.identifiers.sparse._factor import FREE, Factor
from sysid_cli.identifiers.sparse._pool import Moments, blocks_of
from sysid_cli.identifiers.sparse._selection import PathStep

FORMAT = 1


@dataclass(frozen=True)
class SparseModel(Model):
    """In each array the constant has the last place."""

    columns: tuple[Column, ...]
    output: str
    terms: Terms
    weights: Array
    standard_errors: Array
    contributions: Array
    precisions: Array  # how far each weight may be rounded
    constant: bool  # without one, its weight is 0
    limits: Limits | None  # between which it holds its predictions
    path: Path | None = field(default=None, repr=False)  # a restored model has none
    remark: str = ""
    # For training, whose steps are damped alike in all: how the weights move with those of standardised terms.
    directions: Array = field(default_factory=lambda: np.zeros((0, 0)), repr=False)

    @classmethod
    def from_state(cls, columns: tuple[Column, ...], basis: Basis, state: dict[str, Any]) -> Self:
        terms = basis.load(columns, state["terms"])
        arrays = [np.array(state[name], float) for name in _ARRAYS]
        if any(array.shape != (len(terms) + 1,) for array in arrays):
            raise ValueError("the weights do not match the terms")
        weights, errors, contributions, precisions = arrays
        limits = state["limits"] and (float(state["limits"][0]), float(state["limits"][1]))
        return cls(
            columns, state["output"], terms, weights, errors, contributions, precisions, state["constant"], limits
        )

    def state(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        form = {"output": self.output, "constant": self.constant, "limits": self.limits and list(self.limits)}
        return {"format": FORMAT, **form, "terms": self.terms.state(), **arrays}

    def predict(self, x: Array) -> Array:
        return predict_rows(self.compiled(), checked_rows(x, len(self.columns)))

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any]:
        return self.terms.weighted(self.weights, self.limits)

    def gradient(self) -> Gradient:
        return self.terms.gradient()

    @property
    def theta(self) -> Array:
        return self.weights

    def with_theta(self, theta: Array) -> Self:
        return replace(self, weights=theta)

    def term_values(self, x: Array) -> Array:
        """A column for each weight."""
        return self.terms.matrix(x)

    def code(self, x: list[str], prefix: str) -> list[tuple[str, str]] | None:
        if (code := self.terms.code(x, prefix)) is None:
            return None
        *weights, constant = self.weights.tolist()
        lines = [*code[0], (f"{prefix}sum0", repr(constant))]
        for index, (weight, term) in enumerate(zip(weights, code[1], strict=True)):
            lines.append((f"{prefix}sum{index + 1}", f"{prefix}sum{index} + ({weight!r}) * ({term})"))
        return lines + limits_code(lines[-1][0], self.limits, prefix)

    def equation(self) -> Equation:
        text, latex = [column.name for column in self.columns], [latex_name(column) for column in self.columns]
        names = zip([*self.terms.names(text), CONSTANT], [*self.terms.names(latex, True), CONSTANT], strict=True)
        products = self.terms.factors() or []
        factors = [tuple(sorted(self.columns[i][:2] for i in product)) for product in products]
        terms: list[Term] = []
        for (name, latex_form), *numbers in zip(names, *(getattr(self, a).tolist() for a in _ARRAYS), strict=True):
            weight, error, contribution, precision = numbers
            digits = math.ceil(math.log10(max(abs(weight) / precision, 100.0))) + 1
            product = factors[len(terms)] if len(terms) < len(factors) else None
            is_noise = bool(product) and any(self.columns[i].role == "error" for i in products[len(terms)])
            terms.append(Term(name, latex_form, weight, error, contribution, min(digits, 17), product, is_noise))
        legends = self.terms.legend(text), self.terms.legend(latex, True)
        return Equation(self.output, terms if self.constant else terms[:-1], *legends, self.limits)

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": float(len(self.terms))}


_ARRAYS = ("weights", "standard_errors", "contributions", "precisions")


@dataclass(frozen=True)
class Path:
    """The model of every size that one selection passed. It holds only the terms that some of them use."""

    columns: tuple[Column, ...]
    output: str
    terms: Terms
    moments: Moments
    steps: dict[int, PathStep]
    limits: Limits | None
    ridge: float = 0.0

    @property
    def sizes(self) -> list[int]:
        return list(self.steps)

    def model(self, size: int, remark: str = "") -> SparseModel:
        step, (rows, means, norms, gram, constant) = self.steps[size], self.moments
        which = np.append(step.terms, -1)
        gram = gram[np.ix_(which, which)] + self.ridge * np.diag(which >= 0)
        order, contributions = _by_contribution(gram)
        chosen = step.terms[order]

        noise = norms[-1] * math.sqrt(max(step.sse, step.rounding()) / max(rows - size - constant, 1))
        # The centred weights have the covariance noise² · G⁻¹, or with a ridge noise² · G⁻¹(G − ridge)G⁻¹.
        inverse = np.linalg.inv(gram[np.ix_(order, order)])
        covariance = inverse - self.ridge * inverse @ inverse if self.ridge else inverse
        offsets = means[chosen] / norms[chosen]
        variances = np.append(
            np.diag(covariance) / norms[chosen] ** 2, constant / rows + offsets @ covariance @ offsets
        )
        magnitudes = np.append(np.hypot(means[chosen], norms[chosen] / math.sqrt(rows)), 1.0)

        weights = self._weights(step)[np.append(chosen, -1)]
        if abs(weights[-1]) < 1e-13 * np.abs(weights) @ magnitudes:
            weights[-1] = 0.0  # nothing but rounding
        errors = noise * np.sqrt(np.abs(variances))
        precisions = max(1e-3 * noise, 1e-7 * norms[-1] / math.sqrt(rows)) / magnitudes
        terms, shares = self.terms.take(chosen), np.append(contributions, 0.0)
        directions = np.diag(np.append(norms[-1] / norms[chosen], norms[-1] / math.sqrt(rows)))
        directions[-1, :-1] = -offsets * norms[-1]
        numbers = (weights, errors, shares, precisions)
        fit = (self, remark, directions[:, : len(chosen) + constant])
        return SparseModel(self.columns, self.output, terms, *numbers, constant, self.limits, *fit)

    def errors(self, rows: Regression) -> Array:
        """The one-step MSE of each size on these rows."""
        weights, total = np.array([self._weights(step) for step in self.steps.values()]), np.zeros(len(self.steps))
        for part, values in blocks_of(self.terms, rows.x):
            y = rows.y[part]
            predictions = weights[:, :-1] @ values[:, : len(y)] + weights[:, -1:]
            total += np.square((predictions.clip(*self.limits) if self.limits else predictions) - y).sum(axis=1)
        return total / len(rows)

    def training_errors(self) -> Array:
        return np.array([step.sse for step in self.steps.values()]) * self.moments.norms[-1] ** 2 / self.moments.rows

    def _weights(self, step: PathStep) -> Array:
        """In the user's units, for all the path's terms and the constant."""
        means, norms = self.moments.means, self.moments.norms
        weights = np.zeros(len(means))
        weights[step.terms] = step.weights * norms[-1] / norms[step.terms]
        weights[-1] = means[-1] - weights @ means
        return weights


def _by_contribution(gram: Array) -> tuple[list[int], list[float]]:
    """The terms in the order of forward selection among themselves, and their error reduction ratios."""
    size = len(gram) - 1
    factor, shares = Factor(gram[-1], np.diag(gram) > 0, size + 1), {}
    factor.stats[FREE] = np.diag(gram)
    while (term := factor.most_significant(0.0)) >= 0:
        if factor.add(term, gram[term]):
            shares[term] = factor.z.item(factor.size - 1, -1) ** 2
    shares |= {term: 0.0 for term in range(size) if term not in shares}
    return list(shares), list(shares.values())
