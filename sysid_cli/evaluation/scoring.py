"""The one scorer: a system's predictions of some rows, and their errors."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.record import Array, Indices
from sysid_cli.core.rollout import simulate
from sysid_cli.core.system import System
from sysid_cli.evaluation.splits import Part


class Score(NamedTuple):
    """Both arrays are rows × outputs. Errors are for each output, over the rows that have both values."""

    predictions: Array
    measured: Array
    diverged_at: int | None = None  # a row of the record

    @property
    def mse(self) -> Array:
        """NaN if the model diverged: the rows before that would flatter it."""
        if self.diverged_at is not None:
            return np.full(self.measured.shape[1], np.nan)
        return _means(np.square(self.predictions - self.measured))

    @property
    def ndei(self) -> Array:
        """The RMSE over the standard deviation of the measurements; NaN if they are constant."""
        measured = self.measured + 0 * self.predictions
        variances = _means(np.square(measured - _means(measured)))
        return np.sqrt(self.mse / np.where(variances > 0, variances, np.nan))


def score(system: System, part: Part, scored: Indices, horizon: int | None, limits: Array) -> Score:
    """Runs over the part's rows, and keeps the `scored` ones."""
    y, diverged_at = simulate(system, part.record, part.rows, horizon, limits)
    return Score(y[scored], part.record.y[scored], diverged_at)


def by_output(metrics: Mapping[str, Any], outputs: Sequence[str]) -> dict[str, Any]:
    """From values for each output to their mean and, if there are several, each as METRIC_OUTPUT."""
    means = {name: values[0] if len(values) == 1 else np.mean(values, axis=0) for name, values in metrics.items()}
    if len(outputs) == 1:
        return means
    return means | {f"{name}_{y}": each[i] for name, each in metrics.items() for i, y in enumerate(outputs)}


def _means(values: Array) -> Array:
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(counts, counts, np.nan))
