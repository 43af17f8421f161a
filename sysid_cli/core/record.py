"""A recording of a system: simulated or measured."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Table = dict[str, NDArray[Any]]  # columns of equal length, by name


class WeightSpan(NamedTuple):
    """A plant's weights over some samples: one row for each sample, or a single row for all."""

    samples: range
    weights: Array


@dataclass(frozen=True)
class Truth:
    """What only a simulation knows. It serves to score a model, never to fit one."""

    output: Array  # without the noise: a vector, or rows × outputs
    noise_variance: float | Array = 0.0  # of each output
    # The weights of u[k], u[k-1], ...: one row for each sample, or a single row if they never change.
    # A long, changing plant gives a function that yields them span by span, so that they need not all be held.
    weights: Array | Callable[[], Iterable[WeightSpan]] | None = None
    plant: Any = None  # the `Plant` that made the record
    # With noise in the equation: the output when the noise is switched off at each of the given samples.
    undisturbed: Callable[[Indices], Array] | None = None

    def weight_spans(self) -> Iterable[WeightSpan]:
        """Consecutive spans that cover all samples. There are none if the weights are unknown."""
        if self.weights is None:
            return []
        return self.weights() if callable(self.weights) else [WeightSpan(range(len(self.output)), self.weights)]


@dataclass(frozen=True)
class Record:
    """Inputs and outputs at equal time steps. NaN marks a missing value."""

    y: Array  # rows × outputs. A single output may be given as a vector.
    inputs: dict[str, Array] = field(default_factory=dict)
    outputs: tuple[str, ...] = ("y",)
    time: NDArray[np.datetime64] | None = None
    breaks: tuple[int, ...] = ()  # rows that do not follow on from the row before
    at_rest: bool = False  # every signal was zero before the first row
    time_name: str | None = None  # the column of times. If it holds plain numbers, `time` is None.
    step: float | None = None  # between its rows: in seconds, or in the unit of those numbers
    dropouts: bool = False  # a missing output is known to lie within a recording, and not to part two

    def __post_init__(self) -> None:
        object.__setattr__(self, "y", self.y.reshape(len(self.y), len(self.outputs)))

    def __len__(self) -> int:
        return len(self.y)

    @property
    def signals(self) -> dict[str, Array]:
        """The outputs and then the inputs, by name."""
        return dict(zip(self.outputs, self.y.T, strict=True)) | self.inputs

    def output(self, name: str) -> Array:
        return self.y[:, self.outputs.index(name)]

    def head(self, rows: int) -> Self:
        """The first rows, with nothing left of the others."""
        return self._taken(slice(rows), [row for row in self.breaks if row < rows], self.at_rest)

    def tail(self, first: int) -> Self:
        """The measurements from row `first` on."""
        breaks = [row - first for row in self.breaks if row > first]
        return self._taken(slice(first, None), breaks, self.at_rest and first == 0)

    def take(self, rows: Indices) -> Self:
        """These rows alone, with a break wherever they do not follow on."""
        breaks = np.flatnonzero((np.diff(rows) != 1) | np.isin(rows[1:], self.breaks)) + 1
        return self._taken(rows, breaks.tolist(), self.at_rest and 0 in rows[:1])

    def parted_at(self, missing: NDArray[np.bool_]) -> Self:
        """With a break after each of these rows, so that neither a lag nor a run reaches across them."""
        after = np.flatnonzero(missing[:-1] & ~missing[1:]) + 1
        return replace(self, breaks=tuple(sorted({*self.breaks, *after.tolist()}))) if len(after) else self

    def parted_at_gaps(self) -> Self:
        """A missing value may part two recordings."""
        return self.parted_at(np.isnan(sum(self.inputs.values(), self.y.sum(axis=1))))

    def padded(self, rows: int) -> Self:
        """As if each recording had been steady at its first values for so many rows before it."""
        if not rows:
            return self
        firsts, repeats = [0, *self.breaks], np.ones(len(self), np.int64)
        repeats[firsts] += rows
        breaks = [row + count * rows for count, row in enumerate(self.breaks, 1)]
        return self._taken(np.repeat(np.arange(len(self)), repeats), breaks, False)

    def renamed(self, outputs: Sequence[str], inputs: Sequence[str]) -> Self:
        return replace(self, outputs=tuple(outputs), inputs=dict(zip(inputs, self.inputs.values(), strict=True)))

    def ages(self) -> Indices:
        """For each row, how many rows of its unbroken stretch come before it."""
        return np.concatenate([np.arange(length) for length in np.diff([0, *self.breaks, len(self)])])

    def _taken(self, rows: slice | Indices, breaks: list[int], at_rest: bool) -> Self:
        inputs = {name: values[rows] for name, values in self.inputs.items()}
        time = None if self.time is None else self.time[rows]
        return replace(self, y=self.y[rows], inputs=inputs, time=time, breaks=tuple(breaks), at_rest=at_rest)
