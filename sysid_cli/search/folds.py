"""Cross-validation in time: each stretch of the record in turn is predicted by models that did not learn it."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sysid_cli.core.interfaces import System
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.rollout import sane_range
from sysid_cli.evaluation.scoring import Score, score
from sysid_cli.evaluation.splits import Part, hold_out

STRETCHES = 12  # of an excerpt: every count of a long record's folds divides it
# A run that strays this many spans from the data is of no use, even if it stays finite.
STRAY = 10.0


@dataclass(frozen=True)
class Folds:
    record: Record
    scored: tuple[Indices, ...]  # the rows of each fold; every candidate can predict them all
    horizon: int | None
    held_out: bool  # a test that is too poor for folds has a single one, which every model learns

    @classmethod
    def of(cls, record: Record, rows: Indices, count: int, horizon: int | None) -> Self:
        """The latest fold comes first: it is most like the future, and the first to drop candidates."""
        return cls(record, tuple(np.array_split(rows, count)[::-1]), horizon, count > 1)

    def __len__(self) -> int:
        return len(self.scored)

    @cached_property
    def units(self) -> Array:
        return error_units(self.record)

    def training(self, fold: int) -> Record:
        span = range(self.scored[fold][0], self.scored[fold][-1] + 1)
        return hold_out(Part(self.record, range(len(self.record))), span).train.record if self.held_out else self.record

    def measured(self, fold: int) -> Array:
        return self.record.y[self.scored[fold]]

    def predict(self, fold: int, system: System) -> Array | None:
        """The system's run over a fold, or None if it diverges."""
        test = Part(self.record, range(self.scored[fold][0], self.scored[fold][-1] + 1))
        found = score(system, test, self.scored[fold], self.horizon, sane_range(self.record.y, STRAY))
        return found.predictions if found.diverged_at is None else None

    def error(self, fold: int, predictions: Array) -> float:
        return float(np.mean(np.sqrt(Score(predictions, self.measured(fold)).mse) / self.units))


def error_units(record: Record) -> Array:
    """One output is ranked by its RMSE. Several are ranked by the mean of each one's RMSE over its spread."""
    return np.nanstd(record.y, axis=0) if len(record.outputs) > 1 else np.ones(1)


def excerpt(record: Record, rows: int, history: int = 0) -> Record:
    """About so many rows of a longer record: from each twelfth of it, the stretch in which the outputs vary most.

    Each stretch brings `history` more rows for its lags.
    """
    length = rows // STRETCHES + history
    if len(record) <= STRETCHES * length:
        return record
    edges, y = np.linspace(0, len(record), STRETCHES + 1).astype(int), record.y / error_units(record)
    starts = [start + _liveliest(y[start:stop], length) for start, stop in itertools.pairwise(edges)]
    return record.take(np.concatenate([np.arange(start, start + length) for start in starts]))


def _liveliest(y: Array, length: int) -> int:
    starts = np.linspace(0, len(y) - length, 2 * len(y) // length).astype(int)
    windows = (y[start : start + length] for start in starts)
    known = (window[~np.isnan(window).any(axis=1)] for window in windows)
    return int(starts[np.argmax([len(window) and len(window) * window.var(axis=0).sum() for window in known])])
