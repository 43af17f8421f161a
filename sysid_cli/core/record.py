"""A recording of a system: simulated or measured."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Table = dict[str, NDArray[Any]]  # columns of equal length, by name


@dataclass(frozen=True)
class Truth:
    """What only a simulation knows. It serves to score a model, never to fit one."""

    output: Array  # without the noise
    noise_variance: float = 0.0
    # The weights of u[k], u[k-1], ...: one row for each sample, or a single row if they never change.
    weights: Array | None = None
    plant: Any = None  # the `Plant` that made the record
    # With noise in the equation: the output when the noise is switched off at each of the given samples.
    undisturbed: Callable[[Indices], Array] | None = None


@dataclass(frozen=True)
class Record:
    """Inputs and an output at equal time steps. NaN marks a missing value."""

    y: Array
    inputs: dict[str, Array] = field(default_factory=dict)
    output_name: str = "y"
    time: NDArray[np.datetime64] | None = None
    breaks: tuple[int, ...] = ()  # rows that do not follow on from the row before
    at_rest: bool = False  # every signal was zero before the first row
    truth: Truth | None = None
    time_name: str | None = None  # the column of times. If it holds plain numbers, `time` is None.
    step: float | None = None  # between its rows: in seconds, or in the unit of those numbers

    def __len__(self) -> int:
        return len(self.y)

    def head(self, rows: int) -> Self:
        """The first rows, with nothing left of the others."""
        truth = self.truth
        if truth is not None:
            weights = None if truth.weights is None else truth.weights[:rows]
            truth = replace(truth, output=truth.output[:rows], weights=weights)
        return replace(
            self,
            y=self.y[:rows],
            inputs={name: values[:rows] for name, values in self.inputs.items()},
            time=None if self.time is None else self.time[:rows],
            breaks=tuple(row for row in self.breaks if row < rows),
            truth=truth,
        )

    def tail(self, first: int) -> Self:
        """The measurements from row `first` on."""
        return replace(
            self,
            y=self.y[first:],
            inputs={name: values[first:] for name, values in self.inputs.items()},
            time=None if self.time is None else self.time[first:],
            breaks=tuple(row - first for row in self.breaks if row > first),
            at_rest=self.at_rest and first == 0,
            truth=None,
        )

    def renamed(self, output: str, *inputs: str) -> Self:
        return replace(self, output_name=output, inputs=dict(zip(inputs, self.inputs.values(), strict=True)))

    def ages(self) -> Indices:
        """For each row, how many rows of its unbroken stretch come before it."""
        starts = np.zeros(len(self), np.int64)
        starts[list(self.breaks)] = self.breaks
        return np.arange(len(self)) - np.maximum.accumulate(starts)
