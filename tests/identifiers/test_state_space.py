from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from support import identify, plant_p

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import simulate
from sysid_cli.identifiers.state.state_space import StateSpace

LAGS = Regressors(y=list(range(1, 9)), u=list(range(9)))
SMALL = {"kind": "state_space", "states": 2, "units": 3}


def filtered(u):
    return lfilter([0, 0.3, 0.2], [1, -1.2, 0.5], u)


def free_run(model, record, rows, horizon=None):
    return simulate(model, record, rows, horizon).y[rows.start : rows.stop, 0]


def disturbed(samples=1500):
    """A linear plant whose output has a slow disturbance, of which the last measurement tells much."""
    u, e = np.random.default_rng(0).standard_normal((2, samples))
    return Record(filtered(u) + lfilter([0.05], [1, -1.2, 0.5], e), {"u": u})


@pytest.mark.parametrize("samples", [600, 9000])
def test_without_corners_it_finds_the_poles_of_a_linear_plant_under_heavy_noise(samples):
    u, e = np.random.default_rng(1).standard_normal((2, samples))
    model = identify(SMALL | {"units": 0}, Record(filtered(u) + 0.3 * e, {"u": u}), LAGS)
    dynamics = model.shape.matrices(model.weights)[1][:2, :2]
    np.testing.assert_allclose(np.poly(dynamics), [1, -1.2, 0.5], atol=1.5 / samples**0.5)


@pytest.mark.parametrize(("gain", "offset"), [(1.0, 0.0), (1e-4, 1e3)])
def test_it_learns_a_corner_between_two_filters_in_any_units(gain, offset):
    u = np.random.default_rng(0).standard_normal(1500)
    y = lfilter([0, 0.4], [1, -0.6], np.minimum(filtered(u), 0.3))
    record = Record(gain * y + offset, {"u": u / gain + offset})
    model = identify(SMALL | {"states": 3, "rounding": 0.1}, record.head(1000), LAGS)
    assert np.std(free_run(model, record, range(1000, 1500)) - record.y[1000:, 0]) < 0.03 * np.std(record.y[:, 0])


@pytest.mark.parametrize("order", [{"states": 2}, {"states": 1, "feedback": True}])
def test_measurements_correct_the_state_down_to_the_innovations(order):
    record, delayed = disturbed(), Regressors(y=LAGS.y, u=LAGS.y)
    model, rows = identify(SMALL | {"units": 0} | order, record.head(1000), delayed), range(1000, 1500)
    errors = [np.std(free_run(model, record, rows, horizon) - record.y[1000:, 0]) for horizon in (1, 3, None)]
    assert errors == sorted(errors)
    assert errors[0] == pytest.approx(0.05, rel=0.1)


@pytest.mark.parametrize("horizon", [None, 1, 7])
def test_no_run_sees_a_measurement_from_its_start_onwards(horizon):
    record = disturbed(400)
    model, changed = identify(SMALL, record, LAGS), replace(record, y=record.y[:, 0] + 5 * (np.arange(400) >= 300))
    runs = [free_run(model, each, range(300, 400), horizon)[:horizon] for each in (record, changed)]
    np.testing.assert_array_equal(*runs)


def test_each_short_run_equals_a_free_run_from_its_start():
    record = disturbed(400)
    model = identify(SMALL, record, LAGS)
    alone = [free_run(model, record, range(start, start + 10)) for start in range(300, 400, 10)]
    np.testing.assert_allclose(free_run(model, record, range(300, 400), 10), np.concatenate(alone), atol=1e-12)


def test_no_state_is_carried_over_a_break():
    record = disturbed(600)
    model, second = identify(SMALL, both := replace(record, breaks=(300,)), LAGS), record.tail(300)
    np.testing.assert_allclose(free_run(model, both, range(600), 1)[300:], free_run(model, second, range(300), 1))


@pytest.mark.parametrize("lags", [{"y": [1, 2]}, {"y": [2], "u": [1]}])
def test_it_needs_the_last_output_and_an_input(lags):
    with pytest.raises(InputError, match="needs the last output and an input"):
        identify(SMALL, plant_p(100), Regressors(**lags))


def test_weights_of_another_shape_are_refused():
    model = identify(SMALL, disturbed(200), LAGS)
    with pytest.raises(InputError, match="do not fit"):
        StateSpace(states=2, units=4).load(model.columns, model.outputs, model.state())
