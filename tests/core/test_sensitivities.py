"""Derivatives against finite differences, and the training error against the simulation that scores models."""

from dataclasses import replace

import numpy as np
import pytest
from support import fit, plant_p, rows_of

from sysid_cli.core.lags import Regressors
from sysid_cli.core.run_error import BLOCK
from sysid_cli.core.scaling import Scaling
from sysid_cli.core.sensitivities import SimulationError
from sysid_cli.core.simulation import simulate
from sysid_cli.identifiers._network import Network

NETWORKS = [
    Network((0, 1, 2, 3), (5,), linear=True, squashed=False),
    Network((0, 1, 3), (1, 4, 3), linear=False, squashed=True),
    Network((1, 2), (3, 2), linear=True, squashed=True),
    Network((0, 1, 2, 3), (), linear=False, squashed=False),
]


def broken_record():
    record = plant_p(2 * BLOCK + 100)
    record.y[40] = record.inputs["u"][700] = np.nan
    return replace(record, breaks=(200,))


def error_and_weights(network, rows, limits=None):
    known = np.array([0.0 if j in network.inputs else 0.3 for j in range(len(rows.columns))])
    error = SimulationError.of(network.differentiable(known, limits), rows, Scaling.of(rows))
    return error, 0.3 * np.random.default_rng(1).standard_normal(network.size)


def assert_matches_finite_differences(error, weights):
    steps = 1e-6 * np.eye(len(weights))
    expected = (
        np.array([error.predictions(weights + step) - error.predictions(weights - step) for step in steps]) / 2e-6
    )
    jacobian = np.concatenate([block.copy() for block, _ in error.blocks(weights)])
    np.testing.assert_allclose(jacobian, expected.T, atol=1e-7)
    curvature, slope = error.normal_equations(weights)
    np.testing.assert_allclose(curvature, expected @ expected.T / len(error), atol=1e-7)
    np.testing.assert_allclose(slope, expected @ (error.y - error.predictions(weights)) / len(error), atol=1e-7)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("horizon", [1, 7, None])
@pytest.mark.parametrize("limits", [None, (-0.3, 0.2)])
def test_derivatives_match_finite_differences(network, horizon, limits):
    error, weights = error_and_weights(network, rows_of(broken_record()), limits)
    assert_matches_finite_differences(error.restarted(horizon), weights)


def test_derivatives_follow_a_lag_longer_than_a_block():
    rows = rows_of(plant_p(4 * BLOCK), Regressors(y=[1, BLOCK + 3], u=[0, 2]))
    assert_matches_finite_differences(*error_and_weights(NETWORKS[0], rows))


@pytest.mark.parametrize("horizon", [1, 7, None])
def test_training_predicts_as_the_simulation_of_each_unbroken_stretch_does(horizon):
    rows = rows_of(broken_record())
    model = fit({"kind": "mlp", "hidden": [3], "epochs": 3}, rows)
    error = SimulationError.of(model.network.differentiable(np.zeros(4)), rows, model.scaling).restarted(horizon)
    stretches = np.split(rows.rows, np.flatnonzero(np.diff(rows.rows) > 1) + 1)
    assert len(stretches) == 4
    runs = [simulate(model, rows.record, rows.columns, range(s[0], s[-1] + 1), horizon).y[s] for s in stretches]
    np.testing.assert_allclose(error.predictions(model.weights), model.scaling.y(np.concatenate(runs)), atol=1e-12)


def test_thinning_keeps_whole_runs():
    error, weights = error_and_weights(NETWORKS[0], rows_of(broken_record()))
    error = error.restarted(16)
    thin = error.thinned(300)
    assert 250 < len(thin) < 350
    np.testing.assert_array_equal(thin.predictions(weights), error.predictions(weights)[np.isin(error.y, thin.y)])
