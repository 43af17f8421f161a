"""Ordinary and ridge least squares."""

import numpy as np
from pydantic import Field

from sysid_cli.core.basis import Basis
from sysid_cli.core.lags import Column, Regression
from sysid_cli.identifiers.sparse._factor import DEPENDENT, FREE, OPEN, Factor
from sysid_cli.identifiers.sparse._model import SparseModel
from sysid_cli.identifiers.sparse._pool import Pool, pool_memory
from sysid_cli.identifiers.sparse._selection import PathStep
from sysid_cli.identifiers.sparse._selector import PoolIdentifier

MAX_TERMS = 3000


class LeastSquares(PoolIdentifier):
    """Weighs every term of the pool: with the linear basis, an ARX model."""

    basis: Basis = Field(default="linear", validate_default=True, description="The pool of terms.")
    ridge: float = Field(
        default=0.0,
        ge=0,
        le=1e12,
        description="Adds to the MSE this times each weighted term's variance, so it does not depend on units.",
    )

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        self.basis.check(len(columns), rows, MAX_TERMS)

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        count = min(self.basis.count(len(columns), rows), MAX_TERMS)
        return pool_memory(count, rows, count) + 56 * count * count

    def choose(self, train: Regression) -> SparseModel:
        terms = self.basis.build(train.columns, train.x)
        pool = Pool.of(terms, train.x, train.y, self.constant)
        pool.fetch(np.arange(pool.size))
        factor = Factor(pool.with_output, pool.usable, pool.size + 1)
        factor.stats[FREE, :-1] += self.ridge
        while (free := factor.stats[FREE] * factor.stats[OPEN]).max() > DEPENDENT:
            # The simplest term that is fairly new. In plain order, a few near twins would shut out all the rest.
            term = int(np.argmax(free > 0.01 * free.max()))
            correlations = pool.gram[term].copy()
            correlations[term] += self.ridge
            factor.add(term, correlations)
        size, weights = factor.size, factor.weights(0.0)
        step = PathStep(factor.terms[:size], weights, max(factor.sse(0.0) - self.ridge * float(weights @ weights), 0.0))
        left_out = f"kept {size} of {pool.size} terms: the rest add nothing to the rank" if size < pool.size else ""
        return self._path_of(train, terms, pool, {size: step}, self.ridge).model(size, left_out)
