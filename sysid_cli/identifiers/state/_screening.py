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
        self._new, self._count = np.setdiff1d(np.flatnonzero(gradient), own), len(error)
        self._ridge = RIDGE * (curvature.diagonal()[own].mean() + 1) + 1e-13 * curvature.diagonal().max()
        self._left = _without(curvature + self._ridge * np.eye(len(curvature)), gradient, own)

    def explained(self) -> float:
        """The share of the MSE that all candidates together remove, beyond what they would of white noise.

        The rest is our estimate of the noise floor.
        """
        inverse = np.linalg.inv(self._left[0][np.ix_(self._new, self._new)])
        by_chance = (len(self._new) - self._ridge * inverse.trace()) / self._count
        return float(np.clip(_gain(*self._left, self._new) - by_chance, 0.0, 1.0))

    def with_state(self) -> Proposal:
        choices = range(len(self._states), self.wide.shape.states)
        options = [(np.append(self._states, state), self._units) for state in choices]
        best, gain, _ = self._best(options, self._units, self._left)
        return Proposal(narrowed(self.wide, *options[best]), gain)

    def with_units(self, kind: Activation, count: int) -> Proposal:
        """They are picked one by one, so that each adds to those before."""
        kinds, units, left, gains = self.wide.shape.activations, self._units, self._left, list[float]()
        choices = [unit for unit in range(len(units), len(kinds)) if kinds[unit] == kind]
        for _ in range(min(count, len(choices))):
            best, gain, left = self._best([(self._states, np.append(units, unit)) for unit in choices], units, left)
            units, gains = np.append(units, choices.pop(best)), [*gains, gain]
        return Proposal(narrowed(self.wide, self._states, units), float(np.mean(gains)))

    def _best(
        self, options: list[tuple[Indices, Indices]], units: Indices, left: tuple[Array, Array]
    ) -> tuple[int, float, tuple[Array, Array]]:
        """Which option adds most to the network with these `units`, how much, and what is then left."""
        taken = places(self.wide.shape, self._states, units)
        groups = [np.setdiff1d(places(self.wide.shape, *option), taken) for option in options]
        gains = [_gain(*left, group) for group in groups]
        best = int(np.argmax(gains))
        return best, gains[best], _without(*left, groups[best])


def _gain(curvature: Array, gradient: Array, group: Indices) -> float:
    return float(gradient[group] @ np.linalg.solve(curvature[np.ix_(group, group)], gradient[group]))


def _without(curvature: Array, gradient: Array, group: Indices) -> tuple[Array, Array]:
    """JᵀJ and Jᵀe of what is left to gain once these weights have taken their step: the Schur complement."""
    follow = np.linalg.solve(curvature[np.ix_(group, group)], curvature[group]).T
    return curvature - follow @ curvature[group], gradient - follow @ gradient[group]
