"""Growing a network from the best linear model, for as long as that pays on rows that it does not learn.

A short record can spare no rows. There each weight has a price instead, as in Akaike's criterion.

Each step adds a state or a few units, whichever a screening of random ones favours, and trains on a sample of the
rows. Growth on a sample ends at the noise floor, or when several steps in a row do not pay. It goes on with a larger
sample, since more rows support more weights.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sysid_cli.core.runs import Runs
from sysid_cli.identifiers.state._convergence import Trainer, cautious_error, epoch_work, error_on, sample_of, settled
from sysid_cli.identifiers.state._equations import Activation, Shape
from sysid_cli.identifiers.state._screening import Screening
from sysid_cli.identifiers.state._start import ScaledRows
from sysid_cli.identifiers.state._stress import WEAK, anchor_of, blows_up
from sysid_cli.identifiers.state._system import StateSystem

MAX_STATES, MAX_WEIGHTS = 50, 5000
ORDERS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 22, 26, 30, 35, 40, MAX_STATES)
LOW_ORDER, CLOSE = 6, 1.5  # a higher order is refined only if its error is within this factor of the lowest
ERRORS_PER_WEIGHT, ERRORS_PER_LINEAR_WEIGHT = 4, 3  # at least
FIRST_SAMPLE, SAMPLE_FACTOR = 6000, 3
# Shares of the work: the most for refining one linear model, and what growth leaves for the training on all rows.
LINEAR_SHARE, LAST_SHARE = 0.02, 0.25
TRIAL_EPOCHS = 15  # of each linear order, and of each kind of unit before the best goes on
STEP_EPOCHS, STEP_TOLERANCE = 80, 2e-3
PATIENCE = 3  # steps in a row that may fail to pay
# The share of the error that a step must remove, and a higher linear order. Units can make better use of a state.
PAYS, ORDER_PAYS = 0.005, 0.02
CHANCE = 10  # over the count of held-out rows: the further share that luck could remove
PRICE = 1.5  # over the count of errors: the share of the error that each weight must remove. Akaike's is 1.
PROGRESS = 0.9  # a step that lowers the training error by this factor is built on, even if it does not pay yet
RESTARTS: tuple[Activation, ...] = ("corner", "tanh")
RESTART_SHARE, RESTART_PAYS = 0.5, 0.05  # of the work, by which they must end; of the error, that they must remove
EXACT = 1e-6  # an error that needs no lowering


class Scored(NamedTuple):
    system: StateSystem
    error: float  # on the held-out rows, or with the price of its weights


@dataclass
class Growth:
    learnt: Runs
    held_out: Runs | None
    trainer: Trainer
    rng: np.random.Generator
    states: int | None  # None for as many as pay
    units: Mapping[Activation, int | None]  # likewise, of each kind
    explained: float = 0.0  # by the last screening
    anchor: Runs | None = None  # for the trainer, once a network has blown up

    def best(self, start: ScaledRows, shape: Shape) -> Scored:
        work, rows = self.trainer.left, FIRST_SAMPLE
        linear = self._linear(start, shape, sample := sample_of(self.learnt, rows))
        self.anchor = anchor_of(linear.system, self.learnt) if linear.error < WEAK else None
        self.trainer.reserve = LAST_SHARE * work
        best = self._grown(linear, sample)
        # The kind of unit that leads at first can lead into a poor minimum. So other growths keep to one kind.
        for kind in [kind for kind in RESTARTS if self.units.get(kind, 0) is None and len(self.units) > 1]:
            if not best.system.shape.units or self.explained < 2 * PAYS or best.error < EXACT:
                break
            self.trainer.reserve = (1 - RESTART_SHARE) * work
            other = replace(self, units={kind: None})._grown(linear, sample)
            best = other if self._pays(other.error, best.error, RESTART_PAYS) else best
        self.trainer.reserve = LAST_SHARE * work
        while len(sample) < len(self.learnt):
            sample = sample_of(self.learnt, rows := rows * SAMPLE_FACTOR)
            if self.trainer.affords(best.system.shape, sample) < TRIAL_EPOCHS:
                break
            best = self._grown(_lowest([best, self._trained(best.system, sample, STEP_EPOCHS)]), sample)
        return best

    def _linear(self, start: ScaledRows, shape: Shape, sample: Runs) -> Scored:
        """The lowest order that does about as well as any. Orders are refined until two more have not paid."""
        shapes = [shape._replace(states=order) for order in ([self.states] if self.states else ORDERS)]
        shapes = shapes[:1] + [each for each in shapes[1:] if self._has_room(each)]
        rough = [self._scored(settled(start.linear(each), sample)) for each in shapes]
        goal, share, refined = _lowest(rough).error, LINEAR_SHARE * self.trainer.left, list[Scored]()
        for each in (each for each in rough if each.error <= CLOSE * goal or each.system.shape.states <= LOW_ORDER):
            self.trainer.reserve = self.trainer.left - share
            refined.append(_lowest([each, self._trained(each.system, sample, TRIAL_EPOCHS)]))
            lowest = min(goal, _lowest(refined).error)
            if enough := [fit for fit in refined[:-2] if not self._pays(lowest, fit.error, ORDER_PAYS)]:
                return enough[0]
        return next(fit for fit in refined if not self._pays(_lowest(refined).error, fit.error, ORDER_PAYS))

    def _grown(self, best: Scored, sample: Runs) -> Scored:
        current, failed = best, list[bool]()
        while self._lacks_units(best) or (len(failed) < PATIENCE and best.error > EXACT):
            if (step := self._step(current, sample, failed)) is None:
                break
            if self._lacks_units(best) or self._pays(step.error, best.error, PAYS):
                best, failed = step, []
            else:
                failed.append(step.system.shape.states > current.system.shape.states)
            if step is best or error_on(step.system, sample) < PROGRESS * error_on(current.system, sample):
                current = step
        return best

    def _step(self, current: Scored, sample: Runs, failed: list[bool]) -> Scored | None:
        """`failed` says of each step that has not paid whether it added a state."""
        shape, forced = current.system.shape, self._lacks_units(current)
        counts = {
            kind: count
            for kind, count in self._more_units(shape).items()
            if forced or self._allows(shape._replace(activations=shape.activations + (kind,) * count), sample)
        }
        may_deepen = self.states is None and self._allows(shape._replace(states=shape.states + 1), sample)
        if not (counts or may_deepen):
            return None
        screening = Screening(current.system, list(counts), sample, self.rng)
        self.trainer.left -= epoch_work(screening.wide.shape, len(sample))
        self.explained = screening.explained()
        if self.explained < 2 * PAYS and not forced:  # a share of the MSE is half that share of the error
            return None
        units = [screening.with_units(kind, count) for kind, count in counts.items()]
        if may_deepen:
            state = screening.with_state()
            if not units or (-failed.count(True), state.gain) > (-failed.count(False), max(u.gain for u in units)):
                return self._trained(state.system, sample, STEP_EPOCHS)
        leader = _lowest([self._trained(each.system, sample, TRIAL_EPOCHS) for each in units])
        return self._trained(leader.system, sample, STEP_EPOCHS)

    def _more_units(self, shape: Shape) -> dict[Activation, int]:
        """How many of each kind one step may add."""
        step, has = max(2, shape.units // 3), shape.activations.count
        counts = {kind: step if total is None else min(step, total - has(kind)) for kind, total in self.units.items()}
        return {kind: count for kind, count in counts.items() if count}

    def _allows(self, shape: Shape, sample: Runs) -> bool:
        return self._has_room(shape) and self.trainer.affords(shape, sample) >= (len(self.units) + 1) * TRIAL_EPOCHS

    def _has_room(self, shape: Shape) -> bool:
        most = self.learnt.scored.sum() / (ERRORS_PER_WEIGHT if shape.units else ERRORS_PER_LINEAR_WEIGHT)
        return bool(shape.size <= min(most, MAX_WEIGHTS) and shape.states <= MAX_STATES)

    def _lacks_units(self, fit: Scored) -> bool:
        return any(self.units[kind] for kind in self._more_units(fit.system.shape))

    def _pays(self, error: float, before: float, share: float) -> bool:
        luck = CHANCE / len(self.held_out) if self.held_out else 0.0
        return error * (1 + share + luck) + EXACT < before

    def _trained(self, system: StateSystem, sample: Runs, epochs: int) -> Scored:
        trained = self.trainer.train(system, sample, epochs, STEP_TOLERANCE)
        if self.anchor and not self.trainer.anchor and blows_up(trained, self.learnt[:FIRST_SAMPLE]):
            self.trainer.anchor = self.anchor
            trained = self.trainer.train(system, sample, epochs, STEP_TOLERANCE)
        return self._scored(trained)

    def _scored(self, system: StateSystem) -> Scored:
        if self.held_out:
            return Scored(system, cautious_error(system, self.held_out, self.learnt[:FIRST_SAMPLE]))
        price = math.exp(PRICE * system.shape.size / self.learnt.count)
        return Scored(system, price * cautious_error(system, sample_of(self.learnt)))


def _lowest(fits: list[Scored]) -> Scored:
    return min(fits, key=lambda fit: fit.error)
