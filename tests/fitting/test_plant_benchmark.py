"""The benchmark of plant tests is sound: its plants, its loops and its reference agree with closed forms."""

import numpy as np
import pytest

from benchmarks.plant_tests import reference
from benchmarks.plant_tests.cases import draw_case
from benchmarks.plant_tests.experiments import carry_out, draw_experiment
from benchmarks.plant_tests.plants import Backlash, Linear, Plant, RateLimit, Tank, lags

T = np.arange(200.0)
LATE = np.maximum(T - 2.3, 0)


@pytest.mark.parametrize(
    ("chain", "truth"),
    [
        ([lags(7, 3, dead_time=2.3)], 1 - (7 * np.exp(-LATE / 7) - 3 * np.exp(-LATE / 3)) / 4),
        ([Linear([1], [5, 1, 0], 2.3)], LATE - 5 * (1 - np.exp(-LATE / 5))),
        ([Linear([1], [16, 0, 1])], 1 - np.cos(T / 4)),
        ([Backlash(0.2), lags(7)], 0.9 * (1 - np.exp(-T / 7))),
        ([RateLimit(0.03)], np.minimum(0.03 * T, 1)),
    ],
)
def test_step_responses(chain, truth):
    plant = Plant([chain], 7, 0)
    for _ in range(2):  # each run starts at rest
        np.testing.assert_allclose(plant.response(np.ones((len(T), 1))), truth, atol=1e-9)


def test_a_tank_without_inflow_drains_along_a_parabola():
    level = 1 + Plant([[Tank(50)]], 50, 0).response(np.full((40, 1), -2.0))
    np.testing.assert_allclose(level, (1 - T[:40] / 50) ** 2, atol=1e-3)


def test_the_pi_loop_reaches_its_set_point_and_cancels_the_load():
    plant = Plant([[lags(10, dead_time=3)]], 10, 3)
    experiment = draw_experiment("PI with loads", plant, np.random.default_rng(1))
    u, y = carry_out(experiment, plant, np.zeros(experiment.rows), 0.0)
    settled = np.flatnonzero(np.diff(experiment.load))[-1]  # just before the last change of the load
    assert np.abs(y[settled] - np.linspace(-0.7, 0.7, 6)).min() < 2e-3
    assert u[settled, 0] + experiment.load[settled] == pytest.approx(y[settled], abs=2e-3)


def test_the_reference_recovers_a_lag_through_dropouts():
    case = draw_case(4, seed=1)
    assert (case.log.y == 0).any()
    assert np.abs(reference.free_run(case.log, case.fresh) - case.fresh.y).max() < 0.03 * np.ptp(case.fresh.y)
