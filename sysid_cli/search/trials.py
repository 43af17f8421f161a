"""A candidate model, and the work that a worker does on it."""

import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.interfaces import System, SystemIdentifier
from sysid_cli.core.lags import Column, complete_rows, regressions
from sysid_cli.core.record import Array, Record
from sysid_cli.core.rollout import sane_range
from sysid_cli.evaluation.scoring import score
from sysid_cli.evaluation.splits import Part
from sysid_cli.experiment.config.method import Method
from sysid_cli.identifiers.sparse._selector import Selector
from sysid_cli.search.folds import STRAY, Folds, error_units
from sysid_cli.search.gaps import without_gaps
from sysid_cli.search.survey.structure import used_columns


class Family(StrEnum):
    MEAN = "mean"
    NAIVE = "naive"
    ARX = "ARX"  # by plain least squares
    REFINED = "refined ARX"
    PROCESS = "process"
    LINEAR = "linear"
    SPARSE_LINEAR = "sparse linear"
    CURVED = "curved process"
    SPARSE = "sparse"
    PERIODIC = "periodic"
    KERNEL = "kernel"
    RADIAL = "radial"
    WIENER = "wiener"
    NETWORK = "network"
    STATE_SPACE = "state-space"
    GIVEN = "given"  # by --model


LINEAR = (Family.PROCESS, Family.ARX, Family.REFINED, Family.LINEAR, Family.SPARSE_LINEAR)


@dataclass(frozen=True, eq=False)
class Candidate:
    family: Family
    label: str
    method: Method
    size: int  # terms, weights or centres; 0 if only a fit can tell
    is_linear_in_inputs: bool = False  # though its family is nonlinear
    wanted: bool = False  # by --model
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


class Validated(NamedTuple):
    """A candidate on a fold that it has not learnt."""

    predictions: Array | None
    size: int = 0
    columns: tuple[Column, ...] = ()
    fault: str = "it diverges"  # if there are no predictions


class Fitted(NamedTuple):
    """A candidate on a whole record, which it has learnt."""

    columns: tuple[Column, ...]
    state: dict[str, Any]
    predictions: Array  # of each row, made as in the folds
    rmse: float
    spread: float  # of the outputs

    def load(self, identifier: SystemIdentifier, record: Record) -> System:
        return identifier.load(self.columns, record.outputs, self.state)


def validate(trial: Trial, folds: Folds, fold: int, seed: int) -> list[Validated]:
    columns = trial.candidates[0].method.regressors.columns(folds.record)
    return [
        Validated(None, fault=each)
        if isinstance(each, str)
        else Validated(folds.predict(fold, each), _size(each), each.columns)
        for each in _systems(trial.candidates, folds.training(fold), columns, (seed, 0, fold))
    ]


def finish(candidate: Candidate, record: Record, horizon: int | None, seed: int, draw: int = 0) -> Fitted | None:
    """The candidate fitted on the whole record, unless it then diverges on it."""
    [system] = _systems((candidate.final(),), record, candidate.method.regressors.columns(record), (seed, 1, draw))
    if isinstance(system, str):
        return None
    found = score(
        system, Part(record, range(len(record))), np.arange(len(record)), horizon, sane_range(record.y, STRAY)
    )
    if found.diverged_at is not None:
        return None
    rmse, spread = np.mean(
        np.array([np.sqrt(found.mse), np.nanstd(record.y, axis=0)]) / error_units(record), axis=1
    ).tolist()
    return Fitted(system.columns, system.state(), found.predictions, rmse, spread)


def _size(system: System) -> int:
    return int(system.metrics().get("size", len(system.theta)))


def used_by(candidate: Candidate, record: Record) -> list[Column]:
    """The regressors that a polynomial's terms hold, when it is fitted on the whole record."""
    each = regressions(record, candidate.method.regressors.columns(record))
    selector = candidate.method.identifier
    assert isinstance(selector, Selector)
    return [column for train in each for column in used_columns(selector.choose(train))]


def _systems(
    candidates: tuple[Candidate, ...], record: Record, columns: tuple[Column, ...], key: tuple[int, int, int]
) -> Iterator[System | str]:
    """Each candidate's system, or why there is none."""
    last = candidates[-1].method.identifier
    train = record if last.runs_through_gaps else without_gaps(record)
    if not complete_rows(train, columns).any():  # holding a fold out has left no stretch as long as the lags
        yield from ["its lags leave no rows to learn from"] * len(candidates)
    elif len(candidates) == 1 or not isinstance(last, Selector):
        plain = candidates[-1].method.plain()
        for signals in ("y", "u"):  # what the columns are called must not matter
            if isinstance(lags := plain["regressors"][signals], dict):
                plain["regressors"][signals] = dict(enumerate(lags.values()))
        name = zlib.crc32(json.dumps(plain).encode())
        rng = np.random.default_rng(np.random.SeedSequence(key[0], spawn_key=(*key[1:], name)))
        yield _unless_failed(last.identify, train, columns, rng)
    else:
        paths = [last.model_copy(update={"max_terms": last.terms}).path(rows) for rows in regressions(train, columns)]
        for candidate in candidates:
            models = [path.model(max(size for size in path.sizes if size <= candidate.size)) for path in paths]
            yield _unless_failed(last.finished, models, train, False)


def _unless_failed(make: Callable[..., System], *arguments: Any) -> System | str:
    try:
        return make(*arguments)
    except (Diverged, InputError) as error:
        return str(error)
