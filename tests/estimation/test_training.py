"""What the trainer adds to least squares: honest standard errors, a robust loss, and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from support import identify, plant_p

from sysid_cli.core.interfaces import Model
from sysid_cli.core.lags import Regressors
from sysid_cli.core.narx import Narx
from sysid_cli.core.record import Record
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import PredictionError
from sysid_cli.estimation.training import Training

FIRST_ORDER = Regressors(y=[1], u=[1])
TRUE = np.array([0.9, 0.5])


def first_order(seed, noise=0.1, enters="equation", samples=1000):
    u, e = np.random.default_rng(seed).standard_normal((2, samples))
    y = lfilter([0, 0.5], [1, -0.9], u) + noise * (lfilter([1], [1, -0.9], e) if enters == "equation" else e)
    return Record(y, {"u": u})


@pytest.mark.parametrize(("refine", "enters"), [("free", "equation"), (10, "equation"), ("free", "output")])
def test_intervals_after_refinement_hold_the_truth_as_often_as_they_say(refine, enters):
    held = []
    for seed in range(300):
        [model] = identify(
            {"kind": "least_squares", "refine": refine}, first_order(seed, 0.1, enters), FIRST_ORDER
        ).models
        order = [*np.argsort(np.ravel(model.terms.factors())), -1]
        held.append(np.abs(model.weights[order] - [*TRUE, 0]) < 1.96 * model.standard_errors[order])
    assert 0.92 <= np.mean(held) <= 0.98
    assert np.mean(held, axis=0).min() > 0.9


class Plain(Model):
    """Neither compiled nor differentiable."""

    def __init__(self, weights):
        self.weights = weights

    theta = property(lambda self: self.weights)

    def with_theta(self, theta):
        return Plain(theta)

    def predict(self, x):
        return x @ self.weights

    def state(self):
        return {}


def trained(record, **options):
    system = Narx(FIRST_ORDER.columns(record), ("y",), (Plain(np.array([0.5, 0.1])),))
    error = PredictionError.of(system, Runs.of(system, record), np.ones(1))
    return Training("free", 20, staged=False, **options).run(error).system.theta


def test_a_system_without_derivatives_is_trained_by_differences():
    np.testing.assert_allclose(trained(first_order(0, 0.0, samples=100)), TRUE, atol=1e-7)


def test_the_robust_loss_shrugs_off_spikes():
    record = first_order(0, 0.01, "output", 200)
    spiked = replace(record, y=record.y[:, 0] + 30 * (np.arange(200) % 40 == 20))
    assert np.abs(trained(spiked, robust=3.0) - TRUE).max() < 0.002 < 0.02 < np.abs(trained(spiked) - TRUE).max()


def test_a_state_space_model_is_trained_on_stretches_of_a_single_row():
    record = replace(plant_p(300), breaks=tuple(range(3, 300, 3)))
    system = identify({"kind": "state_space", "states": 5, "units": 2}, record, Regressors(y=[1], u=[2]))
    assert np.isfinite(system.theta).all()
