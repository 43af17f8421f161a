"""Averaging a curve in bins."""

import numpy as np

from sysid_cli.core.record import Indices


def bin_starts(steps: Indices, size: int, changes: list[int]) -> Indices:
    """Cuts a curve into bins of up to `size` points. At each change they start anew from 1, to keep its peak."""
    firsts = np.searchsorted(steps, changes)[:, None] + 2 ** np.arange(size.bit_length()) - 1
    starts = np.union1d(np.arange(0, len(steps), size), firsts)
    return starts[starts < len(steps)]
