"""Rows that would mislead a fit: spikes, dropouts, the join of two recordings, and long idle stretches."""

import itertools

import numpy as np
from numpy.typing import NDArray

from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.data.excitation import count_moves, moves
from sysid_cli.estimation.prediction_error import MAD_TO_STD

Mask = NDArray[np.bool_]

DEVIATIONS = 6.0  # of a jump that noise does not make
LONGEST_SPIKE, LONGEST_DROPOUT = 3, 200  # rows. A dropout repeats one value.
MOST_OUTLIERS = 0.05  # a larger share of the rows is the plant's own behaviour
NEIGHBOURS = 12  # on each side, whose changes say what is usual there
MOST_LAGS, MOVES_PER_LAG, FITTED_ROWS = 20, 8, 20_000
IDLE_SHARE, IDLE_HOLDS = 0.2, 8  # an idle stretch is that share of the record, and so many usual holds
SHORTEST_FREEZE, MOST_REPEATS = 12, 0.1  # rows; and the share of the other rows that may repeat the last reading
FEWEST_MOVES = 6  # in a test with fewer, the long holds are what shows the gain


def find_outliers(record: Record) -> Mask:
    """For each row and output, whether the output jumps there and back with no cause in the inputs.

    Without inputs nothing tells a fault from an event, so a time series has none.
    """
    outliers = np.zeros(record.y.shape, bool)
    for marks, y in zip(outliers.T, record.y.T, strict=True) if record.inputs else ():
        known = np.flatnonzero(~np.isnan(y))
        marks[known] = _excursions(y[known], *_unexplained_changes(record.take(known), y[known]))
        if marks.mean() > MOST_OUTLIERS:
            marks[:] = False
        marks[known] |= _frozen(y[known])
    return outliers


def parted(record: Record) -> Record:
    """With a break at each gap across which an output jumps, since that is likely to join two recordings."""
    known = np.flatnonzero(~np.isnan(record.y).any(axis=1))
    steps, changes = np.diff(known), np.abs(np.diff(record.y[known], axis=0))
    if (steps == 1).all() or not (steps == 1).any():
        return record
    jumps = (changes > 1.5 * steps[:, None] * np.quantile(changes[steps == 1], 0.99, axis=0)).any(axis=1)
    # Where the inputs are missing too, a recording may have ended without any jump.
    blank = np.isnan(np.array(list(record.signals.values()))).all(axis=0)
    blank[known[1:][jumps & (steps > 1)] - 1] = True
    return record.parted_at(blank)


def idle_rows(record: Record) -> Mask:
    """Most of each stretch in which nothing moves for far longer than elsewhere. They would outvote the test."""
    idle, each = np.zeros(len(record), bool), [moves(values) for values in record.inputs.values()]
    edges = np.unique(np.concatenate([[0, len(record)], record.breaks, *each])).astype(int)
    if sum(map(count_moves, record.inputs.values())) < FEWEST_MOVES:
        return idle
    usual = max(int(np.median(np.diff(edges))), 5)
    for start, stop in itertools.pairwise(edges.tolist()):
        # The response to the last move stays, and so does a run-up to the next.
        first, last = start + IDLE_HOLDS * usual * (start > 0), stop - max(2 * usual, 40) * (stop < len(record))
        if last - first > IDLE_SHARE * len(record):
            rest = np.r_[:first, last : len(record)]
            idle[first:last] = (
                np.nanstd(record.y[first:last], axis=0) < 0.25 * np.nanstd(record.y[rest], axis=0)
            ).all()
    return idle


def _frozen(y: Array) -> Mask:
    """Where a noisy sensor repeats one reading, and then catches up. At either end of its range, that is saturation."""
    marks, steps = np.zeros(len(y), bool), np.abs(np.diff(y))
    firsts = np.r_[0, np.flatnonzero(steps) + 1]
    lengths = np.diff(firsts, append=len(y))
    long = lengths >= SHORTEST_FREEZE
    if long.all() or np.sum(lengths[~long] - 1) > MOST_REPEATS * lengths[~long].sum():
        return marks
    usual = np.median(steps[steps > 0])
    for first, stop in zip(firsts[long], (firsts + lengths)[long], strict=True):
        if first >= NEIGHBOURS and y.min() < y[first] < y.max():
            before = np.abs(np.diff(y[first - NEIGHBOURS : first + 1], 2))
            marks[first + 1 : stop] = np.median(before) > 0.2 * usual and (
                stop == len(y) or steps[stop - 1] > 2 * usual
            )
    return marks


