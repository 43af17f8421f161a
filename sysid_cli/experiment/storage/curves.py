"""Learning curves: from each run's squared errors to sums over runs, and from those to means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sysid_cli.core.compilation import kernel
from sysid_cli.core.record import Array, Indices, Table
from sysid_cli.evaluation.outcome import Curves
from sysid_cli.results.bins import bin_starts
from sysid_cli.runtime.simd import numbers, sum_of_lanes, where

MAX_STEPS = 10_000  # longer curves are averaged in bins
NO_BINS = np.zeros(0, np.int64)


def sum_curves(curves: Curves, steps: Indices, ok: NDArray[np.bool_], changes: list[int]) -> dict[str, Array]:
    """`RunBlock.sums` of the runs that are ok, from the curves of a block of runs."""
    if not (count := np.count_nonzero(ok)):
        return {}
    starts = bin_starts(steps, -(-len(steps) // MAX_STEPS), changes) if len(steps) > MAX_STEPS else NO_BINS
    firsts = steps[starts] if len(starts) else steps
    kept, sums = np.zeros(1, curves.values.dtype), np.empty((len(curves.names), 2, len(firsts)))
    kept.view(float)[: len(ok)] = ok
    _sum_over_runs(curves.values, kept, starts, sums)
    return {"step": firsts.astype(float), "runs": np.array([float(count)])} | dict(zip(curves.names, sums, strict=True))


def mean_curves(sums: dict[str, Array]) -> Table:
    """Rows of the curves table: the mean of each curve and its standard error."""
    runs, steps = int(sums["runs"][0]), sums["step"].astype(np.int64)
    table: Table = {"step": steps, "runs": np.full(len(steps), runs)}
    for name in [name for name in sums if name not in table]:
        mean, mean_square = sums[name] / runs
        spread = np.maximum(mean_square - mean * mean, 0.0)
        table[name], table[f"{name}_se"] = mean, np.sqrt(spread / (runs - 1 or np.nan))
    return table


@kernel
def _sum_over_runs(stored_curves: Any, stored_kept: Any, starts: Indices, sums: Array) -> None:
    """Each run's curve is first averaged in the bins, if any `starts` are given."""
    curves, kept = numbers(stored_curves), numbers(stored_kept)[0] > 0.0
    for c in range(len(curves)):
        curve = curves[c]
        for b in range(sums.shape[2]):
            if len(starts):
                stop, value = starts[b + 1] if b + 1 < len(starts) else len(curve), curve[starts[b]]
                for k in range(starts[b] + 1, stop):
                    value += curve[k]
                value /= stop - starts[b]
            else:
                value = curve[b]
            value = where(kept, value, 0.0)
            sums[c, 0, b], sums[c, 1, b] = sum_of_lanes(value), sum_of_lanes(value * value)
