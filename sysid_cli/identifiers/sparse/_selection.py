"""Forward selection, least angle regression, the lasso, backward elimination, and the stage that replaces terms."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers.sparse._factor import OPEN, SCORE, Factor
from sysid_cli.identifiers.sparse._pool import ALIAS, Pool

StepRule = Literal["least_squares", "matching_pursuit", "least_angle", "lasso"]

ROUNDING = 1e-14  # of an SSE, for weights of unit length
IMPROVEMENT = 1e-9  # the share of the SSE that a swap must save


class PathStep(NamedTuple):
    """One model on a path, for terms and an output that are centred and of unit length."""

    terms: Indices
    weights: Array
    sse: float

    def rounding(self) -> float:
        """The SSE below which the fit is exact. Huge weights blur the SSE, but do not make a poor fit exact."""
        return ROUNDING * min(1.0 + float(self.weights @ self.weights), 1e4)


class Selection:
    """Chosen terms at a level, which is 0 for least squares."""

    def __init__(self, pool: Pool, capacity: int, rule: StepRule) -> None:
        self.pool, self.rule, self.level = pool, rule, 0.0
        self.factor = Factor(pool.with_output, pool.usable, capacity)

    def become(self, other: Selection) -> Selection:
        self.factor.become(other.factor)
        self.level = other.level
        return self

    def step(self) -> PathStep:
        factor = self.factor
        return PathStep(factor.terms[: factor.size].copy(), factor.weights(self.level), factor.sse(self.level))

    def enter(self, term: int) -> bool:
        """False, and the term is closed, if it adds nothing or a simpler term is the same."""
        correlations = self.pool.row(term, self.factor.stats[SCORE])
        if term and np.abs(correlations[:term]).max() > ALIAS:
            self.factor.stats[OPEN, term] = 0.0
            return False
        return self.factor.add(term, correlations)

    def enter_best(self, unless: int = -1) -> bool:
        """Adds the most significant candidate, if there is one and it is not `unless`."""
        while (term := self._best_candidate()) not in (-1, unless):
            if self.enter(term):
                return True
        return False

    def _best_candidate(self) -> int:
        factor = self.factor
        return factor.most_correlated() if self.rule == "matching_pursuit" else factor.most_significant(self.level)

    def lower(self, below: float = np.inf) -> int:
        """Lowers the level to the next tie, and returns the candidate that ties there, or -1."""
        term, level = self.factor.next_tie(below)
        self.level = min(self.level, level)
        return term


def select(
    pool: Pool, most: int, rule: StepRule, replace: bool = False, every_size: bool = True
) -> dict[int, PathStep]:
    """The model of each size from none to `most`, or as far as the rank or an exact fit allows.

    With `replace`, the backward stage improves each, or without `every_size` only the last, which then stands alone.
    """
    most = min(most, pool.size, pool.rows - 1)
    chosen, *spare = (Selection(pool, most + 1, rule) for _ in range(3 if replace else 1))
    path: dict[int, PathStep] = {}
    for _ in _grow(chosen, most):
        size = chosen.factor.size
        # The first model of a size stands, so that none depends on how far the path goes on. Its end always does.
        if size in path and chosen.level:
            continue
        step = path[size] = (_replace(spare[0].become(chosen), spare[1]) if replace and every_size else chosen).step()
        if step.sse <= step.rounding():
            break
    if replace and not every_size:
        step = _replace(chosen, spare[0]).step()
        path = {len(step.terms): step}
    if step.sse <= step.rounding():
        step = _without_idle_terms(pool, step)
        path = {size: each for size, each in path.items() if size < len(step.terms)} | {len(step.terms): step}
    return dict(sorted(path.items()))


def eliminate(pool: Pool, most: int) -> dict[int, PathStep]:
    """From all terms that are independent, drops one at a time the term whose loss raises the SSE least."""
    rank = min(pool.size, pool.rows - 1)
    full = Selection(pool, rank + 1, "least_squares")
    factor = full.factor
    while factor.size < rank and factor.sse(0.0) > ROUNDING and full.enter_best():
        pass
    terms, sse, z = factor.terms[: factor.size], factor.sse(0.0), factor.z[: factor.size]
    # G⁻¹ = TTᵀ. Dropping a term projects its row out of T, which is stable where a downdate of G⁻¹ is not.
    root, output = np.linalg.inv(np.triu(z[:, terms])), z[:, -1]
    path: dict[int, PathStep] = {}
    while True:
        step = PathStep(terms, root @ output, sse)
        if sse <= step.rounding():
            path.clear()  # the larger models only add idle terms
        if len(terms) <= most:
            path[len(terms)] = step
        if not len(terms):
            return dict(sorted(path.items()))
        lengths = np.einsum("ij,ij->i", root, root)
        costs = np.square(step.weights) / lengths
        place = int(costs.argmin())
        root = root - np.outer(root @ root[place], root[place] / lengths[place])
        root, terms, sse = np.delete(root, place, axis=0), np.delete(terms, place), sse + float(costs[place])


def _grow(chosen: Selection, most: int) -> Iterator[None]:
    """Pauses at each model on the way. The lasso may come to one size several times."""
    if chosen.rule in ("least_squares", "matching_pursuit"):
        yield
        while chosen.factor.size < most and chosen.enter_best():
            yield
        return
    chosen.level = np.inf
    for _ in range(20 * chosen.pool.size + 100):  # rounding could make the lasso cycle
        start, term = chosen.level, chosen.lower()
        leaving = _first_zero(chosen, start) if chosen.rule == "lasso" else None
        if leaving is not None:
            chosen.factor.remove(leaving)
            continue
        yield
        if term < 0 or chosen.factor.size == most:
            return
        chosen.enter(term)


def _first_zero(chosen: Selection, start: float) -> int | None:
    """If a weight crossed zero since the level was `start`: its place, with the level set back to there."""
    if not chosen.factor.size:
        return None
    final = chosen.factor.weights(0.0)
    slope = final - chosen.factor.weights(1.0)
    crossings = np.divide(final, slope, out=np.zeros(len(final)), where=slope != 0)
    # The newest weight starts from zero, which is no crossing.
    crossings[crossings >= start * (1 - 1e-9)] = 0.0
    place = int(crossings.argmax())
    if crossings[place] <= max(chosen.level, ROUNDING):
        return None
    chosen.level = float(crossings[place])
    return place


def _replace(chosen: Selection, trial: Selection) -> Selection:
    """Offers each term's place in turn to the most significant candidate, until all have kept theirs."""
    size, sse = chosen.factor.size, chosen.factor.sse(chosen.level)
    place = kept = 0
    while kept < size and sse > ROUNDING:
        trial.become(chosen).factor.remove(place)
        if trial.enter_best(unless=chosen.factor.terms.item(place)):
            if trial.level:
                # After a swap some candidates may already correlate more than the level. They mark no tie below it.
                trial.lower(below=trial.level)
            if (new := trial.factor.sse(trial.level)) < sse * (1 - IMPROVEMENT):
                # The newcomer stands last, so the next term has moved up to this place.
                chosen, trial, sse, kept = trial, chosen, new, 0
                continue
        place, kept = (place + 1) % size, kept + 1
    return chosen


def _without_idle_terms(pool: Pool, exact: PathStep) -> PathStep:
    """An exact fit leaves zero weight on the terms that were picked up on the way to it."""
    chosen = Selection(pool, len(exact.terms) + 1, "least_squares")
    for term in exact.terms[np.argsort(-np.abs(exact.weights), kind="stable")].tolist():
        if chosen.factor.sse(0.0) > 2 * exact.rounding():
            chosen.enter(term)
    return chosen.step() if chosen.factor.sse(0.0) <= 2 * exact.rounding() else exact
