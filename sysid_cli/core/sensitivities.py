"""The k-step or free-run error of any model that gives its derivatives, and the derivatives of that error.

When predictions are fed back, a weight acts directly and through each earlier prediction:
dŷ[k]/dw = ∂f/∂w + Σ ∂f/∂y[k−lag] · dŷ[k−lag]/dw.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.compilation import specialise
from sysid_cli.core.lags import Regression
from sysid_cli.core.lanes import numbers
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.scaling import Scaling

BLOCK = 512  # rows of the Jacobian that are held at once
# A model without limits of its own is held this many spans from the data while it trains. That keeps the error
# of an unstable start finite, and is too far out for a fit to make use of.
GUARD = 10.0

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
class SimulationError:
    """The error of a model on scaled rows. It starts again from measurements at gaps and every `horizon` rows."""

    model: Differentiable
    x: Array
    y: Array
    lags: Indices  # of each regressor that is a past output; 0 for the others
    depths: Indices  # for each row, how many rows were predicted since the last start
    limits: tuple[float, float]

    @classmethod
    def of(cls, model: Differentiable, rows: Regression, scaling: Scaling) -> Self:
        """The free-run error."""
        x, y = np.ascontiguousarray(scaling.x(rows.x)), scaling.y(rows.y)
        lags = np.array([column.lag if column.role == "output" else 0 for column in rows.columns])
        index = np.arange(len(y))
        starts = np.where(np.diff(rows.rows, prepend=-2) != 1, index, 0)
        depths = (index - np.maximum.accumulate(starts)) * lags.any()
        guard = GUARD * (float(np.ptp(y)) or 1.0)
        return cls(model, x, y, lags, depths, model.limits or (y.min() - guard, y.max() + guard))

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def horizon(self) -> int:
        """The longest run between two starts."""
        return int(self.depths.max()) + 1

    def restarted(self, horizon: int | None) -> Self:
        return self if horizon is None or horizon >= self.horizon else replace(self, depths=self.depths % horizon)

    def thinned(self, rows: int) -> Self:
        """About so many of the rows, in whole runs from all over the record."""
        runs = np.cumsum(self.depths == 0) - 1
        # Multiples of the golden ratio spread evenly, and never fall in step with a periodic signal.
        keep = runs * 0.6180339887498949 % 1.0 < rows / len(self)
        return replace(self, x=self.x[keep], y=self.y[keep], depths=self.depths[keep])

    def predictions(self, weights: Array) -> Array:
        predictions = np.empty(len(self))
        self._walk(weights, 0, len(self), predictions, np.empty((0, 0)))
        return predictions

    def mse(self, weights: Array) -> float:
        errors = self.y - self.predictions(weights)
        return float(errors @ errors) / len(self)

    def blocks(self, weights: Array) -> Iterator[tuple[Array, Array]]:
        """The Jacobian of the predictions, and the errors, a few rows at a time. Each overwrites the last."""
        reach = int(self.lags[self.lags < self.horizon].max(initial=0))
        jacobian, predictions = np.empty((max(BLOCK, reach + 1), len(weights))), np.empty(len(self))
        for start in range(0, len(self), len(jacobian)):
            stop = min(start + len(jacobian), len(self))
            self._walk(weights, start, stop, predictions, jacobian)
            yield jacobian[: stop - start], self.y[start:stop] - predictions[start:stop]

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        """JᵀJ and Jᵀe, as means over the rows."""
        curvature, slope = np.zeros((len(weights), len(weights))), np.zeros(len(weights))
        for jacobian, errors in self.blocks(weights):
            curvature += jacobian.T @ jacobian
            slope += errors @ jacobian
        return curvature / len(self), slope / len(self)

    def _walk(self, weights: Array, start: int, stop: int, predictions: Array, jacobian: Array) -> None:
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
