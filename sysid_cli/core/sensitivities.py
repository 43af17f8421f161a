"""The k-step or free-run error of any model that gives its derivatives, and the derivatives of that error.

When predictions are fed back, a weight acts directly and through each earlier prediction:
dŷ[k]/dw = ∂f/∂w + Σ ∂f/∂y[k−lag] · dŷ[k−lag]/dw.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.compilation import specialise
from sysid_cli.core.lags import Regression
from sysid_cli.core.lanes import numbers
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.run_error import BLOCK, RunError, depths_of, guarded
from sysid_cli.core.scaling import Scaling

# These stand for a model's helpers in the template below.
value: Callable[[Any, Array, Array], float]
derivatives: Callable[[Any, Array, Array, Array, Array], None]


class Differentiable(NamedTuple):
    """A model that gives its derivatives, as two `inlined` helpers that work in scaled units.

    `value(parameters, weights, row)` predicts one row. `derivatives(parameters, weights, row, by_weight, by_row)`
    overwrites its last two arguments with the derivatives of that prediction. It is called only just after
    `value`, for the same row, so it may use what that left in scratch arrays among the `parameters`.
    """

    value: Callable[[Any, Array, Array], float]
    derivatives: Callable[[Any, Array, Array, Array, Array], None]
    parameters: Any
    limits: tuple[float, float] | None = None  # between which the model holds its predictions


@dataclass(frozen=True)
class SimulationError(RunError):
    """Of a model that feeds its predictions back."""

    model: Differentiable
    lags: Indices  # of each regressor that is a past output; 0 for the others
    limits: tuple[float, float]

    @classmethod
    def of(cls, model: Differentiable, rows: Regression, scaling: Scaling) -> Self:
        """The free-run error."""
        x, y = np.ascontiguousarray(scaling.x(rows.x)), scaling.y(rows.y)
        lags = np.array([column.lag if column.role == "output" else 0 for column in rows.columns])
        return cls(x, y, depths_of(rows) * lags.any(), model, lags, model.limits or guarded(y))

    @property
    def block(self) -> int:
        return max(BLOCK, int(self.lags[self.lags < self.horizon].max(initial=0)) + 1)

    def walk(self, weights: Array, start: int, stop: int, predictions: Array, jacobian: Array) -> None:
        walk = specialise(_simulation_error, value=self.model.value, derivatives=self.model.derivatives)
        row, by_row = np.empty((2, len(self.lags)))
        rows = (self.x, self.lags, self.depths, float(self.limits[0]), float(self.limits[1]))
        walk(self.model.parameters, weights, rows, start, stop, row, by_row, predictions, jacobian)


def _simulation_error(
    parameters: Any,
    weights: Array,
    rows: tuple[Array, Indices, Indices, float, float],
    start: int,
    stop: int,
    row: Array,
    by_row: Array,
    predictions: Array,
    jacobian: Array,
) -> None:
    """Predicts rows `start` to `stop`, and fills the Jacobian unless that is empty."""
    x, lags, depths, low, high = rows
    block = numbers(jacobian)
    for k in range(start, stop):
        for j in range(len(lags)):
            row[j] = predictions[k - lags[j]] if 0 < lags[j] <= depths[k] else x[k, j]
        prediction = value(parameters, weights, row)  # noqa: F821
        predictions[k] = low if prediction < low else high if prediction > high else prediction
        if len(block) == 0:
            continue
        total = block[k - start]
        if prediction < low or prediction > high:
            for i in range(len(total)):
                total[i] = 0.0
            continue
        derivatives(parameters, weights, row, total, by_row)  # noqa: F821
        for j in range(len(lags)):
            if 0 < lags[j] <= depths[k]:
                # A negative index finds the end of the block before, which is not yet overwritten.
                earlier, gain = block[k - start - lags[j]], by_row[j]
                for i in range(len(total)):
                    total[i] += gain * earlier[i]
