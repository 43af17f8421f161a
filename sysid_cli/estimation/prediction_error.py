"""The prediction error of a system's runs, as training needs it: with its gradient and its curvature."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.core.rollout import BLOCK, Rollout, sane_range
from sysid_cli.core.runs import Runs
from sysid_cli.core.system import System

# Predictions are held this many spans from the data in training. That keeps the error of an unstable start finite,
# and is too far out for a fit to make use of.
GUARD = 10.0
DIFFERENCE = 1e-7  # the relative step of a finite difference: about the square root of the rounding error
MAD_TO_STD = 1.4826  # for Gaussian errors


class Parametrisation(NamedTuple):
    """θ as a function of the weights that are trained: to scale it, to fix a part, or to give it a structure."""

    start: Array
    theta: Callable[[Array], Array]
    jacobian: Callable[[Array], Array]  # a row for each entry of θ, and a column for each weight

    @classmethod
    def linear(cls, theta: Array, directions: Array) -> Self:
        """θ moves only along the columns of `directions`."""
        return cls(np.zeros(directions.shape[1]), lambda weights: theta + directions @ weights, lambda _: directions)


@dataclass(frozen=True)
class PredictionError:
    """A function of the weights: θ or its parametrisation, and then any first states that are estimated."""

    system: System
    runs: Runs
    scales: Array  # each output's error is divided by its own
    limits: Array
    parametrisation: Parametrisation | None = None
    estimates_starts: bool = False
    # Scaled errors beyond these count ever less, by the Cauchy loss c²·ln(1 + e²/c²). Without them, by e².
    cutoffs: Array | None = None

    @classmethod
    def of(cls, system: System, runs: Runs, scales: Array, parametrisation: Parametrisation | None = None) -> Self:
        return cls(system, runs, scales, sane_range(runs.y, GUARD), parametrisation)

    def __len__(self) -> int:
        """How many errors it sums."""
        return self.runs.count or 1

    def start(self) -> Array:
        """The weights that give the system as it is."""
        return self.parametrisation.start if self.parametrisation else self.system.theta

    def with_free_starts(self, weights: Array) -> tuple[Self, Array]:
        """The error with each run's first state among the weights, and those weights."""
        return replace(self, estimates_starts=True), np.append(weights, self.rollout(weights).first_states)

    def with_cutoffs(self, weights: Array, deviations: float) -> Self:
        """The robust error, which discounts what is so many standard deviations out at these weights."""
        errors = np.abs(self.errors(weights)).T
        typical = np.array([np.median(each[scored]) for each, scored in zip(errors, self.runs.scored.T, strict=True)])
        # Quantised or exact data have a median error of 0, and then every informative row would be an outlier.
        return replace(self, cutoffs=deviations * np.maximum(MAD_TO_STD * typical, 0.2 * errors.mean(axis=1)) + 1e-12)

    def balanced(self, weights: Array) -> Self:
        """Each output weighed by the size of its errors, as maximum likelihood would, within a factor of ten."""
        sizes = np.sqrt(np.square(self.errors(weights)).sum(axis=0) / self.runs.scored.sum(axis=0)) + 1e-14
        return replace(self, scales=self.scales * np.maximum(sizes / sizes.max(), 0.1))

    def rollout(self, weights: Array) -> Rollout:
        own = weights[: self._size]
        system = self.system.with_theta(self.parametrisation.theta(own) if self.parametrisation else own)
        starts = weights[self._size :].reshape(len(self.runs.starts), -1) if self.estimates_starts else None
        return Rollout(system, self.runs, self.limits, starts)

    def errors(self, weights: Array) -> Array:
        """Scaled, as rows × outputs, with 0 where there is none."""
        return self._errors(slice(None), self.rollout(weights).predictions())

    def mse(self, weights: Array) -> float:
        errors = self.errors(weights)
        if self.cutoffs is None:
            return float(np.vdot(errors, errors)) / len(self)
        return float((self.cutoffs**2 * np.log1p(np.square(errors / self.cutoffs))).sum()) / len(self)

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        """JᵀJ and Jᵀe, as means."""
        curvature: Any = 0.0
        gradient: Any = 0.0
        for _, jacobian, errors, factor in self.blocks(weights):
            flat, share = jacobian.reshape(errors.size, -1), factor / len(self)
            curvature += share * factor * (flat.T @ flat)
            gradient += share * (errors.ravel() @ flat)
        return curvature, gradient

    def blocks(self, weights: Array, length: int = BLOCK) -> Iterator[tuple[slice, Array, Array, float]]:
        """Some rows, their Jacobian, their errors and a factor of that Jacobian, all weighted as the loss asks."""
        for rows, predictions, jacobian in self._jacobians(weights, length):
            errors = self._errors(rows, predictions)
            if self.cutoffs is None and len(self.scales) == 1 and self.runs.is_all_measured:
                yield rows, jacobian, errors, 1 / self.scales.item()  # which spares a copy of the Jacobian
                continue
            shares = self.runs.scored[rows] * 1.0
            if self.cutoffs is not None:
                shares /= np.sqrt(1 + np.square(errors / self.cutoffs))
            yield rows, jacobian * (shares / self.scales)[:, :, None], errors * shares, 1.0

    @cached_property
    def _size(self) -> int:
        return len(self.start())

    def _errors(self, rows: slice, predictions: Array) -> Array:
        errors = (self.runs.y[rows] - predictions) / self.scales
        return errors if self.runs.count == self.runs.y.size else np.where(self.runs.scored[rows], errors, 0.0)

    def _jacobians(self, weights: Array, length: int) -> Iterator[tuple[slice, Array, Array]]:
        rollout = self.rollout(weights)
        if rollout.equations.derivatives is None:
            predictions, steps = rollout.predictions(), DIFFERENCE * np.maximum(np.abs(weights), 1.0)
            moved = np.stack([self.rollout(weights + step).predictions() for step in np.diag(steps)], axis=2)
            yield slice(0, len(self.runs)), predictions, np.nan_to_num(moved - predictions[:, :, None]) / steps
            return
        blocks = rollout.jacobians(self._seeds(rollout), length)
        if not self.parametrisation:
            yield from blocks
            return
        by_weight = self.parametrisation.jacobian(weights[: self._size])
        for rows, predictions, jacobian in blocks:
            flat = jacobian.reshape(predictions.size, -1)
            chained = flat[:, : len(by_weight)] @ by_weight
            if self.estimates_starts:
                chained = np.hstack([chained, flat[:, len(by_weight) :]])
            yield rows, predictions, chained.reshape(*predictions.shape, -1)

    def _seeds(self, rollout: Rollout) -> Array | None:
        system, (count, order) = rollout.system, rollout.first_states.shape
        if self.estimates_starts:
            return np.eye(count * order, len(system.theta) + count * order, len(system.theta)).reshape(count, order, -1)
        return system.first_state_derivatives(rollout.runs.x[self.runs.starts]) if order else None
