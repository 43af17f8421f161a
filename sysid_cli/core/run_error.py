"""The error of a model's runs over scaled rows, as training needs it: with its slope and its curvature."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sysid_cli.core.lags import Regression
from sysid_cli.core.record import Array, Indices

BLOCK = 512  # rows of the Jacobian that are held at once
# A model without limits of its own is held this many spans from the data while it trains. That keeps the error
# of an unstable start finite, and is too far out for a fit to make use of.
GUARD = 10.0


def depths_of(rows: Regression) -> Indices:
    """For each row, how many come before it without a gap."""
    index = np.arange(len(rows))
    return index - np.maximum.accumulate(np.where(np.diff(rows.rows, prepend=-2) != 1, index, 0))


def guarded(y: Array) -> tuple[float, float]:
    guard = GUARD * (float(np.ptp(y)) or 1.0)
    return float(y.min() - guard), float(y.max() + guard)


@dataclass(frozen=True)
class RunError(ABC):
    """Runs start again from measurements at gaps, and every `horizon` rows."""

    x: Array
    y: Array
    depths: Indices  # for each row, how many rows were predicted since the last start

    @abstractmethod
    def walk(self, weights: Array, start: int, stop: int, predictions: Array, jacobian: Array) -> None:
        """Predicts rows `start` to `stop`, just after those before them. Fills the Jacobian unless it is empty."""

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def horizon(self) -> int:
        """The longest run between two starts."""
        return int(self.depths.max()) + 1

    @property
    def block(self) -> int:
        return BLOCK

    def restarted(self, horizon: int | None) -> Self:
        return self if horizon is None or horizon >= self.horizon else replace(self, depths=self.depths % horizon)

    def thinned(self, rows: int) -> Self:
        """About so many of the rows, in whole runs from all over the record."""
        if rows >= len(self):
            return self
        runs = np.cumsum(self.depths == 0) - 1
        # Multiples of the golden ratio spread evenly, and never fall in step with a periodic signal.
        keep = runs * 0.6180339887498949 % 1.0 < rows / len(self)
        return replace(self, x=self.x[keep], y=self.y[keep], depths=self.depths[keep])

    def predictions(self, weights: Array) -> Array:
        predictions = np.empty(len(self))
        self.walk(weights, 0, len(self), predictions, np.empty((0, 0)))
        return predictions

    def mse(self, weights: Array) -> float:
        errors = self.y - self.predictions(weights)
        return float(errors @ errors) / len(self)

    def blocks(self, weights: Array) -> Iterator[tuple[Array, Array]]:
        """The Jacobian of the predictions, and the errors, a few rows at a time. Each overwrites the last."""
        jacobian, predictions = np.empty((self.block, len(weights))), np.empty(len(self))
        for start in range(0, len(self), len(jacobian)):
            stop = min(start + len(jacobian), len(self))
            self.walk(weights, start, stop, predictions, jacobian)
            yield jacobian[: stop - start], self.y[start:stop] - predictions[start:stop]

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        """JᵀJ and Jᵀe, as means over the rows."""
        curvature, slope = np.zeros((len(weights), len(weights))), np.zeros(len(weights))
        for jacobian, errors in self.blocks(weights):
            curvature += jacobian.T @ jacobian
            slope += errors @ jacobian
        return curvature / len(self), slope / len(self)
