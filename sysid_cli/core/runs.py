"""Rows laid out for a rollout: which of them can be predicted, and which measurements each prediction may use."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sysid_cli.core.compilation import kernel
from sysid_cli.core.lags import Column, Regression, lagged
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.system import System

# Multiples of the golden ratio spread evenly, and never fall in step with a periodic signal.
GOLDEN = 0.6180339887498949


@dataclass(frozen=True)
class Runs:
    """A run starts from measurements, and then feeds its own predictions back.

    A prediction also stands in for a missing measurement. A break or a missing input ends a run.
    """

    x: Array  # the regressors as measured, with NaN where one is missing
    y: Array  # rows × outputs
    taps: Indices  # for each regressor that is fed back: its place, its lag, its output, and 1 if it is an error
    has_memory: bool
    depths: Indices  # rows since measurements were last used; −1 where nothing can be predicted
    carried: Indices  # rows since the hidden state was set; −1 likewise

    @classmethod
    def of(cls, system: System, record: Record, rows: range | None = None) -> Self:
        """The free run over some rows of a record, by default all."""
        rows = range(len(record)) if rows is None else rows
        # Only the rows within reach are lagged: for a quick model, that is most of the work.
        first = max(rows.start - max(column.lag for column in system.columns), 0)
        part, start = record.head(rows.stop).tail(first), rows.start - first
        ages = part.tail(start).ages()
        return cls._planned(
            lagged(part, system.columns)[start:], part.y[start:], _taps(system), system.has_memory, ages
        )

    @classmethod
    def of_rows(cls, system: System, rows: Regression) -> Self:
        """The free run over complete rows of one output."""
        return cls.of_arrays(system, rows.x, rows.y[:, None], rows.ages())

    @classmethod
    def of_arrays(cls, system: System, x: Array, y: Array, ages: Indices) -> Self:
        """`ages` counts the rows before each that it follows on from."""
        return cls._planned(x, y, _taps(system), system.has_memory, ages)

    @classmethod
    def _planned(cls, x: Array, y: Array, taps: Indices, has_memory: bool, ages: Indices) -> Self:
        x, y = (np.require(each, np.float64, ["C", "W"]) for each in (x, y))
        lags, depths = np.zeros(x.shape[1], np.int64), np.empty(len(x), np.int64)
        lags[taps[:, 0]] = taps[:, 1]
        _find_depths(x, lags, ages, has_memory, depths)
        if not len(taps) and not has_memory:  # nothing is fed back, so each row is a run of its own
            depths = np.minimum(depths, 0)
        return cls(x, y, taps, has_memory, depths, depths)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def horizon(self) -> int:
        """The longest run between two uses of measurements."""
        return int(self.depths.max(initial=0)) + 1

    @cached_property
    def starts(self) -> Indices:
        """The rows at which the hidden state is set."""
        return np.flatnonzero(self.carried == 0)

    @cached_property
    def numbers(self) -> Indices:
        """For each row, the place among `starts` of the latest."""
        return np.cumsum(self.carried == 0) - 1

    @cached_property
    def scored(self) -> Any:
        """Whether each output of each row has both a prediction and a measurement."""
        return ~np.isnan(self.y) & (self.depths >= 0)[:, None]

    @cached_property
    def count(self) -> int:
        """Of the values that are scored."""
        return int(np.count_nonzero(self.scored))

    @cached_property
    def is_all_measured(self) -> bool:
        """Whether each prediction has its measurement."""
        return self.count == self.y.shape[1] * int(np.count_nonzero(self.depths >= 0))

    def with_regressors(self, x: Array) -> Self:
        """Other values, which are missing at the same places. What is known of the runs still holds, and is kept."""
        other = copy.copy(self)
        vars(other)["x"] = x
        return other

    def restarted(self, horizon: int | None, anywhere: bool = False) -> Self:
        """Measurements are used again every `horizon` rows. One step ahead, a hidden state is carried on.

        At longer horizons it is set anew, which takes a complete row unless it can be set `anywhere`.
        """
        if horizon is None or horizon >= self.horizon:
            return self
        if horizon == 1:
            depths = np.minimum(self.depths, 0)
            return replace(self, depths=depths, carried=self.carried if self.has_memory else depths)
        index, restarts = np.arange(len(self)), np.arange(0, len(self), horizon)
        if self.has_memory and not anywhere:
            restarts = restarts[~np.isnan(self.x[restarts]).any(axis=1)]
        latest = np.zeros(len(self), np.int64)
        latest[restarts] = restarts
        depths = np.minimum(self.depths, index - np.maximum.accumulate(latest))
        return replace(self, depths=depths, carried=depths)

    def thinned(self, rows: int) -> Self:
        """About so many of the rows, in whole runs from all over the record."""
        if rows >= len(self):
            return self
        kept = np.flatnonzero((self.numbers * GOLDEN % 1.0 < rows / len(self)) & (self.carried >= 0))
        return self._part(kept, self.carried[kept]).restarted(self.horizon)

    def __getitem__(self, rows: slice) -> Self:
        carried = np.maximum(self.carried[rows], 0)
        return self._part(rows, np.minimum(carried, np.arange(len(carried)))).restarted(self.horizon)

    def _part(self, rows: Indices | slice, ages: Indices) -> Self:
        return self._planned(self.x[rows], self.y[rows], self.taps, self.has_memory, ages)


def _taps(system: System) -> Indices:
    def is_fed_back(column: Column) -> bool:
        return column.role in ("output", "error") and column.signal in system.outputs

    taps = [
        (place, column.lag, system.outputs.index(column.signal), column.role == "error")
        for place, column in enumerate(system.columns)
        if is_fed_back(column)
    ]
    return np.array(taps, np.int64).reshape(-1, 4)


@kernel
def _find_depths(x: Array, lags: Indices, ages: Indices, has_memory: bool, depths: Indices) -> None:
    """`ages` counts the rows before each that it follows on from. A hidden state starts only at a complete row."""
    for k in range(len(x)):
        depth = depths[k - 1] + 1 if ages[k] > 0 else 0
        for j in range(len(lags)):
            if np.isnan(x[k, j]):
                predicted = 0 < lags[j] <= ages[k] and depths[k - lags[j]] >= 0
                if not predicted or (has_memory and depth == 0):
                    depth = -1
                    break
        depths[k] = depth
