"""Learning how to start a run, from windows that the fitted equations simulate."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.core.rollout import Rollout
from sysid_cli.identifiers.physical._start import MOST_PASSES, WINDOWS, StartEstimator, run_windows
from sysid_cli.plants.physical._accuracy import accurate, simulated
from sysid_cli.plants.physical._system import Integrator, OdeSystem

EXAMPLES, EXAMPLES_PER_WEIGHT = 400, 8
LEAST_NOISE = 1e-3  # of an output's spread. Maps learnt from less would magnify the noise of new data.
GOOD_ENOUGH = 1.3  # an error in the states, over that of the best window or that of a measurement
WINDOW_SUBSTEPS = 8  # at most, since each adds to the exported code
USABLE = 20  # an integration error over its tolerance, beyond which the window needs the substeps of the model


class Examples(NamedTuple):
    windows: Array  # examples × rows × signals: the outputs and then the inputs
    states: Array  # at each of those rows, and at the next

    def last(self, rows: int) -> Self:
        return self._replace(windows=self.windows[:, -rows:], states=self.states[:, -rows - 1 :])


class Attempt(NamedTuple):
    estimator: StartEstimator
    errors: Array  # the RMS error in each state


def learnt_start(fitted: Rollout, scales: Array, longest: int) -> StartEstimator:
    """The shortest window, with the fewest passes, that does about as well as any."""
    (y, states), system = fitted.predictions_and_states(), fitted.system
    assert isinstance(system, OdeSystem)
    residuals = np.nan_to_num(fitted.runs.y - y)
    noise = np.maximum(residuals.std(axis=0), LEAST_NOISE * scales)
    rough = Rollout(system.integrated_by(Integrator()), fitted.runs, fitted.limits, fitted.first_states)
    integrator, error = accurate(rough, noise / 2, WINDOW_SUBSTEPS, longest)
    system = system.integrated_by(integrator if error < USABLE else system.integrator)
    examples = _examples(system, fitted, states, residuals, noise, longest)
    # Fitted states lower a window's squared misses by χ² times the white noise. This is far out in its tail.
    steps = [np.diff(each[~np.isnan(each)]) for each in (fitted.runs.y - y).T]
    white = np.array([each @ each / (2 * len(each) or 1) for each in steps])
    weights = 1 / ((2 * system.order + 6) * np.maximum(white, (LEAST_NOISE * scales) ** 2))
    enough, attempts = np.min(noise / scales) * spreads_of(states), list[Attempt]()
    for window in (each for each in WINDOWS if each <= longest):
        for encoder, corrections, errors in _maps(system, examples.last(window)):
            estimator = StartEstimator(window, system.integrator, encoder, corrections, states[0], weights)
            if (errors <= GOOD_ENOUGH * enough).all():
                return estimator
            attempts.append(Attempt(estimator, errors))
    enough = np.fmax(enough, np.fmin.reduce([each.errors for each in attempts]))

    def shortfall(attempt: Attempt) -> float:
        """All that are good enough tie, so that the first and simplest of them wins."""
        return max(float(np.nan_to_num(attempt.errors / enough, nan=np.inf).max()), GOOD_ENOUGH)

    return min(attempts, key=shortfall).estimator


def spreads_of(states: Array) -> Array:
    """Of each state, or a tenth of its size if it hardly moves."""
    spreads, sizes = states.std(axis=0), np.abs(states).mean(axis=0)
    return np.where(spreads > 1e-3 * sizes, spreads, 0.1 * sizes + 1e-30)


def _maps(system: OdeSystem, examples: Examples) -> Iterator[tuple[Array, Array, Array]]:
    """For each number of passes: the encoder, the corrections, and the RMS error in each state."""
    windows, first, last = examples.windows, examples.states[:, 0], examples.states[:, -1]
    flat = windows.reshape(len(windows), -1)
    weights = _regress((flat - flat.mean(axis=0)) * (np.ptp(flat, axis=0) > 0), first - first.mean(axis=0))
    encoder = np.column_stack([weights, first.mean(axis=0) - weights @ flat.mean(axis=0)])
    guess, corrections = flat @ weights.T + encoder[:, -1], list[Array]()
    for _ in range(MOST_PASSES):
        misses, ends = run_windows(system, guess, windows)
        sane = np.isfinite(misses.sum(axis=1) + ends.sum(axis=1))
        final = _regress(misses[sane], (last - ends)[sane])
        errors = np.sqrt(np.square(last - ends - misses @ final.T)[sane].sum(axis=0) / np.count_nonzero(sane))
        yield encoder, np.array([*corrections, final]), errors
        corrections.append(_regress(misses[sane], (first - guess)[sane]))
        guess = guess + misses @ corrections[-1].T


def _examples(
    system: OdeSystem, fitted: Rollout, states: Array, residuals: Array, noise: Array, length: int
) -> Examples:
    """The fitted runs alone would teach that the states follow from the inputs, which is not so for new data.

    So these start off the fitted states, and some get other inputs. Their noise is like the fit's residuals.
    """
    runs, rng = fitted.runs, np.random.default_rng(0)
    count = max(EXAMPLES, EXAMPLES_PER_WEIGHT * length * (runs.x.shape[1] + runs.y.shape[1]))
    rows = rng.choice(np.flatnonzero(runs.depths >= length - 1), (count, 1)) + np.arange(1 - length, 1)
    own, others = states[rows[:, 0]], rng.uniform(states.min(axis=0), states.max(axis=0), (count, system.order))
    others += 0.1 * spreads_of(states) * rng.standard_normal(others.shape)
    # In two of five windows, up to 40% of the rows take their inputs from anywhere in the record.
    mixed = np.where(rng.random((count, 1)) * rng.random(rows.shape) > 0.6, rng.choice(len(runs), rows.shape), rows)
    starts = own + np.sqrt(rng.random((count, 1))) * (others - own)
    y, states = simulated(system, starts, runs.x[mixed])
    sane = np.isfinite(states).all(axis=(1, 2)) & ((fitted.limits[0] < y) & (y < fitted.limits[1])).all(axis=(1, 2))
    y = y + residuals[rows] * rng.choice([-1, 1], (count, 1, 1)) + noise * rng.normal(0, 0.5, y.shape)
    return Examples(np.concatenate([y, runs.x[mixed]], axis=2)[sane], states[sane])


def _regress(x: Array, targets: Array) -> Array:
    """Without a constant: a row of weights for each target."""
    sizes = np.sqrt(np.square(x).sum(axis=0))
    sizes[sizes == 0] = np.inf  # a column of zeros gets the weight 0
    x = x / sizes
    return np.asarray(np.linalg.solve(x.T @ x + 1e-9 * np.eye(x.shape[1]), x.T @ targets).T / sizes)
