"""The factorisation that every selector updates as terms come and go.

The chosen terms have the Gram matrix G = RᵀR and the signs s. Row i of `z` holds every candidate's, and lastly
the output's, coordinate along the i-th orthonormal direction, so that its chosen columns are R. At the level C
the weights are G⁻¹(b − Cs), which leaves each chosen term the correlation ±C with the residual.
"""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sysid_cli.core.compilation import inlined, kernel
from sysid_cli.core.record import Array, Indices

# Rows of `stats`, which has a column for each candidate.
FREE = 0  # d: the share of its energy outside the span of the chosen terms
RESIDUAL = 1  # r: its correlation with their least-squares residual
ANGLE = 2  # a: gᵀG⁻¹s, so that its correlation with the residual at level C is r + Ca
OPEN = 3  # 1 if it may be chosen
SCORE = 4  # from the last search

# A term with less free energy than this adds nothing.
DEPENDENT = 1e-10
# Nor may it add more than the reciprocal of this to the trace of G⁻¹, or rounding would decide the weights. With
# a single limit, one pair of near twins at that limit would shut out every later term.
UNSTABLE = 1e-13


class Factor:
    def __init__(self, with_output: Array, usable: NDArray[np.bool_], capacity: int) -> None:
        self.z = np.empty((capacity, len(with_output)))
        self.stats = np.zeros((5, len(with_output)))
        self.stats[FREE], self.stats[RESIDUAL], self.stats[OPEN, :-1] = usable, with_output, usable[:-1]
        self.terms = np.zeros(capacity, np.int64)
        self.q = np.zeros(capacity)  # R⁻ᵀs
        self.size = 0

    def become(self, other: Factor) -> Self:
        self.size = size = other.size
        self.z[:size], self.stats[:], self.terms[:], self.q[:] = other.z[:size], other.stats, other.terms, other.q
        return self

    def most_significant(self, level: float) -> int:
        """The candidate that lowers the SSE at this level most, or -1."""
        return _most_significant(self.stats, level)

    def most_correlated(self) -> int:
        """The candidate that correlates most with the least-squares residual, or -1."""
        stats = self.stats
        stats[SCORE] = np.where(stats[OPEN] * stats[FREE] > DEPENDENT, np.abs(stats[RESIDUAL]), -1.0)
        term = int(stats[SCORE].argmax())
        return term if stats[SCORE, term] >= 0 else -1

    def next_tie(self, below: float) -> tuple[int, float]:
        """The candidate whose correlation is first to match the level as it falls from `below`, or -1; and where."""
        return _next_tie(self.stats, below)

    def add(self, term: int, correlations: Array) -> bool:
        """False, and the term is closed, if the chosen terms all but span it."""
        added = _add(self.z, self.stats, self.terms, self.q, self.size, term, correlations)
        self.size += added
        return added

    def remove(self, place: int) -> None:
        _remove(self.z, self.stats, self.terms, self.q, self.size, place)
        self.size -= 1

    def weights(self, level: float) -> Array:
        weights = np.empty(self.size)
        _weights(self.z, self.terms, self.q, level, weights)
        return weights

    def sse(self, level: float) -> float:
        """As a share of the output's."""
        q = self.q[: self.size]
        return max(self.stats.item(FREE, -1), 0.0) + (level * level * float(q @ q) if level else 0.0)


@kernel
def _most_significant(stats: Array, level: float) -> int:
    free, residual, angle, is_open, score = stats[FREE], stats[RESIDUAL], stats[ANGLE], stats[OPEN], stats[SCORE]
    for j in range(len(score)):
        shrinkage = level * (math.copysign(1.0, residual[j]) - angle[j])
        gain = (residual[j] * residual[j] - shrinkage * shrinkage) / free[j]
        score[j] = gain if is_open[j] * free[j] > DEPENDENT else -1e300
    return _best(score, -1e300)


@kernel
def _next_tie(stats: Array, below: float) -> tuple[int, float]:
    free, residual, angle, is_open, score = stats[FREE], stats[RESIDUAL], stats[ANGLE], stats[OPEN], stats[SCORE]
    for j in range(len(score)):
        closing = max(1.0 - math.copysign(1.0, residual[j]) * angle[j], 1e-100)
        tie = abs(residual[j]) / closing
        score[j] = tie if (is_open[j] * free[j] > DEPENDENT) & (tie < below) else 0.0
    term = _best(score, 0.0)
    return term, score[term] if term >= 0 else 0.0


@inlined
def _best(score: Array, floor: float) -> int:
    best = -1
    for j in range(len(score)):
        if score[j] > floor:
            best, floor = j, score[j]
    return best


@kernel
def _add(z: Array, stats: Array, terms: Indices, q: Array, size: int, term: int, correlations: Array) -> bool:
    new, free, angle = z[size], correlations[term], 0.0
    for i in range(size):
        new[i] = z[i, term]
        free -= new[i] * new[i]
        angle += new[i] * q[i]
    # The rounding error of `free` grows with the weights that express the term in the chosen ones.
    _back_substitute(z, terms, size, new)
    growth = 1.0
    for i in range(size):
        growth += new[i] * new[i]
    stats[OPEN, term] = 0.0
    if not free > UNSTABLE * growth:
        return False

    scale = 1.0 / math.sqrt(free)
    for j in range(len(new)):
        new[j] = correlations[j] * scale
    for i in range(size):
        old, share = z[i], z[i, term] * scale
        for j in range(len(new)):
            new[j] -= share * old[j]
    terms[size], q[size] = term, (math.copysign(1.0, stats[RESIDUAL, term]) - angle) * scale
    _project(stats, new, q[size], 1.0)
    return True


@kernel
def _remove(z: Array, stats: Array, terms: Indices, q: Array, size: int, place: int) -> None:
    """Rotates the direction that only this term brings into the last row, and gives that row back."""
    stats[OPEN, terms[place]] = 1.0
    for i in range(place, size - 1):
        terms[i] = terms[i + 1]
        upper, lower = z[i], z[i + 1]
        a, b = upper[terms[i]], lower[terms[i]]
        length = math.sqrt(a * a + b * b)
        cos, sin = a / length, b / length
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
        q[i], q[i + 1] = cos * q[i] + sin * q[i + 1], cos * q[i + 1] - sin * q[i]
    _project(stats, z[size - 1], q[size - 1], -1.0)


@inlined
def _project(stats: Array, direction: Array, q: float, sign: float) -> None:
    free, residual, angle, output = stats[FREE], stats[RESIDUAL], stats[ANGLE], direction[len(direction) - 1]
    for j in range(len(direction)):
        along = sign * direction[j]
        free[j] -= along * direction[j]
        residual[j] -= along * output
        angle[j] += along * q


@kernel
def _weights(z: Array, terms: Indices, q: Array, level: float, weights: Array) -> None:
    for i in range(len(weights)):
        weights[i] = z[i, z.shape[1] - 1] - level * q[i]
    _back_substitute(z, terms, len(weights), weights)


@inlined
def _back_substitute(z: Array, terms: Indices, size: int, values: Array) -> None:
    for i in range(size - 1, -1, -1):
        total = values[i]
        for later in range(i + 1, size):
            total -= z[i, terms[later]] * values[later]
        values[i] = total / z[i, terms[i]]