def _unexplained_changes(record: Record, y: Array) -> tuple[Array, Indices]:
    """Each row's change from the last, less what the inputs' changes explain. And the rows where an input pulses."""
    changes, inputs = (
        np.diff(y, prepend=y[0]),
        [np.nan_to_num(values - np.nanmean(values)) for values in record.inputs.values()],
    )
    sources, pulses = [], [np.zeros(0, np.int64)]
    for values in inputs:
        if lags := min(count_moves(values) // MOVES_PER_LAG, MOST_LAGS, 200 // len(inputs)):
            sources += [(np.diff(each, prepend=each[0]), lags) for each in (values, values**2)]
        if lags < 4:
            moved = moves(values)
            reverses = np.diff(np.sign(values[moved] - values[moved - 1])) != 0
            pulses.append(moved[:-1][reverses & (np.diff(moved) <= LONGEST_SPIKE + 1)])
    if sources and len(y) > 20 * len(sources):
        rows = slice(FITTED_ROWS)
        x = np.column_stack(
            [
                np.pad(each[rows], (lag, 0))[: len(y[rows])]
                for each, lags in sources
                for lag in range(min(lags, len(y) // (10 * len(sources))))
            ]
        )
        x, kept = x / (scales := np.linalg.norm(x, axis=0) + 1e-300), np.ones(len(x), bool)
        for _ in range(2):  # the second time without the spikes
            weights = np.linalg.solve(x[kept].T @ x[kept] + 1e-8 * np.eye(x.shape[1]), x[kept].T @ changes[rows][kept])
            left = np.abs(changes[rows] - x @ weights)
            kept = left <= max(2 * DEVIATIONS * float(np.median(left)), float(np.quantile(left, 0.9)))
        counts = [min(lags, len(y) // (10 * len(sources))) for _, lags in sources]
        for (each, _), own in zip(sources, np.split(weights / scales, np.cumsum(counts)[:-1]), strict=True):
            changes = changes - np.convolve(each, own)[: len(y)]
    return changes, np.concatenate(pulses)


def _excursions(y: Array, changes: Array, pulses: Indices) -> Mask:
    sizes, marks, steps = np.abs(changes), np.zeros(len(y), bool), np.abs(np.diff(y))
    if not steps.any():
        return marks
    # A coarse sensor, or data without noise, has a median change of 0.
    least = max(
        MAD_TO_STD * np.median(sizes), 0.5 * steps[steps > 0].min(), 0.004 * np.ptp(np.quantile(y, [0.02, 0.98]))
    )
    # Under feedback the input answers the output, so a kick of the controller alone would look like a jump.
    large = np.flatnonzero((sizes > DEVIATIONS * least) & (np.r_[0, steps] > 0.3 * sizes))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(sizes, NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1)
    jumps = (
        large[sizes[large] > DEVIATIONS * np.median(windows[large], axis=1)].tolist() if len(large) < len(y) / 4 else []
    )
    for place, first in enumerate(jumps):
        if marks[first - 1] or ((first - pulses >= 0) & (first - pulses <= 2 * LONGEST_SPIKE)).any():
            continue
        for last in jumps[place + 1 : place + 2 + LONGEST_SPIKE]:
            if last - first <= LONGEST_SPIKE:
                returns = abs(changes[first : last + 1].sum()) < 0.4 * sizes[first]
            else:
                stuck = last - first <= LONGEST_DROPOUT and not steps[first : last - 1].any()
                returns = stuck and changes[first] * changes[last] < 0 and steps[max(first - 5, 0) : first - 1].any()
            if returns:
                marks[first:last] = True
                break
    # At an end there is no way back to see.
    marks[-1] |= jumps[-1:] == [len(y) - 1] and not marks[-2]
    marks[0] |= (
        jumps[:1] == [1]
        and not marks[1]
        and sizes[1] > 5 * sizes[2 : 2 + NEIGHBOURS].max(initial=0)
        and np.all(np.abs(y[0] - y[1:]) > 0.2 * sizes[1])
    )
    return marks
