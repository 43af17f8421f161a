"""Prediction intervals: how wide they are at each lead, and how they follow the errors that have been measured."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from sysid_cli.core.record import Array, Indices, Record

LEVELS = np.array([0.25, 0.5, 0.68, 0.8, 0.9, 0.95, 0.99, 0.999])
# The recent error is an exponential mean over so many runs of one step. Longer runs say more, so fewer are needed.
MEMORY, LEAST_MEMORY = 10.0, 6.0
ALLOWANCE = 1.15  # that mean is itself uncertain, which would cost a 95% interval about three points
OUTLIER = 2.0  # an error counts for at most this many half-widths of the 99% interval
NARROWEST = 0.75  # a quiet spell must not shrink the band to nothing before the next transient


@dataclass(frozen=True)
class Calibration:
    """Half-widths of intervals that are centred on the prediction."""

    leads: Array  # rising
    levels: Array  # rising
    half_widths: Array  # outputs × leads × levels
    growth: Array  # for each output: past the last lead, widths grow as this power of the lead
    held_out: bool  # false if it rests on training rows alone

    def plain(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def of_plain(cls, plain: dict[str, Any], outputs: int) -> Self:
        leads, levels, widths, growth = (
            np.array(plain[n], float) for n in ("leads", "levels", "half_widths", "growth")
        )
        return cls(leads, levels, widths.reshape(outputs, len(leads), len(levels)), growth.reshape(outputs),
                   bool(plain["held_out"]))  # fmt: skip

    def at(self, level: float, leads: Indices) -> Array:
        """The half-widths for leads that are given as rows × outputs."""
        # Linear in the normal quantile, which is exact for normal errors, and continues past the highest level.
        known, wanted = [0.0, *map(normal_half_width, self.levels)], normal_half_width(level)
        shares = np.array([np.interp(wanted, known, each) for each in np.eye(len(known))[1:]])
        return self._along(self.half_widths @ shares * max(wanted / known[-1], 1.0), leads)

    def recent_scale(self, errors: Array, leads: Indices, horizon: int) -> Array:
        """For each row and the one after the last: the size of the errors of earlier runs, over the calibrated size.

        The runs start every `horizon` rows. Nothing in a run, or after it, changes that run's scale.
        """
        edges = np.r_[0.0, (self.levels[1:] + self.levels[:-1]) / 2, 1.0]
        usual = self._along(self.half_widths @ np.diff(edges), leads)  # the mean absolute error
        sizes = np.minimum(np.abs(errors), OUTLIER * self.at(0.99, leads)) / usual
        starts, fading = np.arange(0, len(errors), horizon), 1 - 1 / max(MEMORY / horizon**0.5, LEAST_MEMORY)
        # Errors that are not measured count as usual ones, as do those before the first run.
        excess = np.add.reduceat(np.nan_to_num(sizes - 1), starts) / horizon
        weights = np.r_[0.0, (1 - fading) * fading ** np.arange(10 * MEMORY)]
        scales = 1 + np.column_stack([np.convolve(each, weights) for each in excess.T])
        return np.maximum(ALLOWANCE * scales[np.r_[np.arange(len(errors)) // horizon, len(starts)]], NARROWEST)

    def _along(self, widths: Array, leads: Indices) -> Array:
        within = [np.interp(at, self.leads, each) for at, each in zip(leads.T, widths, strict=True)]
        return np.asarray(np.column_stack(within) * np.maximum(leads / self.leads[-1], 1.0) ** self.growth)


def normal_half_width(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


def leads_of(record: Record, predictions: Array, start: int, horizon: int | None) -> Indices:
    """For a run from row `start`, as rows × outputs: how far each row lies past the last measurement that it used."""
    index = np.arange(len(record))
    restarts = (index <= start) | (record.ages() == 0) | ((index - start) % (horizon or len(record)) == 0)
    restarts[1:] |= np.isnan(predictions[:-1]).any(axis=1)
    origins = np.maximum.accumulate(np.where(restarts, index, 0))
    measured = np.maximum.accumulate(np.where(np.isnan(record.y), -1, index[:, None]))
    return np.asarray(index[:, None] - np.pad(measured, [(1, 0), (0, 0)], constant_values=-1)[origins])
