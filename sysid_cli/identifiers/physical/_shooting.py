"""Fitting parameters and first states together, on runs of any length.

From a poor guess a long run strays far from the data, and its error has many local minima. Short runs, each from a
state of its own, stay near the data (multiple shooting). So the runs start short and grow.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.rollout import Rollout, sane_range
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.estimation.scaling import moments_of
from sysid_cli.estimation.training import Trained, Training
from sysid_cli.identifiers.physical._bounded import Bounded
from sysid_cli.plants.physical._accuracy import runs_of
from sysid_cli.plants.physical._system import OdeSystem

ANCHORS = 16  # about so many rows can start a run, besides the first of each recording
SHORTEST_RUN = 16  # measured rows
GROWTH = 4  # of the runs' length, from one stage to the next
MOST_FIRST_STATES = 400  # values that are estimated at once: the work for a row grows with their square
GUARD = 100.0  # spans of the data. A poor guess strays far, and a prediction that is held has no derivative.
LINEAR_BELOW = 1 / 30  # of its guess. Above, a parameter moves by factors; below, it can pass through 0.
EPOCHS = 100


@dataclass(frozen=True, kw_only=True)
class Shot(OdeSystem):
    """θ is the parameters, and then the first state of each run."""

    starts: Array

    @property
    def theta(self) -> Array:
        return np.append(self.values, self.starts)

    def with_theta(self, theta: Array) -> Self:
        return replace(self, values=theta[: len(self.values)], starts=theta[len(self.values) :].reshape(-1, self.order))

    def first_states(self, rows: Array) -> Array:
        return self.starts

    def first_state_derivatives(self, rows: Array) -> Array:
        size = len(self.values)
        return np.eye(self.starts.size, size + self.starts.size, size).reshape(*self.starts.shape, -1)


class ShootingStage(NamedTuple):
    anchors: Indices  # which of them start its runs
    rows: Indices  # of the record
    runs: Runs


@dataclass(frozen=True)
class TrainingRows:
    """The rows that teach the model, and the anchors among them: the rows at which a run may start."""

    inputs: Array
    y: Array
    firsts: Indices  # of each stretch that is simulated in one run at last
    stops: Indices
    left_out: int  # stretches

    @classmethod
    def of(cls, record: Record, system: OdeSystem, horizon: int | None) -> Self:
        """A missing input ends a stretch, and a missing output does not."""
        inputs = system.dynamics.input_rows(record.inputs, len(record))
        missing = np.isnan(inputs.sum(axis=1))
        ages = record.parted_at(missing).ages()
        firsts = np.flatnonzero((ages % (horizon or len(record)) == 0) & ~missing)
        ends = np.append(np.union1d(firsts, np.flatnonzero(missing)), len(record))
        stops = ends[np.searchsorted(ends, firsts, "right")]
        measured = np.append(0, np.cumsum(np.count_nonzero(~np.isnan(record.y), axis=1)))
        counts = measured[stops] - measured[firsts]
        # Of equal stretches, those that are kept lie all over the record.
        tie_breaker = np.arange(len(counts)) * math.sqrt(2) % 1
        ranked = np.lexsort((tie_breaker, -counts))[: np.count_nonzero(counts)]
        kept = np.sort(ranked[: MOST_FIRST_STATES // system.order])
        return cls(inputs, record.y.astype(float), firsts[kept], stops[kept], len(ranked) - len(kept))

    @cached_property
    def scales(self) -> Array:
        return np.array([moments_of(each[~np.isnan(each)], False)[1] for each in self.y.T])

    @cached_property
    def limits(self) -> Array:
        return sane_range(self.y, GUARD)

    @cached_property
    def shortest(self) -> int:
        """The rows of the shortest run: more, if some have no measurement."""
        return math.ceil(SHORTEST_RUN / np.mean(~np.isnan(self.y).all(axis=1)))

    @cached_property
    def spacing(self) -> int:
        return max(self.shortest, math.ceil((self.stops - self.firsts).sum() / ANCHORS))

    @cached_property
    def anchors(self) -> Indices:
        stretches = zip(self.firsts, self.stops, strict=True)
        return np.concatenate([np.arange(a, max(b - self.shortest, a) + 1, self.spacing) for a, b in stretches])

    @cached_property
    def whole(self) -> ShootingStage:
        """The last stage, whose runs are long enough to cover each stretch in one."""
        return self.stage(self.spacing * len(self.anchors) + self.spacing)

    @cached_property
    def shorter(self) -> list[ShootingStage]:
        """The stages before the `whole`."""
        first = -round(math.log(self.spacing / self.shortest, GROWTH))
        lengths = (math.ceil(self.spacing * GROWTH**power) for power in range(first, ANCHORS.bit_length()))
        return [self.stage(length) for length in lengths if 2 * length <= (self.stops - self.firsts).max()]

    def stage(self, length: int) -> ShootingStage:
        """Runs that are shorter than the anchors' spacing leave out the rows between them."""
        stretch = np.searchsorted(self.firsts, self.anchors, "right") - 1
        chosen = np.flatnonzero((self.anchors - self.firsts[stretch]) % max(length, self.spacing) == 0)
        stops = np.minimum(self.anchors[chosen] + length, self.stops[stretch[chosen]])
        ages = np.concatenate([np.arange(count) for count in stops - self.anchors[chosen]])
        rows = np.repeat(self.anchors[chosen], stops - self.anchors[chosen]) + ages
        return ShootingStage(chosen, rows, runs_of(self.inputs[rows], self.y[rows], ages))


