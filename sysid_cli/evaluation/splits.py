"""The one splitter: which rows teach a model, and which rows score it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.record import Record, Truth


class Part(NamedTuple):
    """Rows of a record. The rows before them are history, which their lags may use."""

    record: Record
    rows: range
    truth: Truth | None = None  # of a simulated record, with a column for each output

    def alone(self, columns: tuple[Column, ...]) -> Record:
        """What an identifier gets: these rows and the history that their lags need, and nothing else."""
        first = max(self.rows.start - max(column.lag for column in columns), 0)
        return self.record.head(self.rows.stop).tail(first)


class Split(NamedTuple):
    train: Part
    test: Part
    second: Part | None = None  # a further test


def hold_out(part: Part, rows: range) -> Split:
    """Some of a part's rows become the test. The training record lacks their outputs, so no lag can reach them."""
    record = part.record.head(part.rows.stop)
    if rows.stop == len(record):
        train = Part(record.head(rows.start), range(part.rows.start, rows.start), part.truth)
        return Split(train, Part(record, rows, part.truth))
    y = record.y.copy()
    y[rows.start : rows.stop] = np.nan
    return Split(part._replace(record=replace(record, y=y)), Part(record, rows, part.truth))
