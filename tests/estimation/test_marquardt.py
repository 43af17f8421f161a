"""The estimate of the weight decay, against the marginal likelihood of a linear model."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from sysid_cli.estimation.marquardt import likeliest_decay


def test_the_likeliest_ridge_of_a_linear_model_is_a_fixed_point():
    rng, rows = np.random.default_rng(0), 60
    x = rng.standard_normal((rows, 25))
    y = x @ (0.3 * rng.standard_normal(25)) + rng.standard_normal(rows)

    def surprise(log_ridge):
        covariance = np.eye(rows) + x @ x.T / np.exp(log_ridge)  # over the noise variance, which is profiled out
        return rows * np.log(y @ np.linalg.solve(covariance, y)) + np.linalg.slogdet(covariance)[1]

    ridge = np.exp(minimize_scalar(surprise, (0, 3)).x)
    weights = np.linalg.solve(x.T @ x + ridge * np.eye(25), x.T @ y)
    decay = likeliest_decay(x.T @ x / rows, np.full(25, ridge / rows), weights, rows)
    assert decay * np.mean(np.square(y - x @ weights)) == pytest.approx(ridge, rel=1e-5)
