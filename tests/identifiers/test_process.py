"""Process models against responses that SciPy integrates on a fine grid."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import cont2discrete, lfilter
from support import identify

from sysid_cli import FittedModel, InputError
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import simulate
from sysid_cli.fitted.saved import Member
from sysid_cli.identifiers.process._curves import CORNERS, POWERS, SPEEDS
from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import LEVEL, NOISE, OUTPUT, Draft, Form
from sysid_cli.identifiers.process._fitting import DelayedError

FINE = 10  # steps of the true plant in each sample


def response(u, numerator, denominator, delay=0.0):
    b, a, _ = cont2discrete((numerator, denominator), 1 / FINE)
    held = np.r_[np.zeros(round(delay * FINE)), np.repeat(u - u[0], FINE)]
    return lfilter(b[0], a, held)[: FINE * len(u) : FINE]


def levels(seed, count=12, hold=50):
    return np.repeat(np.random.default_rng(seed).uniform(-1, 1, count), hold)


def noisy(clean, share=0.005, seed=0):
    return clean + share * np.ptp(clean) * np.random.default_rng(seed).standard_normal(len(clean))


def estimates(record, **options):
    return {name: value for name, value, _ in identify({"kind": "process", **options}, record).parameters()}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("options", [{}, {"order": 1}], ids=str)
def test_one_step_in_the_second_row_gives_gain_time_constant_and_dead_time(seed, options):
    u = np.r_[0.0, np.ones(399)]
    found = estimates(Record(20 + noisy(response(u, [2], [50, 1], 12.4), seed=seed), {"u": u}), **options)
    approx = pytest.approx
    assert found == {
        "gain": approx(2, rel=0.02),
        "time_constant": approx(50, rel=0.03),
        "dead_time": approx(12.4, abs=1),
    }


@pytest.mark.parametrize(
    ("numerator", "denominator", "delay", "expected"),
    [
        ([3], [100, 25, 1], 3.3, {"gain": 3, "time_constant": 20, "time_constant_2": 5}),
        ([-1], [25, 3, 1], 0.5, {"gain": -1, "natural_frequency": 0.2, "damping": 0.3}),
        ([-8, 1], [100, 25, 1], 2, {"gain": 1, "time_constant": 20, "time_constant_2": 5, "lead_time": -8}),
        ([0.1], [6, 1, 0], 4.7, {"integrating_gain": 0.1, "time_constant": 6}),
        (
            [1],
            np.polymul([25, 2, 1], [15, 1]),
            1,
            {"gain": 1, "natural_frequency": 0.2, "damping": 0.2, "time_constant": 15},
        ),
    ],
)
def test_each_form_is_found_with_its_parameters(numerator, denominator, delay, expected):
    u = levels(1)
    found = estimates(Record(noisy(response(u, numerator, denominator, delay), 1e-4), {"u": u}))
    assert found == pytest.approx(expected | {"dead_time": delay}, rel=0.03, abs=0.002)


def test_times_are_in_the_unit_of_the_time_column_and_gains_in_the_users():
    u = levels(2)
    record = Record(1e6 + 1e-3 * noisy(response(u, [2], [10, 1], 3), 1e-3), {"u": 50 + 1e3 * u}, step=0.5)
    assert estimates(record) == pytest.approx({"gain": 2e-6, "time_constant": 5, "dead_time": 1.5}, rel=0.02)
    assert estimates(record, dead_time=1.5)["dead_time"] == 1.5


def test_recordings_that_start_in_mid_response_get_their_own_first_states():
    u = levels(3, 20)
    record = Record(noisy(response(u, [2], [30, 1], 2), 1e-3), {"u": u}).take(np.r_[55:400, 605:1000])
    assert estimates(record) == pytest.approx({"gain": 2, "time_constant": 30, "dead_time": 2}, rel=0.03)


def test_each_input_gets_its_own_form_and_one_without_effect_is_left_out():
    u, v, w = levels(4), levels(5, 15, 40), levels(6, 20, 30)
    y = np.column_stack([response(u, [1], [10, 1], 70) + response(v, [-2], [25, 3, 1]), response(w, [1], [5, 1], 1)])
    system = identify("process", Record(np.apply_along_axis(noisy, 0, y), {"u": u, "v": v, "w": w}, ("a", "b")))
    found = {name: value for name, value, _ in system.parameters()}
    assert {name: found[name] for name in found if "gain" in name} == pytest.approx(
        {"gain_a_u": 1, "gain_a_v": -2, "gain_b_w": 1}, rel=0.02
    )
    assert found["dead_time_a_u"] == pytest.approx(70, abs=0.5)
    assert "no effect of 'w' on 'a'" in system.remark


@pytest.mark.parametrize("seed", [7, 13, 15, 21])
def test_dead_times_are_found_when_inputs_step_together(seed):
    """Before the other inputs are explained, one's dead time looks negative, or whole steps longer than it is."""
    rng = np.random.default_rng(seed)
    inputs = {name: np.repeat(rng.standard_normal(15), 100) for name in "uvw"}
    channels = zip(inputs.values(), (1, 0.7, 1.4), (30, 37, 25), (2.4, 10, 15), strict=True)
    y = sum(response(u, [gain], [lag, 1], delay) for u, gain, lag, delay in channels)
    found = estimates(Record(noisy(y, 0.002), inputs), order=1, noise=0, initial="steady")
    assert [found[f"dead_time_{name}"] for name in "uvw"] == pytest.approx([2.4, 10, 15], abs=0.5)


def test_inputs_without_effect_are_left_out_together():
    inputs = {f"u{j}": levels(500 + j, 15, 40 + j)[:600] for j in range(6)}
    y = response(inputs["u1"], [2], [9, 1], 40) + response(inputs["u4"], [1], [20, 1], 45)
    assert {name for name in estimates(Record(noisy(y, seed=5), inputs)) if "gain" in name} == {"gain_u1", "gain_u4"}


