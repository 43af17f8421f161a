"""The steady state at which a system is linearised."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sysid_cli.core.calendar import LEVELS
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.system import System
from sysid_cli.fitted.control.derivatives import Ranges, derivatives_at, held_run, results_at, scales_at

ITERATIONS, HALVINGS = 30, 12  # of Newton's method, and of each of its steps
SETTLING = 20_000  # rows of a free run towards the steady state
STEADY = 1e-10  # the drift in one sample, as a share of a signal's scale, that counts as none
RESIDUE = 1e-12  # a value that settles at a smaller share of its scale is 0
SINGULAR = 1e-11  # an integrator leaves a singular value this small, and no steady state in that direction


@dataclass(frozen=True)
class OperatingPoint:
    """Every signal held at one value. Errors are 0, and calendar regressors are at their mean over the cycle."""

    system: System
    inputs: tuple[str, ...]
    ranges: Ranges
    values: Array  # of the outputs, the hidden states and the inputs

    @classmethod
    def near(cls, system: System, inputs: tuple[str, ...], signals: Mapping[str, float], ranges: Ranges) -> Self:
        """At these inputs and outputs, which need not be a steady state."""
        y, u = (np.array([signals[name] for name in names], float) for names in (system.outputs, inputs))
        start = cls(system, inputs, ranges, np.concatenate([y, np.zeros(system.order), u]))
        if system.order:
            row = start.point[None, : len(system.columns)]
            hidden = system.first_states(row)[0]
            if np.isnan(hidden).any():  # a row model sets its state in its first step
                hidden = results_at(system, np.append(row, hidden)[None])[0, len(system.outputs) :]
            return replace(start, values=np.concatenate([y, hidden, u]))
        return start

    @property
    def size(self) -> int:
        """How many results the system has: outputs and hidden states."""
        return len(self.system.outputs) + self.system.order

    @property
    def signals(self) -> dict[str, float]:
        return {name: float(self.values[place]) for name, place in self._named.items()}

    @property
    def hidden(self) -> Array:
        return self.values[len(self.system.outputs) : self.size]

    @cached_property
    def sources(self) -> Indices:
        """For each regressor and hidden state, its place among the values. Errors and the calendar have −1."""
        regressors = [self._named[c.signal] if c.role in ("output", "input") else -1 for c in self.system.columns]
        return np.array([*regressors, *range(len(self.system.outputs), self.size)], np.int64)

    @cached_property
    def point(self) -> Array:
        """The regressors and the hidden state."""
        point = np.append(self.values, 0.0)[self.sources]
        for place, column in enumerate(self.system.columns):
            if column.role == "calendar" and "_is_" in column.signal:
                point[place] = 1 / LEVELS[column.signal.partition("_")[0]]
        return point

    @property
    def derivatives(self) -> Array:
        """Of the results, by the regressors and the hidden state."""
        return self._local[1]

    @property
    def drift_slopes(self) -> Array:
        """The derivatives, by the values, of how far the outputs and the hidden state move in one sample."""
        slopes = np.zeros((self.size, len(self.values) + 1))  # the last column takes errors and the calendar
        np.add.at(slopes.T, self.sources, self.derivatives.T)
        return slopes[:, :-1] - np.eye(self.size, len(self.values))

    @cached_property
    def is_steady(self) -> bool:
        allowed = STEADY * self._scales[: self.size] + 1e-14 * np.abs(self.values[: self.size])
        return bool((np.abs(self._local[0] - self.values[: self.size]) <= allowed).all())

    def settled(self, held: Collection[str] = ()) -> Self:
        """The steady state nearby, by Newton's method, if it finds one.

        The inputs stay as they are, unless an output is `held`: then those inputs move that are not held too.
        """
        kept = held if set(held) & set(self.system.outputs) else self.inputs
        free = np.setdiff1d(np.arange(len(self.values)), [self._named[name] for name in kept])
        here, scales = self, self._scales
        with np.errstate(all="ignore"):
            for _ in range(ITERATIONS):
                if not len(free) or (closer := here._closer(free, scales)) is None:
                    break
                here = closer
        # A state that nothing drives ends at a rounding error, which would then be taken for its scale.
        residues = free[(here.values[free] != 0) & (np.abs(here.values[free]) < RESIDUE * scales[free])]
        if not len(residues):
            return here
        values = here.values.copy()
        values[residues] = 0.0
        return replace(here, values=values)

    def after_running(self) -> Self:
        """The mean of the second half of a long free run, which is near a steady state even if the run circles one."""
        with np.errstate(all="ignore"):
            ends = np.hstack(held_run(self.system, self.point, SETTLING))[SETTLING // 2 :].mean(axis=0)
        return replace(self, values=np.append(ends, self.values[self.size :])) if np.isfinite(ends).all() else self

    def _closer(self, free: Indices, scales: Array) -> Self | None:
        """One damped step, or None if that gets no closer."""
        slopes = self.drift_slopes * scales / scales[: self.size, None]
        drift = (self._local[0] - self.values[: self.size]) / scales[: self.size]
        if not np.isfinite(slopes).all() or not STEADY / 1000 < np.abs(drift).max() < np.inf:
            return None
        left, singular, right = np.linalg.svd(slopes[:, free], full_matrices=False)
        move = np.zeros(len(self.values))
        move[free] = -(drift @ left / np.where(singular > SINGULAR, singular, np.inf)) @ right * scales[free]
        trials = self.values + 0.5 ** np.arange(HALVINGS)[:, None] * move
        points = np.where(self.sources < 0, self.point, trials[:, self.sources])
        drifts = (results_at(self.system, points) - trials[:, : self.size]) / scales[: self.size]
        better = np.flatnonzero(np.linalg.norm(drifts, axis=1) < (1 - 1e-5) * np.linalg.norm(drift))
        return replace(self, values=trials[better[0]]) if len(better) else None

    @cached_property
    def _named(self) -> dict[str, int]:
        outputs = {name: place for place, name in enumerate(self.system.outputs)}
        return outputs | {name: self.size + place for place, name in enumerate(self.inputs)}

    @cached_property
    def _point_scales(self) -> Array:
        return scales_at(self.system, self.point, self.ranges)

    @cached_property
    def _local(self) -> tuple[Array, Array]:
        return derivatives_at(self.system, self.point, self._point_scales)

    @cached_property
    def _scales(self) -> Array:
        """Of the values."""
        scales = np.maximum(np.abs(self.values), 1.0)
        scales[len(self.system.outputs) : self.size] = self._point_scales[len(self.system.columns) :]
        for name, (low, high) in self.ranges.items():
            if high > low and name in self._named:
                scales[self._named[name]] = high - low
        return scales
