"""Learning curves: from each run's squared errors to sums over runs, and from those to means."""

import numpy as np
from numpy.typing import NDArray

from sysid_cli.core.record import Array, Indices, Table
from sysid_cli.results.bins import bin_starts

MAX_STEPS = 10_000  # longer curves are averaged in bins


def sum_curves(curves: dict[str, Array], steps: Indices, ok: NDArray[np.bool_], changes: list[int]) -> dict[str, Array]:
    """`RunBlock.sums` of the runs that are ok, from curves with a row for each run of a block."""
    if not ok.any():
        return {}
    starts = bin_starts(steps, -(-len(steps) // MAX_STEPS), changes)
    sums = {"step": steps[starts].astype(float), "runs": np.array([float(ok.sum())])}
    for name, values in curves.items():
        if len(starts) < len(steps):
            values = np.add.reduceat(values, starts, axis=1) / np.diff(starts, append=len(steps))
        if not ok.all():
            values = np.where(ok[:, None], values, 0.0)
        sums[name] = np.stack([_tree_sum(values), _tree_sum(np.square(values))])
    return sums


def mean_curves(sums: dict[str, Array]) -> Table:
    """Rows of the curves table: the mean of each curve and its standard error."""
    runs, steps = int(sums["runs"][0]), sums["step"].astype(np.int64)
    table: Table = {"step": steps, "runs": np.full(len(steps), runs)}
    for name in [name for name in sums if name not in table]:
        mean, mean_square = sums[name] / runs
        spread = np.maximum(mean_square - mean * mean, 0.0)
        table[name], table[f"{name}_se"] = mean, np.sqrt(spread / (runs - 1 or np.nan))
    return table


def _tree_sum(values: Array) -> Array:
    while len(values) > 1:
        values = values[0::2] + values[1::2]
    return values[0]
