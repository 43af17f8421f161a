"""Records for the identifiers that cannot run through missing values."""

import numpy as np

from sysid_cli.core.record import Record

SHORT_GAP = 5  # rows without an output that a run goes through


def without_gaps(record: Record) -> Record:
    """Without long stretches of missing outputs, after which a run starts again, as it does after a missing input."""
    missing = np.isnan(record.y).all(axis=1)
    if missing.any():
        runs = np.cumsum(np.diff(missing, prepend=False))
        record = record.take(np.flatnonzero(~(missing & (np.bincount(runs)[runs] > SHORT_GAP))))
    return record.parted_at(np.isnan(sum(record.inputs.values(), np.zeros(len(record)))))
