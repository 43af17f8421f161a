"""Error measures, and what counts as blowing up."""

import numpy as np

from sysid_cli.core.record import Array, Indices

BLOW_UP = 1000.0


def sane_range(y: Array) -> tuple[float, float]:
    """A model has diverged once it predicts a thousand times the span of `y` away from it."""
    low, high = float(np.nanmin(y)), float(np.nanmax(y))
    span = high - low or abs(high) or 1.0
    return low - BLOW_UP * span, high + BLOW_UP * span


def mse(prediction: Array, target: Array) -> float:
    return float(np.mean(np.square(prediction - target)))


def ndei(mean_squared_error: float, target: Array) -> float:
    """The RMSE over the standard deviation of the targets; NaN if they are constant."""
    spread = float(np.std(target))
    return float(np.sqrt(mean_squared_error)) / spread if spread > 0 else np.nan


def bin_starts(steps: Indices, size: int, changes: list[int]) -> Indices:
    """Cuts a curve into bins of up to `size` points. At each change they start anew from 1, to keep its peak."""
    firsts = np.searchsorted(steps, changes)[:, None] + 2 ** np.arange(size.bit_length()) - 1
    starts = np.union1d(np.arange(0, len(steps), size), firsts)
    return starts[starts < len(steps)]
