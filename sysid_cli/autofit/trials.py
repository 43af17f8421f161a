"""A candidate model, and the work that a worker does on it."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.autofit.folds import Folds, useful_range
from sysid_cli.autofit.structure import used_columns
from sysid_cli.core.errors import Diverged
from sysid_cli.core.interfaces import Model
from sysid_cli.core.lags import Column, Regression, regression
from sysid_cli.core.metrics import mse
from sysid_cli.core.record import Array, Record
from sysid_cli.core.simulation import simulate
from sysid_cli.experiment.method import Method
from sysid_cli.identifiers._sparse import Selector


@dataclass(frozen=True, eq=False)
class Candidate:
    family: str
    label: str
    method: Method
    size: int  # terms, weights or centres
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
    state: dict[str, Any]
    rmse: float  # on its own training rows, predicted as in the folds
    spread: float  # of their outputs


def validate(trial: Trial, folds: Folds, fold: int, seed: int) -> list[Array | None]:
    """Each candidate's predictions of a fold that it has not learnt; None where it diverges."""
    columns = trial.candidates[0].method.regressors.columns(folds.record)
    models = _models(trial.candidates, folds.training(fold, columns), (seed, 0, fold))
    return [None if model is None else folds.predict(fold, model, columns) for model in models]


def finish(candidate: Candidate, record: Record, horizon: int | None, seed: int, draw: int = 0) -> Fitted | None:
    """The candidate fitted on the whole record, unless it then diverges on it."""
    train = regression(record, candidate.method.regressors.columns(record))
    [model] = _models((candidate.final(),), train, (seed, 1, draw))
    if model is None:
        return None
    run = simulate(model, record, train.columns, range(len(record)), horizon, useful_range(record.y))
    if run.diverged_at is not None:
        return None
    return Fitted(model.state(), mse(run.y[train.rows], train.y) ** 0.5, float(train.y.std()))


def used_by(candidate: Candidate, record: Record) -> list[Column]:
    """The regressors that a polynomial's terms hold, when it is fitted on the whole record."""
    train = regression(record, candidate.method.regressors.columns(record))
    selector = candidate.method.identifier
    assert isinstance(selector, Selector)
    return used_columns(selector.choose(train))


def _models(candidates: tuple[Candidate, ...], train: Regression, key: tuple[int, int, int]) -> Iterator[Model | None]:
    last = candidates[-1].method.identifier
    if len(candidates) == 1 or not isinstance(last, Selector):
        plain = candidates[-1].method.plain()
        if isinstance(lags := plain["regressors"]["u"], dict):  # what the columns are called must not matter
            plain["regressors"]["u"] = dict(enumerate(lags.values()))
        name = zlib.crc32(json.dumps(plain).encode())
        rng = np.random.default_rng(np.random.SeedSequence(key[0], spawn_key=(*key[1:], name)))
        try:
            yield last.fit(train, rng)
        except Diverged:
            yield None
        return
    path = last.model_copy(update={"max_terms": last.terms}).path(train)
    for candidate in candidates:
        model = path.model(max(size for size in path.sizes if size <= candidate.size))
        try:
            yield model.refined(train, last.refine, last.refine_epochs) if last.refine else model
        except Diverged:
            yield None
