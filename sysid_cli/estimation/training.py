"""The one trainer: it lowers the one-step, k-step or free-run error of any system."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.record import Array
from sysid_cli.core.system import System
from sysid_cli.estimation.marquardt import EXACT, LevenbergMarquardt, cost, stalled
from sysid_cli.estimation.prediction_error import PredictionError
from sysid_cli.estimation.schedule import Stage, stages

Horizon = Annotated[int, Field(ge=1)] | Literal["free"]
# Given an error, weights with their MSE, and the decay of each: the weights and their MSE after each epoch.
Optimiser = Callable[[PredictionError, Array, float, Array], Iterator[tuple[Array, float]]]

TRIAL_STAGES = 2  # after which the best of several starts is picked


class Epoch(NamedTuple):
    horizon: int
    mse: float  # scaled, on the rows that this epoch used


class Trained(NamedTuple):
    error: PredictionError  # that training was asked to lower, with any weights of outputs and rows that it found
    weights: Array
    history: list[Epoch]  # from before the first epoch

    @property
    def system(self) -> System:
        return self.error.rollout(self.weights).system

    def mse(self) -> float:
        return self.error.mse(self.weights)


@dataclass(frozen=True)
class Training:
    """How a system is trained. Errors are in scaled units."""

    horizon: int | Literal["free"] = 1
    epochs: int = 100  # at most, in each stage
    goal: float = 0.0  # an MSE that is low enough
    tolerance: float = 1e-4  # a stage ends when epochs lower the error by less than this share each
    validation: float = 0.0  # the share of the rows, from the end, that serves only to stop early
    patience: int = 20  # epochs without a new lowest error on those
    estimate_decay: bool = False  # from the data, starting at the one given
    optimiser: Optimiser | None = None  # by default, Levenberg-Marquardt
    staged: bool = True  # begin with short horizons and few rows; weights that are already close need not
    robust: float = 0.0  # finally discount errors beyond so many standard deviations; 0 for plain least squares
    estimate_starts: bool = False  # finally train the first state of each run too
    balance: bool = True  # finally weigh several outputs by the sizes of their errors

    def run(self, error: PredictionError, decay: Array | float = 0.0, start: Array | None = None) -> Trained:
        """Lowers N·ln(MSE) + Σ decay·w², given the error of a free run. Raises `Diverged` if the fit blows up."""
        with np.errstate(all="ignore"):
            return _last(self._stages(error, decay, error.start() if start is None else start))

    def best_of(self, errors: Iterable[PredictionError], decay: Array | float = 0.0) -> Trained:
        """Like `run`, from several starts. Only the one that leads after the first stages is trained to the end."""
        with np.errstate(all="ignore"):
            attempts = [self._stages(error, decay, error.start()) for error in errors]
            if len(attempts) == 1:
                return _last(attempts[0])
            so_far = [_last(islice(attempt, TRIAL_STAGES)) for attempt in attempts]
            best = min(range(len(attempts)), key=lambda index: so_far[index].mse())
            return _last([so_far[best], *attempts[best]])

    def _stages(self, error: PredictionError, decay: Array | float, start: Array) -> Iterator[Trained]:
        free, horizon = error.runs, None if self.horizon == "free" else self.horizon
        cut = len(free) - math.ceil(self.validation * len(free))
        learnt, held_out = (free[:cut], free[cut:]) if self.validation else (free, None)
        if not learnt.count:
            advice = "Lower `validation`." if self.validation else "Shorten the lags, or give more rows."
            raise InputError(f"none of the {len(free)} rows is left to train on. {advice}")
        target, weights = replace(error, runs=learnt.restarted(horizon)), np.array(start, float)
        decays, history = np.full(len(weights), decay / len(target)), list[Epoch]()
        optimiser = self.optimiser or LevenbergMarquardt(self.estimate_decay)

        def descend(stage: PredictionError, start: Array, epochs: int) -> Array:
            steps = horizon if stage.runs is target.runs else stage.runs.horizon
            check = replace(stage, runs=held_out.restarted(steps)) if held_out else None
            return self._descend(optimiser, stage, start, decays, epochs, check, history)

        fits = [Trained(target, weights, history)]
        for runs, epochs in stages(target.runs, len(weights), self.epochs) if self.staged else [self._only(target)]:
            if runs is target.runs and len(fits) > 1:  # an easier stage can mislead
                target, weights, _ = min(fits, key=lambda fit: cost(fit.mse(), fit.weights, decays))
            weights = descend(target if runs is target.runs else replace(target, runs=runs), weights, epochs)
            if target.system.order and self.staged:
                target = _realigned(target, replace(target, runs=learnt), weights)
            fits.append(Trained(target, weights, history))
            yield fits[-1]
        if self.estimate_starts and target.system.order:
            target, weights = target.with_free_starts(weights)
            decays = np.pad(decays, (0, len(weights) - len(decays)))
        if balanced := self.balance and len(target.scales) > 1:
            target = target.balanced(weights)
        # A scale that is taken from a fit which outliers have bent is too large, so it is taken twice.
        for _ in range(2 if self.robust else int(target.estimates_starts > error.estimates_starts or balanced)):
            target = target.with_cutoffs(weights, self.robust) if self.robust else target
            yield Trained(target, weights := descend(target, weights, epochs), history)

    def _only(self, target: PredictionError) -> Stage:
        return Stage(target.runs, self.epochs)

    def _descend(
        self,
        optimiser: Optimiser,
        error: PredictionError,
        weights: Array,
        decay: Array,
        epochs: int,
        check: PredictionError | None,
        history: list[Epoch],
    ) -> Array:
        """One stage. Adds its epochs to `history`."""
        mse, horizon = error.mse(weights), error.runs.horizon
        if not math.isfinite(mse):
            raise Diverged("the model blew up in training")
        if not history:
            history.append(Epoch(horizon, mse))
        costs, steps = [cost(mse, weights, decay)], islice(optimiser(error, weights, mse, decay), epochs)
        best, lowest, best_epoch = weights, check.mse(weights) if check else mse, 0
        for epoch in count(1):
            if mse <= max(self.goal, EXACT) or (step := next(steps, None)) is None:
                break
            weights, mse = step
            history.append(Epoch(horizon, mse))
            costs.append(cost(mse, weights, decay))
            score = check.mse(weights) if check else -math.inf
            if score <= lowest:
                best, lowest, best_epoch = weights, score, epoch
            if stalled(costs, self.tolerance) or epoch - best_epoch >= self.patience:
                break
        return best


def _realigned(target: PredictionError, free: PredictionError, weights: Array) -> PredictionError:
    """Training changes what the states mean, so a learnt map from regressors to first states must follow."""
    states = free.rollout(weights).predictions_and_states()[1]
    known = ~np.isnan(free.runs.x.sum(axis=1) + states.sum(axis=1))
    return replace(target, system=target.system.realigned(free.runs.x[known], states[known]))


def _last(stages: Iterable[Trained]) -> Trained:
    return deque(stages, maxlen=1)[0]
