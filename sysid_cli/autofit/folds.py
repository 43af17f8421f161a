"""Cross-validation in time: each stretch of the record in turn is predicted by models that did not learn it."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sysid_cli.core.interfaces import Model
from sysid_cli.core.lags import Column, Regression, regression
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.simulation import simulate

STRETCHES = 12  # of an excerpt: every count of a long record's folds divides it
# A run that strays this many spans from the data is of no use, even if it stays finite.
STRAY = 10.0


@dataclass(frozen=True)
class Folds:
    record: Record
    scored: tuple[Indices, ...]  # the rows of each fold; every candidate can predict them all
    horizon: int | None

    @classmethod
    def of(cls, record: Record, rows: Indices, count: int, horizon: int | None) -> Self:
        """The latest fold comes first: it is most like the future, and the first to drop candidates."""
        return cls(record, tuple(np.array_split(rows, count)[::-1]), horizon)

    def __len__(self) -> int:
        return len(self.scored)

    def span(self, fold: int) -> range:
        return range(self.scored[fold][0], self.scored[fold][-1] + 1)

    def measured(self, fold: int) -> Array:
        return self.record.y[self.scored[fold]]

    def training(self, fold: int, columns: tuple[Column, ...]) -> Regression:
        rows, span = regression(self.record, columns), self.span(fold)
        return rows[(rows.rows < span.start) | (rows.rows >= span.stop)]

    def predict(self, fold: int, model: Model, columns: tuple[Column, ...]) -> Array | None:
        """The model's run over a fold, or None if it diverges."""
        run = simulate(model, self.record, columns, self.span(fold), self.horizon, useful_range(self.record.y))
        return run.y[self.scored[fold]] if run.diverged_at is None else None


def useful_range(y: Array) -> tuple[float, float]:
    low, high = float(np.nanmin(y)), float(np.nanmax(y))
    return low - STRAY * (high - low), high + STRAY * (high - low)


def excerpt(record: Record, rows: int, history: int = 0) -> Record:
    """About so many rows of a longer record: from each twelfth of it, the stretch in which the output varies most.

    Each stretch brings `history` more rows for its lags.
    """
    length = rows // STRETCHES + history
    if len(record) <= STRETCHES * length:
        return record
    edges = np.linspace(0, len(record), STRETCHES + 1).astype(int)
    starts = [start + _liveliest(record.y[start:stop], length) for start, stop in itertools.pairwise(edges)]
    kept = np.concatenate([np.arange(start, start + length) for start in starts])
    breaks = np.flatnonzero((np.diff(kept) != 1) | np.isin(kept[1:], record.breaks)) + 1
    return replace(
        record,
        y=record.y[kept],
        inputs={name: values[kept] for name, values in record.inputs.items()},
        time=None if record.time is None else record.time[kept],
        breaks=tuple(breaks.tolist()),
    )


def _liveliest(y: Array, length: int) -> int:
    starts = np.linspace(0, len(y) - length, 2 * len(y) // length).astype(int)
    windows = (y[start : start + length] for start in starts)
    known = (window[~np.isnan(window)] for window in windows)
    return int(starts[np.argmax([len(window) and len(window) * window.var() for window in known])])
