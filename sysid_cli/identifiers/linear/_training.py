"""How a linear model uses the one trainer: from a good start, with a stable predictor, and with its first state."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array
from sysid_cli.estimation.covariance import covariance
from sysid_cli.estimation.marquardt import LevenbergMarquardt
from sysid_cli.estimation.prediction_error import PredictionError
from sysid_cli.estimation.training import Training
from sysid_cli.identifiers.linear._system import LinearSystem

Initial = Literal["auto", "steady", "estimated"]
INITIAL = (
    "The state at the start of each recording: `steady` at its first inputs, `estimated`, or with `auto` whichever "
    "the data supports."
)

EPOCHS = 40
CLOSE = 0.01  # in χ²: the weights are then within a tenth of a standard error of the minimum
CRAWL = 0.2  # likewise, for each of the last epochs: a valley this flat is within the uncertainty
SETTLED = 20.0  # time constants. Recordings that are this long lose next to nothing by an estimated first state.
MOST_FIRST_STATES = 200  # that are estimated, over all recordings
STATE_PENALTY = 3.0  # for each of those. Only a recording's first rows tell it, so this does not grow with the rows.
NOISE_FREE = 1e-20  # a scaled MSE below which no model is better than another
SINGULAR = 1e-13  # an eigenvalue of the curvature, with a unit diagonal, that is only rounding


@dataclass(frozen=True)
class SteadySystem(LinearSystem):
    """For training: its first state follows θ, and is always the one that its first row would hold still."""

    def first_states(self, rows: Array) -> Array:
        return self._signals(rows)[:, : self.order]

    def first_state_derivatives(self, rows: Array) -> Array:
        results, signals = self.places[: self.free].T
        effects = np.hstack([np.zeros((self.order, len(self.outputs))), self._settling()])
        return np.ascontiguousarray(effects[:, results] * self._signals(rows)[:, None, signals])

    def _settling(self) -> Array:
        # The tiny leak spares an exact integrator from a singular matrix.
        leaking = (1 + 1e-13) * np.eye(self.order) - self.matrix[len(self.outputs) :, : self.order]
        return np.asarray(np.linalg.inv(leaking), float)

    def _signals(self, rows: Array) -> Array:
        driving = np.column_stack([rows - self.origin[: len(self.columns)], np.ones(len(rows))])
        return np.hstack([driving @ (self._settling() @ self.matrix[len(self.outputs) :, self.order :]).T, driving])


class Fit(NamedTuple):
    error: PredictionError
    weights: Array  # and then any first states
    curvature: Array | None  # near them

    @property
    def own(self) -> Array:
        """Without the first states."""
        return self.weights[: len(self.error.start())]

    def covariance(self) -> Array:
        """Of its own weights."""
        return covariance(self.error, self.weights)[: len(self.own), : len(self.own)]

    def start_map(self) -> Array:
        """For `LinearSystem.start`: the regression of the trained model's states on its rows.

        Unlike a steady state, that stays near the truth for slow poles, integrators and quickly changing inputs.
        """
        rollout = self.error.rollout(self.weights)
        assert isinstance(rollout.system, LinearSystem)
        rows = rollout.runs.x - rollout.system.origin[: rollout.runs.x.shape[1]]
        known = rollout.runs.depths >= 0
        rows = np.column_stack([rows, np.ones(len(rows))])[known]
        gram = rows.T @ rows
        gram += np.diag(1e-10 * gram.diagonal() + (gram.diagonal() == 0))
        return np.asarray(np.linalg.solve(gram, rows.T @ rollout.predictions_and_states()[1][known]).T, float)

    def undetermined(self, names: Sequence[str]) -> list[str]:
        """Of the first weights, those that can move together without changing any prediction."""
        curvature = self.error.normal_equations(self.weights)[0] if self.curvature is None else self.curvature
        if not np.isfinite(curvature).all():
            return []
        kept = np.r_[: len(names), len(self.own) : len(self.weights)]
        units = np.sqrt(curvature.diagonal()[kept]) + 1e-150
        values, directions = np.linalg.eigh(curvature[np.ix_(kept, kept)] / units / units[:, None])
        shares = np.square(directions[: len(names), values < SINGULAR]).sum(axis=1)
        return [name for name, share in zip(names, shares, strict=True) if share > 1e-3]


@dataclass(frozen=True)
class Trainer:
    is_stable: Callable[[Array], bool]  # whether these weights give a predictor that forgets its past
    horizon: int | Literal["free"] = 1
    damping: float = 1e-6  # at first. The start is close, and a linear model's curvature spans many decades.
    coloured: bool = False  # the errors are not meant to be white

    def fit(self, error: PredictionError, initial: Initial, pole: float | None = None) -> Fit:
        """`error` is of a `LinearSystem` with a parametrisation. Its own first states are where estimates start.

        `pole` is the slowest with which a first state is forgotten, by default that of the system's own state.
        """
        system, rows, states = error.system, len(error), error.system.order * len(error.runs.starts)
        assert isinstance(system, LinearSystem)
        if rows <= len(error.start()) + states * (initial == "estimated"):
            raise InputError(
                f"only {rows} measurements have all their lags, which is too few for {len(error.start())} "
                "coefficients. Lower the orders or the delay, or give more rows."
            )
        if not states:
            return self.descend(error)
        if states > MOST_FIRST_STATES and initial == "estimated":
            raise InputError(f"the recordings have {states} first states, and {MOST_FIRST_STATES} can be estimated.")
        few = states <= min(MOST_FIRST_STATES, rows // 4)
        pole = pole or radius(system.matrix[len(system.outputs) :, : system.order])
        is_long = (1 - pole) * len(error.runs) > SETTLED * len(error.runs.starts)
        if initial == "estimated" or (initial == "auto" and few and is_long):
            return self.descend(error, estimate_starts=True)
        parts = (system.columns, system.outputs, system.places, system.values, system.free, system.start, system.origin)
        steady = self.descend(replace(error, system=SteadySystem(*parts)))
        if initial == "steady":
            return steady
        if not few:
            return best_fit([steady, self.descend(error)], self.coloured)
        # A steady start cannot hold an integrator, and then its fit is no place to go on from.
        if steady.error.mse(steady.weights) < replace(steady.error, system=system).mse(error.start()):
            error = starting_at(steady.error, steady.own)
        return best_fit([steady, self.descend(error, estimate_starts=True)], self.coloured)

    def descend(self, error: PredictionError, estimate_starts: bool = False) -> Fit:
        weights, watched = error.start(), _Watched(self.is_stable, len(error.start()), self.damping)
        if estimate_starts:
            error, weights = error.with_free_starts(weights)
        training = Training(self.horizon, EPOCHS, tolerance=CRAWL / len(error), optimiser=watched.steps, staged=False)
        trained = training.run(error, start=weights)
        return Fit(trained.error, trained.weights, watched.curvature)


def best_fit(fits: Sequence[Fit], coloured: bool) -> Fit:
    """By the Bayesian information criterion, on the rows that all of them predict."""
    if len(fits) == 1:
        return fits[0]
    last = slice(-min(len(fit.error.runs) for fit in fits), None)
    common = np.all([fit.error.runs.scored[last].all(axis=1) for fit in fits], axis=0)
    rows, scores = int(common.sum()), []
    for fit in fits:
        errors = (fit.error.errors(fit.weights) * fit.error.scales / fits[0].error.scales)[last][common]
        variances = [_innovation_variance(each, 10 * coloured) for each in errors.T]
        penalty = len(fit.own) * math.log(rows) + (len(fit.weights) - len(fit.own)) * STATE_PENALTY
        penalty /= max(1 - (len(fit.weights) + 1) / errors.size, 1e-3)  # few rows are easily overfitted
        scores.append(rows * np.log(np.add(variances, NOISE_FREE)).sum() + penalty)
    return fits[int(np.argmin(scores))]


def starting_at(error: PredictionError, weights: Array) -> PredictionError:
    assert error.parametrisation
    return replace(error, parametrisation=error.parametrisation._replace(start=weights))


def radius(matrix: Array) -> float:
    """The largest modulus of an eigenvalue."""
    return float(np.abs(np.linalg.eigvals(matrix)).max(initial=0.0)) if np.isfinite(matrix).all() else math.inf


class _Watched:
    """Levenberg-Marquardt that refuses steps to an unstable predictor, and ends once a full step would gain nothing."""

    def __init__(self, is_stable: Callable[[Array], bool], size: int, damping: float) -> None:
        self.is_stable, self.size, self.damping = is_stable, size, damping
        self.curvature: Array | None = None

    def steps(self, error: PredictionError, weights: Array, mse: float, decay: Array) -> Iterator[tuple[Array, float]]:
        self.error, self.latest, self.optimiser = error, mse, LevenbergMarquardt(damping=self.damping)
        for step in self.optimiser(self, weights, mse, decay):
            self.latest = step[1]
            yield step

    def __len__(self) -> int:
        return len(self.error)

    def mse(self, weights: Array) -> float:
        return self.error.mse(weights) if self.is_stable(weights[: self.size]) else math.inf

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        curvature, gradient = self.error.normal_equations(weights)
        self.curvature = curvature.copy()
        solvable = curvature + np.diag(SINGULAR * curvature.diagonal() + 1e-300)
        # The optimiser's own test is of the damped step, which understates the gain along a flat valley.
        if len(self) * abs(gradient @ np.linalg.solve(solvable, gradient)) < CLOSE * self.latest:
            self.optimiser.precision = math.inf
        return curvature, gradient


def _innovation_variance(errors: Array, order: int) -> float:
    """What an autoregression leaves. Without that, coloured errors would count as more evidence than they are."""
    lags = np.arange(min(order, len(errors) // 10) + 1)
    products = np.array([errors[lag:] @ errors[: len(errors) - lag] for lag in lags]) / len(errors)
    products[0] += 1e-12 * products[0] + 1e-300
    return float(np.linalg.cholesky(products[np.abs(lags - lags[:, None])])[-1, -1] ** 2)
