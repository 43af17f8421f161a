"""The samples that the prequential protocol streams. For several runs at once, each array holds `LANES`."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column, Regression, complete_rows, regressions, signal_of
from sysid_cli.core.record import Array, Record
from sysid_cli.evaluation.splits import Split
from sysid_cli.identifiers.adaptive._model import NO_OFFSETS, Rows
from sysid_cli.runtime.simd import pack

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

    def backwards(self, record: Record) -> Array:
        values = np.zeros((len(self.signals), len(record) + self.reach))
        for row, signal in zip(values, self.signals, strict=True):
            if signal.role != "error":
                row[: len(record)] = signal_of(record, signal)[::-1]
        return values.ravel()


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
        self.noise_variances = np.array([np.ravel(truth.noise_variance)[output] for truth in self.truths])
        self.has_weights = bool(self.truths) and self.truths[0].weights is not None and schedule.lags is not None
        self._held: list[TrueWeights] = []

    @cached_property
    def rows(self) -> Rows:
        """The regressors, for a filter that slides over the signals."""
        values = self._together([self.schedule.backwards(record) for record in self.records])
        return Rows(values, self.schedule.starts, self.schedule.offsets)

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
        return pack(runs) if self.in_lanes else np.array(runs[0], float, order="C")


def samples_of(splits: Sequence[Split], schedule: Schedule, in_lanes: bool) -> list[Samples]:
    """For each output."""
    return [Samples(splits, schedule, output, in_lanes) for output in range(len(splits[0].test.record.outputs))]
