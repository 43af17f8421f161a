"""Each case pairs a plant with a test that can identify it, and spoils the log in one way."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.plant_tests.experiments import carry_out, draw_experiment
from benchmarks.plant_tests.plants import Plant, draw_plant

WARM_UP = 40  # steady rows that open the fresh record. Both models may see their outputs.

CASES = [
    ("lag", "step", "unsteady start"),
    ("lag", "relay", "noise"),
    ("lag", "PI with loads", "quantisation"),
    ("lag", "ramps", "dropouts"),
    ("fast lag", "doublet", "noise"),  # some tens of rows
    ("fast lag", "PRBS", "spikes"),
    ("conveyor", "pulse", "missing cells"),
    ("conveyor", "PI", "coloured noise"),
    ("two lags", "staircase", "stuck sensor"),
    ("two lags", "PI with loads", "spikes"),
    ("two lags", "doublet", "heavy noise"),
    ("five lags", "step", "quantisation"),
    ("five lags", "relay", "odd units"),
    ("lead-lag", "doublet", "coloured noise"),
    ("slow tail", "random steps", "drift"),
    ("inverse response", "PRBS", "unsteady start"),
    ("resonance", "step", "spikes"),
    ("lag and mode", "PRBS", "missing cells"),
    ("integrator", "doublet", "odd units"),
    ("integrator", "PI", "noise"),
    ("integrator", "relay", "dropouts"),
    ("fast and slow", "random steps", "stuck sensor"),
    ("fast and slow", "PRBS", "drift"),
    ("backlash", "random steps", "noise"),
    ("dead band", "staircase", "spikes"),
    ("rate limit", "random steps", "quantisation"),
    ("tank", "PI", "missing cells"),
    ("two tanks", "staircase", "unsteady start"),
    ("pH", "random steps", "dropouts"),
    ("equal percentage", "ramps", "coloured noise"),
]


class Case(NamedTuple):
    title: str
    plant: Plant
    log: pd.DataFrame  # the inputs, and then y
    fresh: pd.DataFrame  # other moves of the same plant, without noise


def draw_case(number: int, seed: int) -> Case:
    """Cases count from 1."""
    plant_name, test, nuisance = CASES[number - 1]
    rng = np.random.default_rng([seed, number])
    plant = draw_plant(plant_name, rng)
    experiment = draw_experiment(test, plant, rng)
    before = rng.choice([-0.6, 0.6]) if nuisance == "unsteady start" else 0.0
    u, y = carry_out(experiment, plant, _noise(nuisance, experiment.rows, rng), before)
    # Such as a pressure in pascals that answers a flow in cubic metres a second.
    u_zero, u_unit, y_zero, y_unit = (3e-4, 2e-5, 4e6, -900) if nuisance == "odd units" else (45, 15, 180, 12)
    y_unit *= rng.uniform(0.5, 2)

    def table(u: np.ndarray, y: np.ndarray) -> pd.DataFrame:
        inputs = {f"u{place}": u_zero + u_unit * values for place, values in enumerate(u.T, 1)}
        return pd.DataFrame({**inputs, "y": y_zero + y_unit * y})

    moves = _fresh_moves(plant, u, rng)
    log, fresh = _logged(table(u, y), nuisance, rng), table(moves, plant.response(moves))
    return Case(f"{plant_name}, {test}, {nuisance}", plant, log, fresh)


def _noise(nuisance: str, rows: int, rng: np.random.Generator) -> np.ndarray:
    """What a controller sees too."""
    white, other = rng.standard_normal((2, rows))
    noise = white * (0.08 if nuisance == "heavy noise" else rng.uniform(0.005, 0.02))
    if nuisance == "coloured noise":
        noise += 0.03 * lfilter([np.sqrt(1 - 0.85**2)], [1, -0.85], other)
    if nuisance == "drift":
        noise += 0.1 * np.cumsum(other) / np.sqrt(rows)
    return noise


def _logged(log: pd.DataFrame, nuisance: str, rng: np.random.Generator) -> pd.DataFrame:
    """The faults of the logger, which no controller sees."""
    y, rows = log.y.to_numpy().copy(), len(log)
    span = np.ptp(y)
    match nuisance:
        case "quantisation":
            y = np.round(y * 30 / span) * span / 30
        case "spikes":
            hit = rng.choice(rows, rows // 70 + 1, replace=False)
            y[hit] += span * rng.choice([-1, 1], len(hit)) * rng.uniform(0.3, 3, len(hit))
        case "dropouts":
            for first in rng.choice(rows, 3):
                y[first : first + rng.integers(1, 9)] = 0
        case "stuck sensor":
            first = rng.integers(rows // 5, 4 * rows // 5)
            y[first : first + rows // 12] = y[first]
        case "missing cells":
            y[rng.random(rows) < 0.04] = np.nan
            log = log.mask(rng.random(log.shape) < 0.005)
    return log.assign(y=y)


def _fresh_moves(plant: Plant, tested: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Long and short holds, at levels within those of the test. An integrator gets doublets, lest it run away."""
    low, high = np.quantile(tested, [0.03, 0.97], axis=0)
    shares = np.column_stack([rng.permutation(np.linspace(0, 1, 8)) for _ in plant.chains])
    levels, holds = low + shares * (high - low), np.tile([2 * plant.settling, plant.settling // 2], 4)
    if plant.integrates:
        levels, holds = np.kron(levels[:4], [[1], [-1], [0]]), np.full(12, plant.settling // 2)
    return np.pad(np.repeat(levels, holds, axis=0), ((WARM_UP, 0), (0, 0)))
