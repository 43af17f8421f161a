"""Calibrating prediction intervals, without fitting anything again.

The model is run over the record from many origins, which gives the spread of its errors at each lead. On rows that
it learnt they are too small. The folds of a cross-validation show by how much, and the widths grow by that factor.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import stdtrit

from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.rollout import Simulation
from sysid_cli.evaluation.intervals import LEVELS, Calibration, leads_of, normal_half_width

HORIZONS = (1, 5, 19, 73, 293, 1171, 4691)  # primes, so that the origins do not fall in step with a season
STRETCHES, STRETCH_ROWS = 12, (700, 4000)  # that stand for a long record, and their least and greatest length
ENOUGH_ROWS, MOST_OFFSETS = 4000, 8  # a shorter record is run several times, from other origins
BIN_EDGES = np.unique(np.ceil(1.4 ** np.arange(-1, 32)))  # errors at the leads from one edge to the next are pooled
SETTLED = 0.3  # a run has forgotten its start once it is within this share of the error from the free run
LONGEST_LEAD = 1 / 8  # of a series: at longer leads, the trend and mean that were fitted to it hide its wandering
STILL_GROWING = 1.5  # over the last tenfold rise of the lead, in which a random walk's error grows by 3.2
FEWEST_ERRORS = 10  # in a bin, and beyond a quantile for it to be trusted
FEWEST_FREEDOMS = 4.0
MIDDLE = len(LEVELS) // 2  # the level whose width stands for the size of the errors
ROUNDING = 1e-12  # the least half-width, as a share of the largest output


class Predictor(Protocol):
    @property
    def lag(self) -> int: ...

    def run(self, record: Record, rows: range, horizon: int | None = None) -> Simulation: ...


class HeldOut(NamedTuple):
    """What a cross-validation predicted. Each fold was run from its first row by models that did not learn it."""

    record: Record
    rows: tuple[Indices, ...]  # of each fold
    predictions: list[Array]  # for each fold, rows × outputs
    horizon: int | None


def calibrate(model: Predictor, record: Record, held_out: HeldOut | None, parameters: int = 0) -> Calibration | None:
    """None if the model can predict no measured row of the record.

    Without folds, the errors grow by Akaike's final prediction error for so many `parameters` that were fitted to
    this record. For a record that the model did not learn, give neither.
    """
    sample = _sample(record, model.lag)
    leads, errors, settled = _errors_by_lead(model, sample)
    counts = np.count_nonzero(~np.isnan(errors), axis=1).min(axis=1)
    if not counts.any():
        return None
    kept = counts >= min(FEWEST_ERRORS, counts.max())
    if not record.inputs and leads[-1] > (longest := max(LONGEST_LEAD * len(record), leads[kept][0])):
        kept, settled = kept & (leads <= longest), False
    leads, errors, counts = leads[kept], errors[kept], counts[kept]
    widths = np.array([_rising(np.array([*map(_half_widths, each)]), counts) for each in errors.transpose(2, 0, 1)])
    learnt = max(int((~np.isnan(record.y).any(axis=1)).sum()) - model.lag, 1)
    if held_out is not None:
        widths *= _optimism(model, held_out, learnt, leads, widths[:, :, MIDDLE])[:, :, None]
    else:
        share = min(parameters / (learnt * len(record.outputs)), 0.5)
        widths *= np.sqrt((1 + share) / (1 - share))
    least = np.maximum(ROUNDING * np.nanmax(np.abs(record.y), axis=0), 1e-300)
    widths = np.maximum(np.maximum.accumulate(np.maximum.accumulate(widths, axis=1), axis=2), least[:, None, None])
    # Errors that neither settle nor level off are taken to add up like a random walk.
    earlier, last = np.nanmean(np.abs(errors[[np.searchsorted(leads, leads[-1] / 10), -1]]), axis=1)
    grows = last > STILL_GROWING * earlier
    return Calibration(leads, LEVELS, widths, 0.5 * (grows & (not settled)), held_out is not None or not parameters)


def _sample(record: Record, lag: int) -> Record:
    length = int(np.clip(len(record) // (2 * STRETCHES), *STRETCH_ROWS)) + lag
    measured = np.flatnonzero(~np.isnan(record.y).all(axis=1))
    if len(measured) <= STRETCHES * length:
        return record
    starts = measured[np.linspace(0, len(measured) - length, STRETCHES).astype(int)]
    return record.take(np.unique(starts[:, None] + np.arange(length)))


def _errors_by_lead(model: Predictor, record: Record) -> tuple[Array, Array, bool]:
    """The middle lead of each bin, the errors as bins × rows × outputs, and whether the last bin holds for ever."""
    count = int(np.searchsorted(BIN_EDGES[:-1], len(record), "right"))
    middles = ((BIN_EDGES[:-1] + BIN_EDGES[1:] - 1) / 2)[:count]
    errors = np.full((count, *record.y.shape), np.nan)

    def run(start: int, horizon: int | None) -> tuple[Array, Indices]:
        predictions = model.run(record, range(start, len(record)), horizon).y
        leads, missed = leads_of(record, predictions, start, horizon), record.y - predictions
        rows, outputs = np.nonzero(~np.isnan(missed))
        bins = np.searchsorted(BIN_EDGES[:count], leads[rows, outputs], "right") - 1
        errors[bins, rows, outputs] = missed[rows, outputs]
        return missed, leads

    free, ages = run(model.lag, None)
    for horizon in (each for each in HORIZONS if each == 1 or each < len(record)):
        offsets = int(np.clip(ENOUGH_ROWS // len(record), 1, min(horizon, MOST_OFFSETS)))
        runs = [run(model.lag + horizon * offset // offsets, horizon) for offset in range(offsets)]
        missed, leads = np.array([each for each, _ in runs]), np.array([each for _, each in runs])
        late = (leads > horizon // 2) & (ages > 2 * leads) & ~np.isnan(missed + free)
        apart, size = (np.where(late, each, 0.0) ** 2 for each in (missed - free, free))
        if (apart.sum(axis=(0, 1)) < SETTLED**2 * size.sum(axis=(0, 1))).all():
            last = int(np.searchsorted(middles, horizon // 2, "right"))
            errors[last] = np.where(ages > horizon // 2, free, errors[last])
            return middles[: last + 1], errors[: last + 1], True
    return middles, errors, False


def _half_widths(errors: Array) -> Array:
    """Quantiles of the absolute errors, which stand in the order of their rows with NaN between them.

    Few errors, or ones that linger, say little about the tail. It is then at least that of Student's t.
    """
    sizes = np.abs(errors[~np.isnan(errors)])
    pairs = np.nan_to_num(np.array([errors[1:] + 0 * errors[:-1], errors[:-1] + 0 * errors[1:]]))
    lingering = (2 * np.sum(pairs[0] * pairs[1]) / (np.sum(pairs**2) or 1.0)) ** 2
    independent = max(len(sizes) * (1 - lingering) / (1 + lingering), FEWEST_FREEDOMS)
    trusted = np.minimum(LEVELS, max(1 - FEWEST_ERRORS / independent, 0.68))
    spreads = np.quantile(sizes, trusted) / [normal_half_width(level) for level in trusted]
    return np.asarray(np.maximum(np.quantile(sizes, LEVELS), spreads * stdtrit(independent, (1 + LEVELS) / 2)))


def _rising(values: Array, weights: Indices) -> Array:
    """The isotonic regression of each column, by its max-min formula."""
    sums, totals = np.cumsum(np.pad(values * weights[:, None], [(1, 0), (0, 0)]), axis=0), np.r_[0, np.cumsum(weights)]
    rising = np.zeros_like(values)
    for first in range(len(values)):
        means = (sums[first + 1 :] - sums[first]) / (totals[first + 1 :] - totals[first])[:, None]
        rising[first:] = np.maximum(rising[first:], np.minimum.accumulate(means[::-1])[::-1])
    return rising


def _optimism(model: Predictor, held_out: HeldOut, learnt: int, leads: Array, spreads: Array) -> Array:
    """As outputs × leads: the large errors of the folds, over those of the model on the same rows.

    `spreads` has the same shape, and holds the sizes of the model's own errors.
    """
    record = held_out.record
    predictions = np.full((2, *record.y.shape), np.nan)
    for rows, outside in zip(held_out.rows, held_out.predictions, strict=True):
        predictions[:, rows] = outside, model.run(record, range(rows[0], rows[-1] + 1), held_out.horizon).y[rows]
    errors, ratios = predictions - record.y, np.ones_like(spreads)
    for (output, at), spread in np.ndenumerate(spreads):
        pair, lag = errors[:, :, output], int(leads[at])
        if held_out.horizon is None and spread < (longest := spreads[output, -1]):
            # A measurement `lag` rows earlier takes away the part of a free run's error that lingers so long.
            pair = pair[:, lag:] - np.sqrt(1 - (spread / longest) ** 2) * pair[:, :-lag]
        if (pair := np.abs(pair[:, ~np.isnan(pair).any(axis=0)])).size:
            outer, inner = np.quantile(pair, [0.8, 0.9, 0.95], axis=1).sum(axis=0)
            ratios[output, at] = max(outer / inner, 1.0) if inner else 1.0
    # The excess variance has two parts that fall as 1/rows: the folds' models erred, and this one fitted some noise.
    # On new rows this one's two parts count, and it has learnt more rows than they did.
    taught = np.clip(sum(map(len, held_out.rows[1:])) - model.lag, learnt / 100, learnt)
    return np.asarray(np.sqrt(1 + (ratios**2 - 1) * 2 * taught / (taught + learnt)))