class Fit(NamedTuple):
    system: OdeSystem
    states: Array  # at each anchor

    def shot(self, stage: ShootingStage) -> Shot:
        return Shot(**self.system.definition(), starts=self.states[stage.anchors])


@dataclass(frozen=True)
class Shooting:
    rows: TrainingRows
    guess: Array  # of the parameters
    bounds: Array  # of the parameters: a row of lowest, and one of highest
    state_bounds: Array  # likewise for the states at the first row; equal where one is fixed

    def rollout(self, fit: Fit, stage: ShootingStage) -> Rollout:
        return Rollout(fit.shot(stage), stage.runs, self.rows.limits)

    def residuals(self, fit: Fit, stage: ShootingStage) -> Array:
        return stage.runs.y - self.rollout(fit, stage).predictions()

    def bounds_of(self, stage: ShootingStage) -> Array:
        """Of θ. Only the run that starts at the first row has bounds on its state."""
        opening = self.rows.anchors[stage.anchors] == 0
        states = np.where(opening[:, None], self.state_bounds[:, None], np.reshape([-np.inf, np.inf], (2, 1, 1)))
        return np.hstack([self.bounds, states.reshape(2, -1)])

    def descend(
        self, fit: Fit, stage: ShootingStage, precision: float, decay: float = 0.0, robust: float = 0.0
    ) -> tuple[Fit, Trained]:
        """`decay` holds back what the runs hardly show. A weight of 1 is a factor of e, or the spread of a state."""
        shot, (low, high) = fit.shot(stage), self.bounds_of(stage)
        spreads = np.maximum(fit.states.std(axis=0), 0.1 * np.abs(fit.states).mean(axis=0))
        units = np.append(LINEAR_BELOW * np.abs(self.guess), np.tile(spreads, len(stage.anchors)))
        units[units == 0] = 1.0
        start, free = np.clip(shot.theta, low, high), low < high
        # θ = origin + units·sinh(offset + weights): linear near the origin, and by factors far from it.
        origin = np.append(np.zeros_like(self.guess), start[len(self.guess) :])
        offset, lowest, highest = np.arcsinh((np.array([start, low, high]) - origin) / units)
        directions = np.eye(len(start))[:, free]

        def theta(weights: Array) -> Array:
            moved = offset + directions @ weights
            return np.where(moved <= lowest, low, np.where(moved >= highest, high, origin + units * np.sinh(moved)))

        def jacobian(weights: Array) -> Array:
            return np.asarray(directions * (units * np.cosh(offset + directions @ weights))[:, None])

        parametrisation = Parametrisation(np.zeros(np.count_nonzero(free)), theta, jacobian)
        error = PredictionError(shot, stage.runs, self.rows.scales, self.rows.limits, parametrisation)
        optimiser = Bounded((lowest - offset)[free], (highest - offset)[free], precision)
        tolerance = precision**2 / len(error)
        training = Training("free", EPOCHS, tolerance=tolerance, optimiser=optimiser, staged=False, robust=robust)
        trained = training.run(error, decay)
        found, states = theta(trained.weights), fit.states.copy()
        states[stage.anchors] = found[len(self.guess) :].reshape(len(stage.anchors), -1)
        return Fit(replace(fit.system, values=found[: len(self.guess)]), states), trained