def test_the_dead_time_is_found_when_input_and_noise_are_alike_in_colour():
    u, noise = lfilter([1], [1, -0.8], np.random.default_rng(0).uniform(-1, 1, (2, 1000)))
    found = estimates(Record(response(u, [2], [10, 1], 4.4) + 0.1 * noise, {"u": u}), order=1)
    assert found == pytest.approx({"gain": 2, "time_constant": 10, "dead_time": 4.4}, rel=0.05)


def test_a_long_finely_sampled_record_is_fitted_whole():
    u = np.repeat([0.0, 1, -1, 0.5], 5000)
    y = noisy(lfilter([0, 2 * -np.expm1(-1 / 900)], [1, -np.exp(-1 / 900)], np.r_[np.zeros(300), u[:-300]]))
    assert estimates(Record(y, {"u": u})) == pytest.approx(
        {"gain": 2, "time_constant": 900, "dead_time": 300}, rel=0.01
    )


def test_an_integrator_goes_on_from_any_level():
    u = levels(7) - levels(7)[0]
    system = identify("process", Record(noisy(response(u, [0.1], [4, 1, 0]), 1e-3), {"u": u}))
    fresh = Record(1e3 + response(step := np.r_[np.zeros(20), np.ones(200)], [0.1], [4, 1, 0]), {"u": step})
    np.testing.assert_allclose(simulate(system, fresh, range(20, 220)).y[20:], fresh.y[20:], atol=0.3)


def bent(u):
    return np.minimum(response(np.expm1(u), [1], [40, 14, 1], 2), 0.8)


@pytest.mark.filterwarnings("ignore::sysid_cli.ExtrapolationWarning")
def test_curves_are_learnt_go_on_straight_and_survive_saving_and_export():
    identifier, u = SystemIdentifier.model_validate({"kind": "process", "curves": True}), np.r_[0, levels(8, 20)]
    system = identify(identifier, record := Record(noisy(bent(u), 0.002), {"u": u}))
    system = identifier.load(system.columns, system.outputs, json.loads(json.dumps(system.state(), allow_nan=False)))
    model, fresh = FittedModel.of([Member(identifier, system)], record), np.r_[np.zeros(20), 0.9 * levels(9)]
    table = pd.DataFrame({"u": fresh, "y": bent(fresh)})
    assert model.evaluate(table).ndei < 0.02
    far = replace(record, inputs={"u": np.repeat([-2.0, -3, -4, -5], 250)}, y=np.zeros(1000))
    steps = np.diff(simulate(system, far, range(1000)).y[[249, 499, 749, 999], 0])
    np.testing.assert_allclose(steps, steps[0], rtol=0.05)
    exec(model.export("python"), exported := {})
    moving = table[75:].assign(u=1.5 * table["u"])
    np.testing.assert_allclose(
        exported["simulate"](moving["u"], moving["y"][: model.lag]), model.simulate(moving), atol=1e-9
    )


@pytest.mark.parametrize("at_rest", [True, False])
@pytest.mark.parametrize("speed", [0.0, 0.3, 3.0])  # the last reaches the limit of speed
def test_the_derivatives_of_a_curved_model_match_finite_differences(at_rest, speed):
    rng = np.random.default_rng(0)
    record = Record(rng.standard_normal(300), {"a": levels(1, 6), "b": levels(2, 10, 30)}, breaks=(120,))
    draft = Draft({}, {LEVEL: 0.1} | dict.fromkeys(NOISE, 0.4), at_rest)
    for index, form in enumerate([Form(2, zero=True), Form(1)]):
        draft = draft.with_form(index, form, {"gain": 1.2, "tau": 1.5, "zeta": 0.2, "zero": 0.3, "delay": 2.4})
        draft = draft.adding({(name, index): speed * rng.uniform(0.5, 1) for name in SPEEDS})
    for index in (0, 1, OUTPUT):
        draft = draft.adding({(name, index): rng.uniform(-0.1, 0.1) for name in (*POWERS, *CORNERS)})
        draft = draft.adding({("upper_at", index): 0.3, ("lower_at", index): -0.2})
    error, weights = DelayedError.at(draft, ProcessData.of(record))
    steps = 1e-6 * np.eye(len(weights))
    expected = np.hstack([error.errors(weights - step) - error.errors(weights + step) for step in steps]) / 2e-6
    [(_, jacobian, _, factor)] = error.blocks(weights)
    np.testing.assert_allclose(factor * jacobian[:, 0], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "u", "says"),
    [
        ({}, np.ones(50), "no input ever moves"),
        ({}, np.arange(6.0), "10 measured rows"),
        ({"order": 1, "zero": True}, None, "a zero needs"),
    ],
)
def test_what_cannot_be_identified_is_refused_with_the_cause(options, u, says):
    with pytest.raises((InputError, ValueError), match=says):
        estimates(Record(np.arange(float(len(u))), {"u": u}) if u is not None else None, **options)


@pytest.mark.slow
def test_intervals_hold_the_truth_under_coloured_noise():
    held = []
    for seed in range(200):
        u, e = levels(seed), np.random.default_rng([1, seed]).standard_normal(600)
        record = Record(response(u, [2], [15, 1], 4.5) + lfilter([0.02], [1, -0.9], e), {"u": u})
        found = identify({"kind": "process", "order": 1}, record).parameters()
        held.append(
            [abs(value - true) < 1.96 * error for (_, value, error), true in zip(found, (2, 15, 4.5), strict=True)]
        )
    assert 0.92 <= np.mean(held) <= 0.98
