"""The derivatives of every trainable family against finite differences, through the one rollout."""

from dataclasses import replace

import numpy as np
import pytest
from support import P_LAGS, coupled, identify, plant_p

from sysid_cli.core.lags import Regressors
from sysid_cli.core.rollout import BLOCK, simulate
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError

NETWORK = {"kind": "mlp", "epochs": 1}
STATE_SPACE = {"kind": "state_space", "states": 2, "units": 3, "epochs": 2, "starts": 1}
SYSTEMS = [
    NETWORK | {"hidden": [5]},
    NETWORK | {"hidden": [1, 4, 3], "linear": False, "output": "tanh", "scale": 5, "known": {"u[k-1]": 0.3}},
    NETWORK | {"hidden": [3], "margin": 0.0},
    NETWORK | {"hidden": []},
    *({"kind": "frols", "basis": basis, "terms": 5, "margin": 0.0} for basis in ("polynomial", "rbf", "wavelet")),
    *({"kind": "frols", "basis": {"kind": basis, "degree": 3}, "terms": 9} for basis in ("legendre", "fourier")),
    {"kind": "frols", "basis": {"kind": "neuro_fuzzy", "memberships": 2}, "terms": 5},
    {"kind": "wiener", "input_curve": True, "starts": 1, "epochs": 2},
    STATE_SPACE,
    STATE_SPACE | {"units": {"tanh": 1, "polynomial": 2}},
    STATE_SPACE | {"feedback": True, "margin": 0.0},
]


def broken(record):
    """With a missing output, which a prediction stands in for, and a missing input and a break, which end a run."""
    record.y[40, 0] = record.inputs["u"][700] = np.nan
    return replace(record, breaks=(200,))


def error_of(settings, record, horizon=None, lags=P_LAGS):
    system = identify(settings, record.head(300), lags)
    wider = replace(record, inputs={name: 1.3 * u for name, u in record.inputs.items()})  # to reach any limits
    scales = np.linspace(0.7, 2, len(record.outputs))
    return PredictionError.of(system, Runs.of(system, broken(wider)).restarted(horizon), scales)


def assert_matches_finite_differences(error, weights=None):
    weights = error.start() if weights is None else weights
    steps = 1e-7 * np.eye(len(weights))
    expected = (
        np.array([(error.errors(weights - step) - error.errors(weights + step)).ravel() for step in steps]) / 2e-7
    )
    curvature, gradient = error.normal_equations(weights)
    np.testing.assert_allclose(curvature, expected @ expected.T / len(error), rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(gradient, expected @ error.errors(weights).ravel() / len(error), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("settings", SYSTEMS, ids=str)
@pytest.mark.parametrize("horizon", [1, 7, None])
def test_derivatives_match_finite_differences(settings, horizon):
    assert_matches_finite_differences(error_of(settings, plant_p(2 * BLOCK + 100), horizon))


@pytest.mark.parametrize("settings", [SYSTEMS[0], SYSTEMS[4], SYSTEMS[-1]], ids=str)
@pytest.mark.parametrize("horizon", [1, None])
def test_they_do_so_for_outputs_that_feed_each_other(settings, horizon):
    assert_matches_finite_differences(error_of(settings, coupled(2 * BLOCK + 100), horizon))


def test_they_follow_a_lag_longer_than_a_block():
    system = identify(SYSTEMS[0], record := plant_p(4 * BLOCK), Regressors(y=[1, BLOCK + 3], u=[0, 2]))
    assert_matches_finite_differences(PredictionError.of(system, Runs.of(system, record), np.ones(1)))


def test_they_reach_estimated_first_states_through_a_parametrisation():
    error = error_of(STATE_SPACE, plant_p(800))
    directions = np.random.default_rng(0).standard_normal((len(error.start()), 3))
    error = replace(error, parametrisation=Parametrisation.linear(error.start(), directions))
    error, weights = error.with_free_starts(error.start())
    assert len(weights) == 3 + 3 * 2
    assert_matches_finite_differences(error, weights)


def test_the_robust_gradient_is_that_of_the_robust_loss():
    error = error_of(SYSTEMS[0], plant_p(800))
    error, weights = error.with_cutoffs(error.start(), 1.0), error.start()
    numeric = [(error.mse(weights - step) - error.mse(weights + step)) / 4e-7 for step in 1e-7 * np.eye(len(weights))]
    np.testing.assert_allclose(error.normal_equations(weights)[1], numeric, atol=1e-7)


@pytest.mark.parametrize("horizon", [1, 7, None])
def test_training_predicts_as_the_simulation_does(horizon):
    record = broken(plant_p(800))
    system = identify(SYSTEMS[0], record)
    error = PredictionError.of(system, Runs.of(system, record).restarted(horizon), np.ones(1))
    expected = simulate(system, record, range(800), horizon).y
    np.testing.assert_allclose(error.rollout(system.theta).predictions(), expected, atol=1e-12)


def test_thinning_keeps_whole_runs():
    error = error_of(SYSTEMS[0], plant_p(1100), 16)
    thin, weights = replace(error, runs=error.runs.thinned(300)), error.start()
    assert 250 < len(thin) < 350
    kept = error.runs.scored[:, 0] & np.isin(error.runs.y[:, 0], thin.runs.y)
    np.testing.assert_array_equal(thin.errors(weights)[thin.runs.scored], error.errors(weights)[kept, 0])
