"""Numbers in a column that are no measurements: a logger's error codes, and totals below the table."""

import numpy as np
from numpy.typing import NDArray

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array

OVERFLOW = 1e30  # instruments write 9.9e37, or the largest float, for a reading out of range
_NINES = [float("9" * whole + "." + "9" * decimals) for whole in range(3, 10) for decimals in range(5)]
ERROR_CODES = {*_NINES, *(-code for code in _NINES), -99, -99.9, -99.99, -999.25, -32768, -32767, 32767, 65535}
MAX_TOTALS = 8  # rows


def error_codes(values: Array) -> NDArray[np.bool_]:
    """Where a signal holds an overflow, or a customary error code far from all its other values."""
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    if max(map(abs, ends)) < OVERFLOW and ERROR_CODES.isdisjoint(ends):
        return np.zeros(len(values), bool)
    found = np.abs(values) >= OVERFLOW
    if found.any() and (np.abs(values[~found]) > OVERFLOW / 1e6).any():  # the signal itself is that large
        found = np.abs(values) > 1e300
    sound = values[~found & ~np.isnan(values)]
    suspect = np.isin(sound, list(ERROR_CODES))
    others = sound[~suspect]
    for code in np.unique(sound[suspect]) if len(others) else ():
        share, spread = np.mean(sound == code), np.ptp(others)
        is_far = code < others.min() - spread / 2 or code > others.max() + spread
        if not is_far or (spread == 0 and share > 0.05):  # the second is a signal of two levels
            continue
        if share > 0.2 and (code > 0 or len(np.unique(others)) < 10):
            raise InputError(
                f"{share:.0%} of the values are {code:g}, which could be a level or an error code. "
                f"Give --missing {code:g}, or --missing none to keep them."
            )
        found |= values == code
    return found


def closing_totals(signals: list[Array]) -> int:
    """How many of the last rows hold statistics of the rows above, a sum or a mean among them."""
    length = len(signals[0])
    if length < 3 * MAX_TOTALS:
        return 0
    tails = np.column_stack([values[-MAX_TOTALS:] for values in signals])
    bodies = [values[:-MAX_TOTALS] for values in signals]
    bodies = [body[~np.isnan(body)] if np.isnan(body.sum()) else body for body in bodies]
    if not all(map(len, bodies)):
        return 0
    spread = np.array([body[:: len(body) // 10_000 + 1].std() for body in bodies])
    # One signal alone meets its mean by chance too often for a loose match.
    tolerance = spread * (2e-3 if (spread > 0).sum() > 1 else 1e-5) + 1e-12 * np.abs(np.nan_to_num(tails)).max(axis=0)
    totals, counts = np.array([body.sum() for body in bodies]), np.array([len(body) for body in bodies])

    def match(rows: Array, *statistics: Array) -> NDArray[np.bool_]:
        return np.any([(np.abs(rows - each) <= tolerance).all(axis=1) for each in statistics], axis=0)

    for first in range(MAX_TOTALS if spread.any() else 0):
        rows, total = tails[first:], totals + np.nansum(tails[:first], axis=0)
        mean = total / (counts + (~np.isnan(tails[:first])).sum(axis=0))
        if not (is_total := match(rows, total, mean)).any():
            continue
        above = np.column_stack([values[: -len(rows)] for values in signals])
        others = [each(above, axis=0) for each in (np.nanmin, np.nanmax, np.nanmedian, np.nanstd)]
        others += [np.nanstd(above, axis=0, ddof=1), np.full(len(signals), len(above))]
        # Signals that come to rest at their means, as at zero, have been there before.
        if match(rows, total, mean, *others).all() and not match(above, rows[is_total][0]).any():
            return len(rows)
    return 0
