"""The samples that the prequential protocol streams. For several runs at once, each array holds `LANES`."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from sysid_cli.core.compilation import kernel
from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column, Regression, complete_rows, regressions, signal_of
from sysid_cli.core.record import Array
from sysid_cli.evaluation.splits import Split
from sysid_cli.identifiers.adaptive._model import NO_OFFSETS, RowView
from sysid_cli.runtime.simd import LANES, WIDTH, empty, zeros

HELD = 2**18  # true weights of a run that are kept for the next method. More are made again, span by span.


class Schedule:
    """What all runs share: which rows are learnt, where their regressors stand, and the windows that are scored."""

    def __init__(self, split: Split, columns: tuple[Column, ...]) -> None:
        (record, tested, truth), self.columns = split.test, columns
        self.span = range(split.train.rows.start, tested.stop)
        self.steps = self.span.start + np.flatnonzero(complete_rows(record, columns)[self.span.start : tested.stop])
        count, self.scored = len(self.steps), int(np.searchsorted(self.steps, tested.start))
        if self.scored == count:
            raise InputError("no test row has all its lags. Shorten them, or test on more rows.")
        unbroken = self.steps[-1] - self.steps[0] == count - 1
        self.which: Any = slice(self.steps[0], self.steps[-1] + 1) if unbroken else self.steps  # a slice makes no copy
        self.seen = np.maximum(np.arange(count), 1.0)  # rows learnt before each, for the theory
        self.changes = truth.plant.changes(len(record)) if truth else []

        windows = {
            "steady": (max(self.scored, count - max(count // 4, 1)), count),
            "transient": (0, max(count // 10, 1)),
            "one_step": (self.scored, count),
        }
        if self.changes and (first := int(np.searchsorted(self.steps, self.changes[0]))) < count:
            windows["after_change"] = (first, min(first + max(count // 10, 1), count))
        self.windows, self.bounds = list(windows), np.array(list(windows.values()), np.int64)

        # The signals stand one after another, each running backwards and followed by the zeros before its start.
        self.reach = max(column.lag for column in columns)
        self.signals = list(dict.fromkeys(column._replace(lag=0) for column in columns))
        places = {signal: index * (len(record) + self.reach) for index, signal in enumerate(self.signals)}
        offsets = np.array([places[column._replace(lag=0)] + column.lag for column in columns], np.int64)
        self.starts = len(record) - 1 - self.steps + offsets[0]
        self.offsets = NO_OFFSETS if (np.diff(offsets) == 1).all() else offsets - offsets[0]
        # True weights are those of one input's lags.
        is_fir = [signal.role for signal in self.signals] == ["input"]
        self.lags = np.array([column.lag for column in columns]) if is_fir else None


class TrueWeights(NamedTuple):
    """Of some rows. Each array has one entry for each of them, or one for all."""

    rows: range
    modelled: Any  # of the model's regressors
    norms: Any  # the squared norm of the rest, which no model of these lags can learn, and one over that of all


class Samples:
    """One output in a few runs."""

    def __init__(self, splits: Sequence[Split], schedule: Schedule, output: int, in_lanes: bool) -> None:
        self.schedule, self.output, self.in_lanes = schedule, output, in_lanes
        self.records = [split.test.record for split in splits]
        self.truths = [split.test.truth for split in splits if split.test.truth]
        self.plant = self.truths[0].plant if self.truths else None
        self.y = self._together([record.y[schedule.which, output] for record in self.records])
        self.clean = self.y[:0]
        if self.truths:
            self.clean = self._together([truth.output[schedule.which, output] for truth in self.truths])
        self.noise_variances = np.array([np.asarray(truth.noise_variance).item(output) for truth in self.truths])
        self.has_weights = bool(self.truths) and self.truths[0].weights is not None and schedule.lags is not None
        self._held: list[TrueWeights] = []

    @cached_property
    def rows(self) -> RowView:
        """The regressors, for a filter that slides over the signals."""
        schedule, length = self.schedule, len(self.records[0])
        values = zeros((len(schedule.signals), length + schedule.reach), self.y.dtype)
        for row, signal in zip(values, schedule.signals, strict=True):
            if signal.role != "error":
                self._interleave([signal_of(record, signal) for record in self.records], row[:length], backwards=True)
        return RowView(values.ravel(), schedule.starts, schedule.offsets)

    @cached_property
    def regression(self) -> Regression:
        """The regressors of the first run as a matrix, for any other model."""
        return regressions(self.records[0], self.schedule.columns)[self.output].within(self.schedule.span)

    def true_weights(self) -> Iterator[TrueWeights]:
        """Consecutive spans that cover all rows."""
        if self._held:
            yield from self._held
            return
        held, size, steps = [], 0, self.schedule.steps
        for spans in zip(*(truth.weight_spans() for truth in self.truths), strict=True):
            samples = spans[0].samples
            if rows := range(*steps.searchsorted([samples.start, samples.stop])):
                weights = np.array([span.weights for span in spans], float)
                if 1 < weights.shape[1] != len(rows):
                    weights = weights[:, steps[rows.start : rows.stop] - samples.start]
                yield (found := self._divided(rows, weights))
                if (size := size + found.modelled.size) <= HELD:
                    held.append(found)
        self._held = held if size <= HELD else []

    def _divided(self, rows: range, weights: Array) -> TrueWeights:
        """`weights` are runs × rows × taps."""
        lags, taps = self.schedule.lags, weights.shape[2]
        assert lags is not None
        norms = np.zeros((*weights.shape[:2], 2))
        whole = np.einsum("rkt,rkt->rk", weights, weights)
        norms[..., 1] = 1 / np.where(whole > 0, whole, np.nan)
        if len(lags) != taps or lags[0] or len(self.schedule.offsets):
            norms[..., 0] = np.square(np.delete(weights, lags[lags < taps], axis=2)).sum(axis=2)
            weights = np.pad(weights, [(0, 0), (0, 0), (0, 1)])[..., np.minimum(lags, taps)]
        return TrueWeights(rows, self._together(weights), self._together(norms))

    def _together(self, runs: Any) -> Any:
        together = empty(runs[0].shape, LANES if self.in_lanes else np.dtype(float))
        self._interleave(runs, together)
        return together

    def _interleave(self, runs: Any, target: Any, backwards: bool = False) -> None:
        """Spare lanes repeat the last run."""
        flat = [np.asarray(each, float).ravel() for each in runs]
        if {len(each) for each in flat} != {target.size}:
            raise ValueError("the runs differ in their number of samples or of weights")
        if self.in_lanes:
            flat = [each if each.flags.writeable else each.copy() for each in flat]  # numba needs them of one type
            _interleave((*flat, *flat[-1:] * (WIDTH - len(flat))), backwards, target.reshape(-1).view(float))
        else:
            target.reshape(-1)[:] = flat[0][::-1] if backwards else flat[0]


@kernel
def _interleave(runs: tuple[Array, ...], backwards: bool, target: Array) -> None:
    a, b, c, d, e, f, g, h = runs
    for k in range(len(a)):
        at = uint64(WIDTH * (len(a) - 1 - k if backwards else k))
        for lane, value in enumerate((a[k], b[k], c[k], d[k], e[k], f[k], g[k], h[k])):
            target[at + uint64(lane)] = value


def samples_of(splits: Sequence[Split], schedule: Schedule, in_lanes: bool) -> list[Samples]:
    """For each output."""
    return [Samples(splits, schedule, output, in_lanes) for output in range(len(splits[0].test.record.outputs))]
