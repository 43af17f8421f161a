"""A candidate model, and the work that a worker does on it."""

import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.errors import Diverged
from sysid_cli.core.interfaces import System
from sysid_cli.core.lags import Column, complete_rows, regressions
from sysid_cli.core.record import Array, Record
from sysid_cli.core.rollout import sane_range
from sysid_cli.evaluation.scoring import score
from sysid_cli.evaluation.splits import Part
from sysid_cli.experiment.config.method import Method
from sysid_cli.identifiers.sparse._selector import Selector
from sysid_cli.search.folds import STRAY, Folds, error_units
from sysid_cli.search.structure import used_columns


class Family(StrEnum):
    MEAN = "mean"
    NAIVE = "naive"
    ARX = "ARX"  # by plain least squares
    LINEAR = "linear"
    SPARSE = "sparse"
    PERIODIC = "periodic"
    KERNEL = "kernel"
    RADIAL = "radial"
    WIENER = "wiener"
    NETWORK = "network"
    STATE_SPACE = "state-space"


@dataclass(frozen=True, eq=False)
class Candidate:
    family: Family
    label: str
    method: Method
    size: int  # terms, weights or centres
    is_linear: bool = False
    finally_with: dict[str, Any] = field(default_factory=dict)  # options that change for the fit on all rows

    def changed(self, **options: Any) -> Self:
        identifier = self.method.identifier.model_copy(update=options)
        return replace(self, method=replace(self.method, identifier=identifier))

    def final(self) -> Self:
        return self.changed(**self.finally_with)


class Trial(NamedTuple):
    """Candidates that one fit gives: several sizes along a selector's path, or a single model."""

    candidates: tuple[Candidate, ...]
    work: float  # of one fold, estimated from its sizes: a unit is very roughly a nanosecond


class Fitted(NamedTuple):
    columns: tuple[Column, ...]
    state: dict[str, Any]
    rmse: float  # on its own training rows, predicted as in the folds
    spread: float  # of their outputs


def validate(trial: Trial, folds: Folds, fold: int, seed: int) -> list[Array | None]:
    """Each candidate's predictions of a fold that it has not learnt; None where it diverges."""
    columns = trial.candidates[0].method.regressors.columns(folds.record)
    systems = _systems(trial.candidates, folds.split(fold).train.record, columns, (seed, 0, fold))
    return [None if system is None else folds.predict(fold, system) for system in systems]


def finish(candidate: Candidate, record: Record, horizon: int | None, seed: int, draw: int = 0) -> Fitted | None:
    """The candidate fitted on the whole record, unless it then diverges on it."""
    columns = candidate.method.regressors.columns(record)
    [system] = _systems((candidate.final(),), record, columns, (seed, 1, draw))
    if system is None:
        return None
    rows, units = np.flatnonzero(complete_rows(record, columns)), error_units(record)
    found = score(system, Part(record, range(len(record))), rows, horizon, sane_range(record.y, STRAY))
    if found.diverged_at is not None:
        return None
    rmse, spread = np.mean([np.sqrt(found.mse) / units, found.measured.std(axis=0) / units], axis=1).tolist()
    return Fitted(system.columns, system.state(), rmse, spread)


def used_by(candidate: Candidate, record: Record) -> list[Column]:
    """The regressors that a polynomial's terms hold, when it is fitted on the whole record."""
    each = regressions(record, candidate.method.regressors.columns(record))
    selector = candidate.method.identifier
    assert isinstance(selector, Selector)
    return [column for train in each for column in used_columns(selector.choose(train))]


def _systems(
    candidates: tuple[Candidate, ...], record: Record, columns: tuple[Column, ...], key: tuple[int, int, int]
) -> Iterator[System | None]:
    last, train = candidates[-1].method.identifier, record.parted_at_gaps()
    if not complete_rows(train, columns).any():  # holding a fold out has left no stretch as long as the lags
        yield from [None] * len(candidates)
    elif len(candidates) == 1 or not isinstance(last, Selector):
        plain = candidates[-1].method.plain()
        for signals in ("y", "u"):  # what the columns are called must not matter
            if isinstance(lags := plain["regressors"][signals], dict):
                plain["regressors"][signals] = dict(enumerate(lags.values()))
        name = zlib.crc32(json.dumps(plain).encode())
        rng = np.random.default_rng(np.random.SeedSequence(key[0], spawn_key=(*key[1:], name)))
        yield _unless_diverged(last.identify, train, columns, rng)
    else:
        paths = [last.model_copy(update={"max_terms": last.terms}).path(rows) for rows in regressions(train, columns)]
        for candidate in candidates:
            models = [path.model(max(size for size in path.sizes if size <= candidate.size)) for path in paths]
            yield _unless_diverged(last.finished, models, train, False)


def _unless_diverged(make: Callable[..., System], *arguments: Any) -> System | None:
    try:
        return make(*arguments)
    except Diverged:
        return None
