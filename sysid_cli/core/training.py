"""Training on one-step, k-step or free-run error, for any model that gives its derivatives."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.lags import Regression
from sysid_cli.core.marquardt import EXACT, LevenbergMarquardt, cost, stalled
from sysid_cli.core.record import Array
from sysid_cli.core.scaling import Scaling
from sysid_cli.core.sensitivities import Differentiable, SimulationError

Horizon = Annotated[int, Field(ge=1)] | Literal["free"]
Share = Annotated[float, Field(ge=0)]
Margin = Share | tuple[Share, Share]

# The error of a long run has many local minima, so each of these horizons starts from the fit to the last.
HORIZONS = (1, 16, 256)
# The way to the minimum is found on this many rows for each weight. All the rows only finish the fit.
ROWS_PER_WEIGHT, FEWEST_ROWS = 10, 2000
FINISHING = 0.2  # the share of the epochs that it may take for that

# Given an error, weights and the decay of each: the weights and their MSE after each epoch.
Optimiser = Callable[[SimulationError, Array, Array], Iterator[tuple[Array, float]]]


class Epoch(NamedTuple):
    horizon: int
    mse: float  # scaled, on the rows that this epoch used


class Trained(NamedTuple):
    weights: Array
    history: list[Epoch]  # from before the first epoch


def enough_rows(weights: int) -> int:
    return max(ROWS_PER_WEIGHT * weights, FEWEST_ROWS)


def limits_of(y: Array, margin: Margin | None) -> tuple[float, float] | None:
    """The range of `y`, widened by a share of it: one share for both ends, or one below and one above."""
    if margin is None:
        return None
    below, above = np.broadcast_to(margin, 2) * np.ptp(y)
    return float(y.min() - below), float(y.max() + above)


@dataclass(frozen=True)
class Training:
    """How a model is trained. Errors are in scaled units."""

    horizon: int | Literal["free"] = 1
    epochs: int = 100  # at most, in each stage
    goal: float = 0.0  # an MSE that is low enough
    tolerance: float = 1e-4  # a stage ends when epochs lower the error by less than this share each
    validation: float = 0.0  # the share of the rows, from the end, that serves only to stop early
    patience: int = 20  # epochs without a new lowest error on those
    estimate_decay: bool = False  # from the data, starting at the one given
    optimiser: Optimiser | None = None  # by default, Levenberg-Marquardt
    staged: bool = True  # begin with short horizons and few rows; weights that are already close need not

    def run(
        self, model: Differentiable, weights: Array, rows: Regression, scaling: Scaling, decay: Array | float = 0.0
    ) -> Trained:
        """Lowers N·ln(MSE) + Σ decay·w² from these weights. Raises `Diverged` if the fit blows up."""
        cut = len(rows) - math.ceil(self.validation * len(rows))
        if cut < 1:
            raise InputError(f"`validation` leaves none of the {len(rows)} rows to train on. Lower it.")
        horizon = None if self.horizon == "free" else self.horizon
        target = SimulationError.of(model, rows[:cut], scaling).restarted(horizon)
        check = SimulationError.of(model, rows[cut:], scaling) if cut < len(rows) else None
        decays = np.broadcast_to(decay, weights.shape) / cut
        fits, history = [np.array(weights, float)], list[Epoch]()
        optimiser = self.optimiser or LevenbergMarquardt(self.estimate_decay)
        with np.errstate(all="ignore"):
            for error, epochs in self._stages(target, len(weights)):
                start = fits[-1]
                if error is target and len(fits) > 1:  # an easier stage can mislead
                    start = min(fits, key=lambda each: cost(target.mse(each), each, decays))
                held_out = check and check.restarted(horizon if error is target else error.horizon)
                steps = islice(optimiser(error, start, decays), epochs)
                fits.append(self._follow(steps, error, start, decays, held_out, history))
        return Trained(fits[-1], history)

    def _stages(self, target: SimulationError, size: int) -> Iterator[tuple[SimulationError, int]]:
        """Errors to lower in turn, each with its most epochs."""
        enough = enough_rows(size)
        horizons = [horizon for horizon in HORIZONS if self.staged and 2 * horizon <= target.horizon]
        if not self.staged or len(target) < 3 * enough:
            yield from ((target.restarted(horizon), self.epochs) for horizon in [*horizons, None])
            return
        for horizon in horizons + [target.horizon] * (target.horizon < 2 * HORIZONS[-1]):
            yield target.restarted(horizon).thinned(max(enough, 16 * horizon)), self.epochs
        yield target, math.ceil(self.epochs * FINISHING)

    def _follow(
        self,
        steps: Iterator[tuple[Array, float]],
        error: SimulationError,
        weights: Array,
        decay: Array,
        check: SimulationError | None,
        history: list[Epoch],
    ) -> Array:
        """One stage. Adds its epochs to `history`."""
        mse = error.mse(weights)
        if not math.isfinite(mse):
            raise Diverged("the model blew up in training")
        if not history:
            history.append(Epoch(error.horizon, mse))
        costs = [cost(mse, weights, decay)]
        best, lowest, best_epoch = weights, check.mse(weights) if check else mse, 0
        for epoch in count(1):
            if mse <= max(self.goal, EXACT) or (step := next(steps, None)) is None:
                break
            weights, mse = step
            history.append(Epoch(error.horizon, mse))
            costs.append(cost(mse, weights, decay))
            score = check.mse(weights) if check else -math.inf
            if score <= lowest:
                best, lowest, best_epoch = weights, score, epoch
            if stalled(costs, self.tolerance) or epoch - best_epoch >= self.patience:
                break
        return best
