"""Averaging a curve in bins."""

import numpy as np

from sysid_cli.core.record import Indices


def bin_starts(steps: Indices, size: int, changes: list[int]) -> Indices:
    """Cuts a curve into bins of up to `size` points. At each change they start anew from 1, to keep its peak."""
    doubling = 2 ** np.arange(size.bit_length()) - 1  # the starts of bins of 1, 2, 4... points
    after_changes = np.searchsorted(steps, changes)[:, None] + doubling
    starts = np.union1d(np.arange(0, len(steps), size), after_changes)
    return starts[starts < len(steps)]
