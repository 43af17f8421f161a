"""What the identifiers that weigh a pool of terms share."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from sysid_cli.core.basis import MAX_TERMS, Basis, Terms
from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import Identifier
from sysid_cli.core.lags import Column, Regression, regressions
from sysid_cli.core.narx import Narx
from sysid_cli.core.record import Record
from sysid_cli.estimation.scaling import Margin, limits_of
from sysid_cli.estimation.training import Horizon, Training
from sysid_cli.identifiers.sparse._model import Path, SparseModel
from sysid_cli.identifiers.sparse._noise import with_errors, with_noise_terms
from sysid_cli.identifiers.sparse._pool import Pool, pool_memory
from sysid_cli.identifiers.sparse._selection import PathStep, StepRule, select
from sysid_cli.identifiers.sparse._system import SparseSystem, narx_of, refined

DEFAULT_MAX_TERMS = 30
MAX_FACTOR = 50_000_000  # candidates times chosen terms
VALIDATION = 0.25


class PoolIdentifier(Identifier):
    fits_at_random = False

    basis: Basis = Field(default="polynomial", validate_default=True, description="The pool of terms.")
    constant: bool = Field(default=True, description="Whether the model has a constant besides its terms.")
    margin: Margin | None = Field(
        default=None,
        description="Hold predictions within the training outputs' range, widened by this share of it, or by "
        "[below, above]. Default: no limit.",
    )
    refine: Horizon | None = Field(
        default=None, description="Then train the weights on the error over so many steps, or with `free` in free run."
    )
    refine_epochs: int = Field(default=30, ge=1, description="The most epochs in each stage of that training.")

    noise_lags: int = Field(
        default=0,
        ge=0,
        le=50,
        description="Add so many past prediction errors to the regressors (NARMAX), so that coloured noise biases "
        "neither the terms nor their weights. The weights are then trained on one-step error.",
    )

    extra_metrics = ("recovered",)

    @abstractmethod
    def choose(self, train: Regression) -> SparseModel: ...

    def fit(self, train: Regression, rng: np.random.Generator) -> SparseModel:
        if len(train) < 2:
            raise InputError("a fit needs at least two rows that have all their lags.")
        self.check(train.columns, len(train))
        return self.choose(train)

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> Narx:
        if self.noise_lags:
            columns = with_errors(columns, train.outputs, self.noise_lags)
            return self.finished(with_noise_terms(lambda rows: self.fit(rows, rng), train, columns), train)
        return self.finished([self.fit(rows, rng) for rows in regressions(train, columns)], train)

    def finished(self, models: Sequence[SparseModel], train: Record, errors: bool = True) -> Narx:
        """The system of each output's chosen terms. Any refinement comes here, since outputs feed each other."""
        if not self.refine:
            return narx_of(models, train if errors else None)
        return refined(models, train, Training(self.refine, self.refine_epochs), errors)

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> SparseModel:
        return SparseModel.from_state(columns, self.basis, state)

    def load(self, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> Narx:
        return SparseSystem(**vars(super().load(columns, outputs, state))).with_state(state)

    def _path_of(
        self, train: Regression, terms: Terms, pool: Pool, steps: dict[int, PathStep], ridge: float = 0.0
    ) -> Path:
        """Keeps what these models need, and lets go of the pool."""
        used = np.unique(np.concatenate([step.terms for step in steps.values()]))
        steps = {size: step._replace(terms=used.searchsorted(step.terms)) for size, step in steps.items()}
        limits = limits_of(train.y, self.margin)
        return Path(train.columns, train.output, terms.take(used), pool.moments(used), steps, limits, ridge)


class Selector(PoolIdentifier):
    terms: Annotated[int, Field(ge=1)] | Literal["auto"] = Field(
        default="auto", description="The number of terms besides the constant, or `auto` to let `stop` choose it."
    )
    stop: Literal["aic", "bic", "validation"] = Field(
        default="bic",
        description="Chooses the size, unless `terms` fixes it. validation: by one-step error on the last quarter "
        "of the training rows, before selecting again on all of them.",
    )
    max_terms: int | None = Field(
        default=None, ge=1, description=f"The largest size to try. Default: `terms`, or else {DEFAULT_MAX_TERMS}."
    )
    refit: bool = Field(default=False, description="Give the chosen terms their least-squares weights.")

    rule: ClassVar[StepRule]
    replaces: ClassVar[bool] = False

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        self.basis.check(len(columns), rows)
        count = self.basis.count(len(columns), rows)
        if count * min(self._most(), count, rows) > MAX_FACTOR:
            most = MAX_FACTOR // count
            raise InputError(f"at most {most:,} terms can be chosen from {count:,}. Lower `terms` or `max_terms`.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        count = min(self.basis.count(len(columns), rows), MAX_TERMS)
        most = min(self._most(), count, rows)
        return pool_memory(count, rows, 20 * most) + 24 * count * most

    def choose(self, train: Regression) -> SparseModel:
        path = self.path(train)
        size = self._fixed() or self._best_size(train, path)
        reached = max(each for each in path.sizes if each <= size)
        if not self._fixed() or reached == size:
            return path.model(reached)
        step = path.steps[reached]
        exact = step.sse <= 2 * step.rounding() and reached < len(train) - 1
        reason = "they fit exactly" if exact else f"that is the rank of the pool on {len(train)} rows"
        return path.model(reached, f"stopped at {reached} of the {size} terms asked for: {reason}")

    def path(self, train: Regression) -> Path:
        terms = self.basis.build(train.columns, train.x)
        pool = Pool.of(terms, train.x, train.y, self.constant)
        path = self._path_of(train, terms, pool, self._steps(pool))
        if self.refit:
            path.steps.update({size: _refitted(step, path) for size, step in path.steps.items()})
        return path

    def _steps(self, pool: Pool) -> dict[int, PathStep]:
        every_size = (self.max_terms or 0) >= self._fixed()
        return select(pool, self._most(), self.rule, self.replaces, every_size)

    def _fixed(self) -> int:
        return 0 if self.terms == "auto" else self.terms

    def _most(self) -> int:
        return max(self._fixed(), self.max_terms or 0) or DEFAULT_MAX_TERMS

    def _best_size(self, train: Regression, path: Path) -> int:
        rows, last = len(train), path.steps[path.sizes[-1]]
        if last.sse <= 2 * last.rounding() and 2 * len(last.terms) < rows:
            return len(last.terms)
        if self.stop == "validation" and rows >= 4:
            cut = round(rows * (1 - VALIDATION))
            early = self.path(train[:cut])
            return early.sizes[int(early.errors(train[cut:]).argmin())]
        # Both criteria fall without bound as the terms near the rows in number, so they may use only half.
        penalty = 2.0 if self.stop == "aic" else math.log(rows)
        scores = {size: rows * math.log(max(step.sse, 1e-300)) + penalty * size for size, step in path.steps.items()}
        return min((size for size in scores if 2 * size <= rows), key=scores.__getitem__)


def _refitted(step: PathStep, path: Path) -> PathStep:
    gram = path.moments.gram
    with_output = gram[-1, step.terms]
    weights = np.linalg.solve(gram[np.ix_(step.terms, step.terms)], with_output)
    return PathStep(step.terms, weights, max(float(gram[-1, -1] - weights @ with_output), 0.0))
