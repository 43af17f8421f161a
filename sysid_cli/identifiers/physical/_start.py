"""The first state of a run, from a window of measurements before it.

A linear map guesses the states at the window's first row. The equations carry them through the window, and a second
linear map corrects the result by what they missed of the measurements. The maps are learnt from simulated windows.
Unlike an iterative fit, this is a fixed sequence of operations, so exported code starts just as the saved model does.

Experiments are often repeated from one state, which the whole training record shows far better than a window can. So
that state is taken instead, if it explains the window about as well.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sysid_cli.core.model import Assignment
from sysid_cli.core.notation.expressions import sum_of
from sysid_cli.core.record import Array
from sysid_cli.plants.physical._accuracy import simulated
from sysid_cli.plants.physical._graph import TEMPLATES
from sysid_cli.plants.physical._system import Integrator, OdeSystem

WINDOWS = (1, 2, 3, 5, 10, 20)
MOST_PASSES = 3  # each adds to the exported code


@dataclass(frozen=True)
class StartEstimator:
    window: int
    integrator: Integrator
    encoder: Array  # for each state: a weight for each value of the window, and a constant
    # For each pass through the window: states × misses. The last corrects the end, and the others the beginning.
    corrections: Array
    usual: Array  # the first state of the training record
    weights: Array  # of each output's squared misses. The usual state may lose by a weighted sum of up to 1.

    def states(self, system: OdeSystem, windows: Array) -> Array:
        """Each row of `windows` holds the signals of one sample after another."""
        system = system.integrated_by(self.integrator)
        guess = windows @ self.encoder[:, :-1].T + self.encoder[:, -1]
        windows = windows.reshape(len(windows), self.window, windows.shape[1] // self.window)
        for correction in self.corrections:
            misses, ends = run_windows(system, guess, windows)
            guess += misses @ correction.T
        usual_misses, usual_ends = run_windows(system, np.tile(self.usual, (len(windows), 1)), windows)
        with np.errstate(all="ignore"):
            loss = (usual_misses**2 - misses**2) @ np.tile(self.weights, self.window)
            return np.where(loss[:, None] <= 1, usual_ends, ends + misses @ self.corrections[-1].T)

    def code(self, system: OdeSystem, window: list[str], prefix: str) -> tuple[list[Assignment], list[str]]:
        system, lines, count = system.integrated_by(self.integrator), list[Assignment](), len(system.outputs)

        def let(expression: str) -> str:
            lines.append((name := f"{prefix}{len(lines)}", expression))
            return name

        def run(states: list[str]) -> tuple[list[str], list[str]]:
            misses = []
            for row in np.reshape(window, (self.window, -1)).tolist():
                more, results = system.written(row[count:], states, f"{prefix}{len(lines)}_")
                lines.extend(more)
                misses += [let(f"{y} - {own}") for y, own in zip(row[:count], results[:count], strict=True)]
                states = results[count:]
            return misses, states

        def corrected(states: list[str], weights: Array, misses: list[str]) -> list[str]:
            return [let(sum_of([(1, x), *zip(w, misses, strict=True)])) for x, w in zip(states, weights, strict=True)]

        guess = [let(sum_of(zip(weights[:-1], window, strict=True), weights[-1])) for weights in self.encoder]
        for correction in self.corrections[:-1]:
            guess = corrected(guess, correction, run(guess)[0])
        misses, ends = run(guess)
        usual_misses, usual_ends = run([let(repr(x)) for x in self.usual.tolist()])
        squares = (f"({a} * {a} - {b} * {b})" for a, b in zip(usual_misses, misses, strict=True))
        margin = let(sum_of(zip(-np.tile(self.weights, self.window), squares, strict=True), 1.0))
        is_usual, found = let(TEMPLATES["step"].format(margin)), corrected(ends, self.corrections[-1], misses)
        # The limits keep a state that is not chosen from being NaN.
        pairs = ([f"fmin(fmax({x}, -1e+30), 1e+30)" for x in pair] for pair in zip(usual_ends, found, strict=True))
        return lines, [f"{is_usual} * {usual} + (1.0 - {is_usual}) * {other}" for usual, other in pairs]

    def state(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("encoder", "corrections", "usual", "weights")}
        return {"window": self.window, **self.integrator._asdict(), **arrays}

    @classmethod
    def from_state(cls, state: dict[str, Any], system: OdeSystem) -> Self:
        if state["window"] not in WINDOWS or not 0 < len(state["corrections"]) <= MOST_PASSES:
            raise ValueError("no such estimator of the first state")
        window, passes = int(state["window"]), len(state["corrections"])
        order, outputs = system.order, len(system.outputs)
        shapes = {
            "encoder": (order, window * (outputs + len(system.dynamics.inputs)) + 1),
            "corrections": (passes, order, window * outputs),
            "usual": (order,),
            "weights": (outputs,),
        }
        arrays = (np.array(state[name], float).reshape(shape) for name, shape in shapes.items())
        return cls(window, Integrator.from_state(state), *arrays)


def run_windows(system: OdeSystem, starts: Array, windows: Array) -> tuple[Array, Array]:
    """What runs from these states miss of each window's outputs, and where they end."""
    count = len(system.outputs)
    y, states = simulated(system, starts, windows[:, :, count:])
    return (windows[:, :, :count] - y).reshape(len(y), y.shape[1] * count), states[:, -1]
