import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import identify, plant_p

from sysid_cli import FittedModel
from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import simulate
from sysid_cli.fitted.saved import Member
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


def grown(record, seed=0, held_out=None, **options):
    identifier = StateSpace(**{"states": "auto", "units": "auto", "work": 3} | options)
    return identifier.grow(record, LAGS.columns(record), np.random.default_rng(seed), held_out)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors), axis=0))


def test_a_linear_plant_grows_to_its_order_and_no_further():
    u, e = np.random.default_rng(0).standard_normal((2, 4000))
    found = grown(record := Record(filtered(u) + 0.1 * e, {"u": u}))
    assert (found.identifier.states, found.identifier.units) == (2, 0)
    assert found.error * record.y.std() == pytest.approx(0.1, rel=0.06)
    assert found.work < 0.3


def test_growth_reaches_the_noise_behind_a_corner_between_two_filters():
    u, e = np.random.default_rng(0).standard_normal((2, 4000))
    clean = lfilter([0, 0.4], [1, -0.6], np.minimum(filtered(u), 0.3))
    found = grown(record := Record(clean + 0.003 * e, {"u": u}))
    assert found.error * record.y.std() < 1.2 * 0.003
    assert rms(free_run(found.system, record, range(3200, 4000)) - clean[3200:]) < 0.003
    system = found.finished(record)
    for identifier in (found.identifier, StateSpace(states="auto", units="auto")):
        loaded = identifier.load(
            system.columns, system.outputs, json.loads(json.dumps(system.state(), allow_nan=False))
        )
        np.testing.assert_array_equal(*(free_run(each, record, range(10, 500)) for each in (system, loaded)))


@pytest.mark.parametrize("limit", [0.3, np.inf])
def test_on_a_short_record_units_must_earn_their_price(limit):
    u, e = np.random.default_rng(0).standard_normal((2, 1000))
    clean = np.minimum(filtered(u), limit)
    record = Record(clean + 0.02 * e, {"u": u})
    found = grown(record.head(400), activation="corner", work=0.5)
    assert (found.network.shape.units > 0) == (limit < 1)
    assert rms(free_run(found.system, record, range(400, 1000))[20:] - clean[420:]) < 0.02


def test_a_network_stays_calm_where_its_plant_is_about_to_run_away():
    """A softening spring, which inputs a little larger than these would push over the hill."""
    rng, y = np.random.default_rng(0), np.zeros(2500)
    u = np.repeat(rng.uniform(-0.025, 0.025, 250), 10)
    for k in range(2, 2500):
        y[k] = 1.5 * y[k - 1] - 0.6 * y[k - 2] + 0.12 * y[k - 1] ** 2 + u[k - 1]
    record = Record(y + 1e-4 * rng.standard_normal(2500), {"u": u})
    system = grown(record, activation="corner").finished(record)
    assert rms(free_run(system, record, range(10, 2500))[50:] - y[60:]) < 0.02 * y.std()
    held = Record(np.zeros(600), {"u": np.repeat([0.0, 0.05], [20, 580])})
    assert np.abs(free_run(system, held, range(10, 600))).max() < 30 * y.std()


def test_what_is_grown_has_not_learnt_the_held_out_rows():
    record, rows = disturbed(), range(500, 800)
    spoilt = replace(record, y=record.y[:, 0] + 0.01 * np.isin(np.arange(1500), rows))
    first, second = (grown(each, held_out=rows, states=2, units=0) for each in (record, spoilt))
    np.testing.assert_array_equal(first.network.weights, second.network.weights)
    assert first.error != second.error


def test_a_high_order_with_several_outputs_is_found():
    rng = np.random.default_rng(0)
    u, angles = rng.standard_normal((2, 6000)), np.linspace(0.3, 2.7, 8)
    modes = np.array([lfilter([0, 1], [1, -1.9 * np.cos(a), 0.9025], rng.standard_normal(2) @ u) for a in angles]).T
    clean = modes / modes.std(axis=0) @ rng.choice([-1, 1], (8, 2))
    found = grown(record := Record(clean + 0.03 * rng.standard_normal(clean.shape), {"u": u[0], "v": u[1]}, ("a", "b")))
    assert 16 <= found.identifier.states <= 18
    assert rms(simulate(found.system, record, range(4800, 6000)).y[4800:] - clean[4800:]).max() < 0.015


@pytest.mark.filterwarnings("ignore:.*training range")
@pytest.mark.parametrize("activation", ["corner", "tanh", "polynomial"])
def test_far_beyond_the_training_range_it_goes_on_as_a_line_and_so_does_its_export(activation):
    u = np.random.default_rng(0).uniform(-1, 1, 600)
    record = Record(filtered(u + 0.1 * u**3), {"u": u})
    identifier = StateSpace(states=2, units=2, activation=activation)
    system = identifier.identify(record, LAGS.columns(record), np.random.default_rng(0))
    pulses = [pd.DataFrame({"u": size * (np.arange(14) == 10), "y": 0.0}) for size in (50, 100, 150)]
    model = FittedModel.of([Member(identifier, system)], record)
    responses = np.array([model.simulate(pulse)[11] for pulse in pulses])
    assert responses[0] > 5
    assert np.diff(responses)[1] == pytest.approx(np.diff(responses)[0], rel=0.01)
    exec(model.export("python"), exported := {})
    assert exported["simulate"](pulses[0][["u"]], np.zeros(model.lag))[11] == pytest.approx(responses[0])


@pytest.mark.parametrize("spoil", ["constant input", "gaps", "short", "exact", "noise"])
def test_it_grows_on_dull_and_dirty_records(spoil):
    u, e = np.random.default_rng(0).standard_normal((2, 60 if spoil == "short" else 900))
    y = e if spoil == "noise" else filtered(u) + 0.05 * e * (spoil != "exact")
    y[::40] *= np.nan if spoil == "gaps" else 1
    record = Record(y, {"u": u} | ({"v": np.ones(len(u))} if spoil == "constant input" else {}))
    errors = free_run(grown(record).finished(record), record, range(10, len(y))) - y[10:]
    assert np.nanstd(errors) < {"noise": 1.1, "exact": 1e-3}.get(spoil, 0.1)


def test_options_that_contradict_each_other_are_refused():
    for options in ({"units": "auto", "starts": 2}, {"units": {"tanh": 2}, "activation": "corner"}):
        with pytest.raises(ValueError, match="`units`"):
            StateSpace(**options)
