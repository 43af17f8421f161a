"""The first state of a run, from a window of measurements before it.

A linear map guesses the states at the window's first row. The equations carry them through the window, and a second
linear map corrects the result by what they missed of the measurements. The maps are learnt from simulated windows.
Unlike an iterative fit, this is a fixed sequence of operations, so exported code starts just as the saved model does.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.model import Assignment
from sysid_cli.core.notation.expressions import sum_of
from sysid_cli.core.record import Array
from sysid_cli.core.rollout import Rollout
from sysid_cli.plants.physical._accuracy import accurate, no_limits, runs_of
from sysid_cli.plants.physical._system import Integrator, OdeSystem

WINDOWS = (1, 2, 3, 5, 10, 20)
EXAMPLES, EXAMPLES_PER_WEIGHT = 400, 8
LEAST_NOISE = 1e-3  # of an output's spread. Maps learnt from less would magnify the noise of new data.
GOOD_ENOUGH = 1.3  # an error in the states, over that of the longest window or that of a measurement
MOST_SUBSTEPS, MOST_PASSES = 8, 3  # each adds to the exported code
USABLE = 20  # an integration error over its tolerance, beyond which the window needs the substeps of the model


class Examples(NamedTuple):
    windows: Array  # examples × rows × signals: the outputs and then the inputs
    states: Array  # at each of those rows, and at the next

    def last(self, rows: int) -> Self:
        return self._replace(windows=self.windows[:, -rows:], states=self.states[:, -rows - 1 :])


@dataclass(frozen=True)
class Start:
    window: int
    integrator: Integrator
    encoder: Array  # for each state: a weight for each value of the window, and a constant
    # For each pass through the window: states × misses. The last corrects the end, and the others the beginning.
    corrections: Array

    @classmethod
    def learnt(cls, fitted: Rollout, scales: Array, longest: int) -> Self:
        """The shortest window, with the fewest passes, that does about as well as any."""
        (y, states), system = fitted.predictions_and_states(), fitted.system
        assert isinstance(system, OdeSystem)
        residuals = np.nan_to_num(fitted.runs.y - y)
        noise = np.maximum(residuals.std(axis=0), LEAST_NOISE * scales)
        rough = Rollout(system.integrated_by(Integrator()), fitted.runs, fitted.limits, fitted.first_states)
        integrator, error = accurate(rough, noise / 2, MOST_SUBSTEPS, longest)
        system = system.integrated_by(integrator if error < USABLE else system.integrator)
        examples = _examples(system, fitted, states, residuals, noise, longest)
        enough = np.min(noise / scales) * spreads_of(states)
        found: list[tuple[Self, Array]] = []
        for window in (each for each in WINDOWS if each <= longest):
            found += cls._with_passes(system, examples.last(window))
            if (found[-1][1] <= GOOD_ENOUGH * enough).all():
                break
        enough = np.maximum(enough, np.nanmin([errors for _, errors in found], axis=0))
        return min(found, key=lambda each: max(np.nan_to_num(each[1] / enough, nan=np.inf).max(), GOOD_ENOUGH))[0]

    @classmethod
    def _with_passes(cls, system: OdeSystem, examples: Examples) -> list[tuple[Self, Array]]:
        """For each number of passes: the start, and its RMS error in each state."""
        windows, first, last = examples.windows, examples.states[:, 0], examples.states[:, -1]
        flat = windows.reshape(len(windows), -1)
        weights = _regress((flat - flat.mean(axis=0)) * (np.ptp(flat, axis=0) > 0), first - first.mean(axis=0))
        encoder = np.column_stack([weights, first.mean(axis=0) - weights @ flat.mean(axis=0)])
        guess, corrections, found = flat @ weights.T + encoder[:, -1], list[Array](), []
        for _ in range(MOST_PASSES):
            misses, ends = _through(system, guess, windows)
            sane = np.isfinite(misses.sum(axis=1) + ends.sum(axis=1))
            final = _regress(misses[sane], (last - ends)[sane])
            errors = np.sqrt(np.square(last - ends - misses @ final.T)[sane].sum(axis=0) / np.count_nonzero(sane))
            found.append((cls(windows.shape[1], system.integrator, encoder, np.array([*corrections, final])), errors))
            corrections.append(_regress(misses[sane], (first - guess)[sane]))
            guess = guess + misses @ corrections[-1].T
        return found

    def states(self, system: OdeSystem, windows: Array) -> Array:
        """Each row of `windows` holds the signals of one sample after another."""
        system, guess = system.integrated_by(self.integrator), windows @ self.encoder[:, :-1].T + self.encoder[:, -1]
        windows = windows.reshape(len(windows), self.window, windows.shape[1] // self.window)
        for correction in self.corrections:
            misses, ends = _through(system, guess, windows)
            guess += misses @ correction.T
        return np.asarray(ends + misses @ self.corrections[-1].T)

    def code(self, system: OdeSystem, window: list[str], prefix: str) -> tuple[list[Assignment], list[str]]:
        system, lines, count = system.integrated_by(self.integrator), list[Assignment](), len(system.outputs)
        rows = np.reshape(window, (self.window, -1)).tolist()

        def let(expression: str) -> str:
            lines.append((name := f"{prefix}{len(lines)}", expression))
            return name

        def corrected(states: list[str], weights: Array, misses: list[str]) -> list[str]:
            return [sum_of([(1, x), *zip(w, misses, strict=True)]) for x, w in zip(states, weights, strict=True)]

        guess = [sum_of(zip(weights[:-1], window, strict=True), weights[-1]) for weights in self.encoder]
        for correction in self.corrections:
            ends = first = list(map(let, guess))
            misses = []
            for row in rows:
                more, results = system.written(row[count:], ends, f"{prefix}{len(lines)}_")
                lines += more
                misses += [let(f"{y} - {own}") for y, own in zip(row[:count], results[:count], strict=True)]
                ends = results[count:]
            guess = corrected(first, correction, misses)
        return lines, corrected(ends, self.corrections[-1], misses)

    def state(self) -> dict[str, Any]:
        maps = {"encoder": self.encoder.tolist(), "corrections": self.corrections.tolist()}
        return {"window": self.window, **self.integrator._asdict(), **maps}

    @classmethod
    def from_state(cls, state: dict[str, Any], system: OdeSystem) -> Self:
        window, passes = WINDOWS[WINDOWS.index(state["window"])], min(len(state["corrections"]), MOST_PASSES) or 1
        width = window * len(system.outputs + system.dynamics.inputs) + 1
        encoder = np.array(state["encoder"], float).reshape(system.order, width)
        corrections = np.array(state["corrections"], float).reshape(passes, system.order, window * len(system.outputs))
        return cls(window, Integrator.from_state(state), encoder, corrections)


def spreads_of(states: Array) -> Array:
    """Of each state, or a tenth of its size if it hardly moves."""
    spreads, sizes = states.std(axis=0), np.abs(states).mean(axis=0)
    return np.where(spreads > 1e-3 * sizes, spreads, 0.1 * sizes + 1e-30)


def _simulated(system: OdeSystem, starts: Array, inputs: Array) -> tuple[Array, Array]:
    """The outputs at each row of each window, and the states at each and after the last."""
    (count, length, width), outputs = inputs.shape, len(system.outputs)
    x = np.concatenate([inputs, inputs[:, -1:]], axis=1).reshape(count * (length + 1), width)
    runs = runs_of(x, np.zeros((len(x), outputs)), np.tile(np.arange(length + 1), count))
    y, states = Rollout(system, runs, no_limits(outputs), starts).predictions_and_states()
    return y.reshape(count, length + 1, outputs)[:, :-1], states.reshape(count, length + 1, system.order)


def _through(system: OdeSystem, starts: Array, windows: Array) -> tuple[Array, Array]:
    """What runs from these states miss of each window's outputs, and where they end."""
    count = len(system.outputs)
    y, states = _simulated(system, starts, windows[:, :, count:])
    return (windows[:, :, :count] - y).reshape(len(y), y.shape[1] * count), states[:, -1]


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
    mixed = np.where(rng.random((count, 1)) * rng.random(rows.shape) > 0.6, rng.choice(len(runs), rows.shape), rows)
    y, states = _simulated(system, own + np.sqrt(rng.random((count, 1))) * (others - own), runs.x[mixed])
    sane = np.isfinite(states).all(axis=(1, 2)) & ((fitted.limits[0] < y) & (y < fitted.limits[1])).all(axis=(1, 2))
    y = y + residuals[rows] * rng.choice([-1, 1], (count, 1, 1)) + noise * rng.normal(0, 0.5, y.shape)
    return Examples(np.concatenate([y, runs.x[mixed]], axis=2)[sane], states[sane])


def _regress(x: Array, targets: Array) -> Array:
    """Without a constant: a row of weights for each target."""
    sizes = np.sqrt(np.square(x).sum(axis=0))
    x = x / (sizes := np.where(sizes > 0, sizes, np.inf))
    return np.asarray(np.linalg.solve(x.T @ x + 1e-9 * np.eye(x.shape[1]), x.T @ targets).T / sizes)
