"""The tests that are run on a plant: planned moves, and loops closed on the noisy measurement."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.signal import max_len_seq

from benchmarks.plant_tests.plants import Plant


class Experiment(NamedTuple):
    rows: int
    inputs: Callable[[int, float], np.ndarray]  # from the row and its measured output
    load: np.ndarray | None = None  # adds to the input, and is not logged


def draw_experiment(name: str, plant: Plant, rng: np.random.Generator) -> Experiment:
    if name == "relay":
        return _relay(plant)
    if name in ("PI", "PI with loads"):
        return _pi_loop(plant, rng, loads=name != "PI")
    moves = [_planned(name, plant, rng) for _ in plant.chains]
    u = np.column_stack([each[: min(map(len, moves))] for each in moves])
    u = np.pad(u, ((plant.settling // 3 + 3, 0), (0, 0)))
    return Experiment(len(u), lambda row, _: u[row])


def _planned(name: str, plant: Plant, rng: np.random.Generator) -> np.ndarray:
    hold = plant.settling
    match name:
        case "step":
            return np.full(2 * hold, rng.choice([-1.0, 1.0]))
        case "pulse":
            return np.repeat([1.0, 0.0, 0.0], hold)
        case "doublet":
            return np.repeat([1.0, -1.0, 0.0, 0.0], hold * 2 // 3)
        case "staircase":
            return np.repeat(np.r_[1:4, 4:-4:-1, -4:1] / 4, hold)
        case "PRBS":
            bits = np.roll(max_len_seq(6)[0], rng.integers(63))
            return np.repeat(2.0 * bits - 1, max(round(plant.lag / 2), 1))
        case "ramps":
            return np.interp(np.arange(9 * hold) / hold, [0, 1, 2, 4, 5, 5.3, 6.5, 7], [0, 1, 1, -1, -1, 0.5, 0.5, 0])
        case "random steps":
            levels = rng.permutation(np.linspace(-1, 1, 24))
            return np.repeat(levels, rng.integers(hold // 5 + 1, hold + 1, len(levels)))
    raise ValueError(f"There is no test '{name}'.")


def _relay(plant: Plant) -> Experiment:
    """A symmetric cycle shows one frequency alone, so the set point moves halfway through to show the gain."""
    rows, u = 10 * plant.settling, np.zeros(1)

    def inputs(row: int, y: float) -> np.ndarray:
        error = 0.4 * (row > rows / 2) - y
        if row >= plant.settling // 3 and (abs(error) > 0.1 or not u[0]):
            u[0] = np.sign(error)
        return u.copy()

    return Experiment(rows, inputs)


def _pi_loop(plant: Plant, rng: np.random.Generator, loads: bool) -> Experiment:
    """Tuned by the SIMC rules, for a closed loop that is no faster than the delay or half the lag."""
    horizon = plant.delay + max(plant.delay, plant.lag / 2)
    gain, reset = plant.lag / horizon, 4 * horizon if plant.integrates else min(plant.lag, 4 * horizon)
    hold, integral = 2 * plant.settling, np.zeros(1)
    set_point = np.repeat([0, *rng.permutation(np.linspace(-0.7, 0.7, 6))], hold)[hold * 3 // 4 :]
    load = np.repeat([0, *rng.uniform(-0.1, 0.1, 3)], 2 * hold)[: len(set_point)]

    def inputs(row: int, y: float) -> np.ndarray:
        error = set_point[row] - y
        if abs(gain * error + integral[0]) < 1.5:  # no wind-up
            integral[0] += gain * error / reset
        return np.clip(gain * error + integral, -1.5, 1.5)

    return Experiment(len(set_point), inputs, load if loads else None)


def carry_out(experiment: Experiment, plant: Plant, noise: np.ndarray, before: float) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and the measured output. The inputs stood at `before` until a dead time ahead of the first row."""
    advance, count = plant.at_rest(), len(plant.chains)
    for level in [before] * plant.settling + [0.0] * (int(plant.delay) + 1):
        output = advance(np.full(count, level))
    u, y = np.zeros((experiment.rows, count)), noise.copy()
    for row in range(experiment.rows):
        y[row] += output
        u[row] = experiment.inputs(row, y[row])
        output = advance(u[row] + (0 if experiment.load is None else experiment.load[row]))
    return u, y
