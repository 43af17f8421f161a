"""From the times of the rows to the sampling step and its breaks, or onto an even grid."""

from typing import NamedTuple

import numpy as np

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array, Indices

MAX_GRID = 50_000_000  # rows
MONTH_AT_LEAST = 27 * 86_400.0


class Sampling(NamedTuple):
    step: float  # negative if the newest row comes first, and NaN for a single row
    breaks: Indices  # the rows that do not come one step after the row before
    coarse: bool = False  # whether the stamps have too few digits to show each step


def find_sampling(elapsed: Array, coarsest: float = np.inf) -> Sampling:
    """Jitter is no break, nor is the rounding of stamps to a resolution of at most `coarsest`."""
    steps = np.diff(elapsed)
    if len(steps) and steps.min() == steps.max():
        return Sampling(_shortest(steps[0], 0), np.zeros(0, np.int64))
    known = steps[~np.isnan(steps)]
    usual = float(np.quantile(known, 0.5, method="lower")) if len(known) else np.nan
    uneven = ~(np.abs(steps - usual) <= abs(usual) / 2)
    # A few long steps could also be rounding, but lost rows are the safer reading.
    if uneven.sum() >= min(8, len(steps) / 4 + 1) and (even := _behind_coarse_stamps(elapsed, coarsest)):
        return even
    if uneven.any():
        # After one stamp that is early, late or repeated, the next is on time again.
        slipped = uneven[1:] & uneven[:-1] & (np.abs(steps[1:] + steps[:-1] - 2 * usual) <= abs(usual) / 2)
        slipped &= steps[1:] * steps[:-1] >= 0
        uneven &= ~(np.append(slipped, False) | np.append(False, slipped))
    even_steps = steps[~uneven]
    if len(even_steps):
        usual = _shortest(even_steps.mean(), np.ptp(even_steps) / len(even_steps))
    return Sampling(usual, np.flatnonzero(uneven) + 1)


def _behind_coarse_stamps(elapsed: Array, coarsest: float) -> Sampling | None:
    """The even sampling that gives these stamps once they are rounded, if there is one."""
    steps = np.diff(elapsed)
    if np.isnan(steps).any() or not (steps > 0).any() or steps[steps > 0].min() > coarsest:
        return None
    resolution = np.maximum(steps[steps > 0].min(), _last_digit(elapsed))
    small = (steps >= 0) & (steps <= 2.2 * resolution[1:])
    gaps = (steps < 0) | (steps > steps[small].mean() + 1.1 * resolution[1:])
    if gaps.mean() > 0.1:
        return None
    # Weighted least squares: one slope, and an offset for each stretch between gaps.
    stretch, weights = np.append(0, np.cumsum(gaps)), resolution**-2.0
    rows, times = (
        values - (np.bincount(stretch, weights * values) / np.bincount(stretch, weights))[stretch]
        for values in (np.arange(len(elapsed)), elapsed)
    )
    step = float((weights * rows) @ times / ((weights * rows) @ rows))
    if (np.abs(times - step * rows) > 0.65 * resolution).any():  # rounding moves a stamp by half the resolution
        return None
    return Sampling(_shortest(step, resolution.min() / np.bincount(stretch).max()), np.flatnonzero(gaps) + 1, True)


def _last_digit(values: Array) -> Array:
    """What the last digit of each is worth, if all are rounded to a few significant digits."""
    first = 10 ** np.floor(np.log10(np.maximum(np.abs(values), 1e-300)))
    for digits in range(2, 8):
        unit = first / 10 ** (digits - 1)
        if np.allclose(values / unit, np.round(values / unit), rtol=0, atol=1e-6):
            return unit
    return np.zeros(len(values))


def _shortest(value: float, tolerance: float) -> float:
    """The number with the fewest digits that the stamps cannot tell from `value`."""
    tolerance = min(tolerance, 0.01 * abs(value)) + 1e-12 * abs(value)
    return next((r for digits in range(1, 15) if abs((r := float(f"{value:.{digits}g}")) - value) <= tolerance), value)


def same_step(one: float, other: float) -> bool:
    """Clocks jitter, and months differ by up to three days."""
    return abs(one - other) <= (0.11 if min(one, other) >= MONTH_AT_LEAST else 0.025) * max(one, other)


def even_grid(elapsed: Array, anchor: float, step: float) -> Array:
    """Times that cover the sorted `elapsed` at this step, and pass through `anchor`."""
    first, last = np.ceil((elapsed[0] - anchor) / step - 0.25), np.floor((elapsed[-1] - anchor) / step + 0.25)
    if last - first > MAX_GRID:
        raise InputError(f"a step of {step:g} gives over {MAX_GRID:,} rows. Give --resample a longer one.")
    return anchor + step * np.arange(first, last + 1)


def held(values: Array, elapsed: Array, grid: Array, step: float) -> Array:
    """The value in force at each time of the grid."""
    known = ~np.isnan(values)
    spacings = np.diff(np.unique(elapsed))
    # A stamp that jitter puts just after a time of the grid still belongs to it.
    slack = 0.499 * min(step, float(np.median(spacings)) if len(spacings) else step)
    return np.append(np.nan, values[known])[np.searchsorted(elapsed[known], grid + slack, side="right")]


def averaged(values: Array, elapsed: Array, grid: Array, step: float) -> Array:
    """The mean of the values within half a step of each time of the grid, or NaN if there is none."""
    nearest = np.floor((elapsed - grid[0]) / step + 0.5 + 1e-9).astype(np.int64)
    used = ~np.isnan(values) & (nearest >= 0) & (nearest < len(grid))
    with np.errstate(invalid="ignore"):
        return np.bincount(nearest[used], values[used], len(grid)) / np.bincount(nearest[used], minlength=len(grid))
