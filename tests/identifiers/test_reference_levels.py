"""Levels from independent NumPy prototypes of the same recursions, and from theory."""

import pytest
from support import decibels, run

from sysid_cli.results.estimates import estimate

CONFIG = """
    runs: 200
    samples: 2000
    plant: {kind: sigmoid_fir, taps: 10, gain: 1.5}
    input: {kind: ar1, pole: 0.8}
    noise: {snr_db: 30}
    sweep:
      plant.drift: [null, {kind: random_walk, std: 0.0015}, {kind: abrupt, at: 1000}]
    identifiers:
      rls: {kind: rls, forgetting: 0.98}
      inverse_rls: {kind: inverse_rls, forgetting: 0.98}
      nlms: {kind: nlms, output: tanh, step: 0.5}
      nl_rls: {kind: nl_rls, forgetting: 0.98}
      rs_rls: {kind: rs_rls, forgetting: 0.98}
      iterated_rls: {kind: iterated_rls, forgetting: 0.98}
      long: {kind: iterated_rls, forgetting: 0.999}
      restart: {kind: iterated_rls, forgetting: 0.999, restart: true}
"""
STATIONARY, WALK, ABRUPT = range(3)
LEVELS = {
    "rls": (-11.7, -11.7),
    "inverse_rls": (-23.1, -23.4),
    "nlms": (-36.2, -34.8),
    "nl_rls": (-35.8, -42.5),
    "rs_rls": (-35.7, -42.2),
    "iterated_rls": (-35.8, -42.5),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(tmp_path_factory.mktemp("reference"), CONFIG)


def mean(results, point, label, metric="steady_emse"):
    return estimate(results, results.points[point], label, metric).value


def test_steady_levels(results):
    for label, levels in LEVELS.items():
        assert [decibels(mean(results, point, label)) for point in (WALK, ABRUPT)] == pytest.approx(levels, abs=1)


def test_iterated_rls_meets_the_theory(results):
    left = 0.999**1750
    theory = mean(results, STATIONARY, "long", "noise_variance") * 10 * 0.001 * (1 + left) / (1.999 * (1 - left))
    assert decibels(mean(results, STATIONARY, "long") / theory) == pytest.approx(0, abs=1)
    stored = results.rows("curves", results.points[STATIONARY], "long")["theory_emse"]
    assert stored.iloc[1750] == pytest.approx(theory)


def test_restart_recovers_fast_and_costs_nothing_on_a_fixed_plant(results):
    ours, theirs = (mean(results, ABRUPT, label, "samples_to_floor") for label in ("restart", "rs_rls"))
    assert ours <= theirs / 4 < 100
    assert decibels(mean(results, ABRUPT, "rs_rls") / mean(results, ABRUPT, "restart")) >= 6
    assert decibels(mean(results, STATIONARY, "restart") / mean(results, STATIONARY, "long")) < 0.5
