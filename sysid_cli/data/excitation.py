"""How richly an input was moved, which limits what a model can learn of it."""

import numpy as np

from sysid_cli.core.record import Array, Indices, Record

NEAR = 0.05  # values within this share of the span of each other count as one level
STILL, STILL_ROWS = 0.25, 5  # of an output's typical slope, over at least so many rows
RARE = 0.02  # a level that holds a smaller share of the rows shows too little of the plant


def count_levels(values: Array) -> int:
    """At most about ten, for an input that takes all values."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values) or values[0] == values[-1]:
        return 1
    near, fewest, count = NEAR * (values[-1] - values[0]), max(RARE * min(len(values), 1000), 2), 0
    while len(values):
        ends = np.searchsorted(values, values + 2 * near, side="right")
        first = int(np.argmax(ends - np.arange(len(values))))
        if ends[first] - first < fewest:
            break
        # What lies just beside a level is the noise of its sensor.
        middle, count = np.median(values[first : ends[first]]), count + 1
        values = values[np.abs(values - middle) > 2 * near]
    return max(count, 2)


def moves(values: Array) -> Indices:
    """The rows at which it has moved by a good part of its span since the last such row."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < 2 or not (span := np.ptp(values[known])):
        return known[:0]
    # Crossing two lines of a coarse grid takes a real move, where jitter may cross one for ever.
    cells = np.floor((values[known] - values[known].min()) / (NEAR * span))
    rows, last = [], cells[0]
    for row in np.flatnonzero(np.diff(cells)) + 1:
        if abs(cells[row] - last) > 1:
            rows.append(row)
            last = cells[row]
    return known[rows]


def rows_before_a_move(record: Record) -> int:
    """Of any input."""
    return min([len(record), *(int(row) for values in record.inputs.values() for row in moves(values)[:1])])


def still_outputs(record: Record) -> list[int]:
    """The places of those that are seen to stand still from the first row until an input moves."""
    if (rows := min(rows_before_a_move(record) + 1, len(record) // 10, 1000)) < STILL_ROWS:
        return []
    squares = [np.convolve(y, np.linspace(1, -1, rows), "valid") ** 2 for y in record.y.T]
    return [i for i, each in enumerate(squares) if not np.isnan(each[0]) and each[0] < STILL**2 * np.nanmean(each)]


def count_moves(values: Array) -> int:
    """A ramp that goes on from row to row is one move."""
    rows = moves(values)
    after_a_hold = np.diff(rows, prepend=-9) > 3
    directions = np.sign(np.diff(values[rows], prepend=np.nan))
    return int(np.count_nonzero(after_a_hold | (np.diff(directions, prepend=0) != 0)))
