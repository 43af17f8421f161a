"""Which of many random new units or states would lower the error most, judged without training any.

This is the score (Lagrange multiplier) test: one Gauss-Newton step in the weights that lead out of a candidate, with
the network's own weights free to follow.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sysid_cli.core.record import Array, Indices
from sysid_cli.core.runs import Runs
from sysid_cli.identifiers.state._convergence import error_to_lower
from sysid_cli.identifiers.state._equations import Activation
from sysid_cli.identifiers.state._resizing import narrowed, places, widened
from sysid_cli.identifiers.state._system import StateSystem

STATES, UNITS = 8, 30  # candidates
RIDGE = 1e-7  # times the mean curvature: a longer step would leave the range in which the test holds


class Proposal(NamedTuple):
    system: StateSystem  # it still predicts as the network did
    gain: float  # the share of the MSE that the test expects each new state or unit to remove


class Screening:
    """Candidate states, and units of these kinds, for a network."""

    def __init__(self, system: StateSystem, kinds: Sequence[Activation], runs: Runs, rng: np.random.Generator) -> None:
        self._states, self._units = np.arange(system.shape.states), np.arange(system.shape.units)
        self.wide = widened(system, STATES, tuple(kind for kind in kinds for _ in range(UNITS // len(kinds))), rng)
        error, own = error_to_lower(self.wide, runs), places(self.wide.shape, self._states, self._units)
        mse = error.mse(self.wide.theta) + 1e-30
        with np.errstate(all="ignore"):
            curvature, gradient = (each / mse for each in error.normal_equations(self.wide.theta))
        if not np.isfinite(curvature.sum()):  # an unstable network's sensitivities overflow
            curvature, gradient = np.zeros_like(curvature), np.zeros_like(gradient)
        new = np.setdiff1d(np.flatnonzero(gradient), own)  # only those that lead out of a candidate act yet
        self._ridge = RIDGE * (curvature.diagonal()[own].mean() + 1) + 1e-13 * curvature.diagonal().max()
        acting = np.append(new, own)
        curvature = curvature[np.ix_(acting, acting)] + self._ridge * np.eye(len(acting))
        curvature, gradient = _without(curvature, gradient[acting], np.arange(len(new), len(acting)))
        self._left, self._count = (curvature[: len(new), : len(new)], gradient[: len(new)]), len(error)
        self._new = new

    def explained(self) -> float:
        """The share of the MSE that all candidates together remove, beyond what they would of white noise.

        The rest is our estimate of the noise floor.
        """
        curvature, gradient = self._left
        inverse = np.linalg.inv(curvature)
        by_chance = (len(gradient) - self._ridge * inverse.trace()) / self._count
        return float(np.clip(gradient @ inverse @ gradient - by_chance, 0.0, 1.0))

    def with_state(self) -> Proposal:
        choices = range(len(self._states), self.wide.shape.states)
        gains = [_gain(*self._left, self._out_of(state)) for state in choices]
        states = np.append(self._states, choices[int(np.argmax(gains))])
        return Proposal(narrowed(self.wide, states, self._units), max(gains))

    def with_units(self, kind: Activation, count: int) -> Proposal:
        """They are picked one by one, so that each adds to those before."""
        shape, units, left, gains = self.wide.shape, self._units, self._left, list[float]()
        choices = [unit for unit in range(len(units), shape.units) if shape.activations[unit] == kind]
        groups = {unit: self._out_of(shape.signals + unit) for unit in choices}
        for _ in range(min(count, len(groups))):
            gain, best = max((_gain(*left, group), unit) for unit, group in groups.items())
            units, left = np.append(units, best), _without(*left, groups.pop(best))
            gains.append(gain)
        return Proposal(narrowed(self.wide, self._states, units), float(np.mean(gains)))

    def _out_of(self, column: int) -> Indices:
        """Which of the new weights lead from this column of M, a state or a unit, into the network."""
        shape = self.wide.shape
        inner, outer, _ = shape.matrices(chosen := np.zeros(shape.size))
        inner[:, column : column + 1] = outer[:, column] = 1.0
        return np.flatnonzero(chosen[self._new])


def _gain(curvature: Array, gradient: Array, group: Indices) -> float:
    return float(gradient[group] @ np.linalg.solve(curvature[np.ix_(group, group)], gradient[group]))


def _without(curvature: Array, gradient: Array, group: Indices) -> tuple[Array, Array]:
    """JᵀJ and Jᵀe of what is left to gain once these weights have taken their step: the Schur complement."""
    follow = np.linalg.solve(curvature[np.ix_(group, group)], curvature[group]).T
    return curvature - follow @ curvature[group], gradient - follow @ gradient[group]
