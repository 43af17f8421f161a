import json
from dataclasses import replace

import numpy as np
import pandas as pd
import physics
import pytest
from scipy.integrate import odeint
from scipy.linalg import expm
from scipy.optimize import curve_fit
from scipy.signal import lfilter

from sysid_cli import FittedModel, InputError, load, run
from sysid_cli.core.errors import Diverged
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import simulate
from sysid_cli.fitted.control.wording import parameter_table
from sysid_cli.fitted.saved import Member
from sysid_cli.identifiers.physical.ode import Ode

CASES = pytest.mark.parametrize("case", [physics.motor, physics.tanks, physics.reactor])
LAG = {"states": {"x": "(gain*u - x)/tau"}, "outputs": {"y": "x"}, "parameters": {"gain": 1, "tau": 2}}


def fit(record, **block):
    return Ode(**LAG | block).identify(record, (), np.random.default_rng(0))


def lag_record(rows=300, first=0.0, seed=0, disturbance=0.0):
    """A gain of 2 and a time constant of 5 rows."""
    rng, pole = np.random.default_rng(seed), np.exp(-0.2)
    u, pushes = physics.levels(-1, 1, rows, seed), disturbance * rng.standard_normal(rows)
    y = lfilter([0, 1], [1, -pole], 2 * (1 - pole) * u + pushes) + first * pole ** np.arange(rows)
    return Record(y + 0.01 * rng.standard_normal(rows), {"u": u})


def misses(case, seeds):
    generators = [np.random.default_rng(seed) for seed in seeds]
    return np.array([case.misses(case.fit(case.record(rng), case.guess(rng))) for rng in generators])


@CASES
def test_it_finds_the_parameters_from_a_poor_guess(case):
    assert np.abs(misses(case(), range(2))).max() < 3


@pytest.mark.slow
@CASES
def test_standard_errors_hold_over_a_hundred_records(case):
    found = np.vstack([misses(case(seed=seed), range(10 * seed, 10 * seed + 10)) for seed in range(10)])
    within = (np.abs(found).max(axis=1) < 3).sum()
    print(f"{within} of 100 records; the misses have means of {found.mean(axis=0)} and spreads of {found.std(axis=0)}")
    assert within >= 95
    assert (np.median(np.abs(found), axis=0) > 0.45).all(), "the standard errors are too wide"


def test_estimates_errors_and_correlations_are_those_of_a_direct_fit():
    rng, time = np.random.default_rng(0), 0.5 * np.arange(400)
    y = 2 + 3 * np.exp(-time / 40) + 0.05 * rng.standard_normal(400)
    values, covariance = curve_fit(lambda t, gain, tau, x: gain + (x - gain) * np.exp(-t / tau), time, y, [2, 40, 5])
    errors, model = np.sqrt(covariance.diagonal()), fit(Record(y, {"u": np.ones(400)}, step=0.5))
    _, found, found_errors = zip(*model.parameters(), *model.diagnostics.first_states, strict=True)
    assert np.abs((found - values) / errors).max() < 0.05
    np.testing.assert_allclose(found_errors, errors, rtol=0.15)
    assert model.correlations()[0, 1] == pytest.approx(covariance[0, 1] / errors[0] / errors[1], abs=0.01)


def test_short_runs_find_an_oscillator_where_one_long_run_cannot():
    y = np.cos(0.3 * np.arange(1000)) + 0.05 * np.random.default_rng(0).standard_normal(1000)
    model = fit(Record(y), states={"x": "v", "v": "-w^2*x"}, parameters={"w": 0.1}, starts=1)
    assert abs(model.values[0]) == pytest.approx(0.3, abs=1e-4)


def test_a_chaotic_plant_is_fitted_in_short_runs():
    def lorenz(x, time):
        return 10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]

    y = odeint(lorenz, [1, 5, 20], 0.02 * np.arange(1000)) + np.random.default_rng(0).normal(0, 0.1, (1000, 3))
    states = {"x": "s*(v - x)", "v": "x*(r - z) - v", "z": "x*v - b*z"}
    block = {"states": states, "outputs": {name: name for name in states}, "parameters": {"s": 4, "r": 50, "b": 1}}
    model = fit(Record(y, outputs=tuple(states), step=0.02), **block, horizon=50)
    np.testing.assert_allclose(model.values, [10, 28, 8 / 3], rtol=0.005)


def test_parameters_that_cannot_be_separated_are_named():
    states, parameters = {"x": "a*b*u - x/tau + c*max(u - 5, 0)"}, {"a": 1, "b": 1, "tau": 2, "c": 1}
    model = fit(lag_record(), states=states, parameters=parameters)
    assert model.remark == "the data cannot separate a and b: fix 1 of them; the data show no effect of c: fix it"
    a, b, tau, c = model.parameters()
    assert a.standard_error == b.standard_error == c.standard_error == np.inf
    assert tau[1:] == pytest.approx(fit(lag_record()).parameters()[1][1:], rel=0.02)
    json.dumps(model.state(), allow_nan=False)


def test_a_second_solution_is_named():
    states = {"z": "(gain*u - z)/first", "x": "(z - x)/second"}
    record = lag_record()
    y = lfilter([0.05, 0.05], [1, -0.9], record.y[:, 0]) + 0.01 * np.random.default_rng(1).standard_normal(300)
    model = fit(replace(record, y=y), states=states, parameters={"gain": 1, "first": 3, "second": 8})
    assert "fit about as well" in model.remark


def test_bounds_and_fixed_values_hold():
    bounded = fit(lag_record(), parameters={"gain": {"value": 1, "max": 1.5}, "tau": {"value": 0.5, "min": 0.5}})
    fixed = fit(lag_record(), parameters={"gain": {"value": 1.5, "fixed": True}, "tau": 2})
    assert bounded.values[0] == 1.5
    assert bounded.remark == "the estimate of gain is at its bound"
    assert bounded.values[1] == pytest.approx(fixed.values[0], rel=0.01)
    assert fixed.parameters()[1] == ("gain", 1.5, 0)
    known = fit(lag_record(), initial={"x": {"value": 0.02, "fixed": True}})
    assert known.diagnostics.first_states == [("x(0)", 0.02, 0)]


def test_a_guess_of_the_wrong_sign_or_of_zero_converges():
    for gain in (-1, 0):
        np.testing.assert_allclose(fit(lag_record(), parameters={"gain": gain, "tau": 2}).values, [2, 5], rtol=0.01)


def test_each_recording_has_its_own_first_state():
    parts = lag_record(100, 3.0), lag_record(100, -2.0, seed=1)
    u, y = np.concatenate([each.inputs["u"] for each in parts]), np.concatenate([each.y for each in parts])
    model = fit(Record(y, {"u": u}, breaks=(100,)))
    np.testing.assert_allclose([each.value for each in model.diagnostics.first_states], [3, -2], atol=0.03)


@pytest.mark.parametrize("dirt", ["rare", "inputs", "spikes", "short", "units"])
def test_dirty_data_give_the_same_estimates(dirt):
    record, parameters = lag_record(first=1.0), {"gain": 1, "tau": 2}
    y, u = record.y, record.inputs["u"]
    match dirt:
        case "rare":
            y[np.arange(300) % 7 > 0] = np.nan
        case "inputs":
            u[[0, 50, 51, 200]] = np.nan
        case "spikes":
            y[[40, 140, 141]] += 30
        case "short":
            record = record.head(32).tail(20)
        case "units":
            record, parameters = Record(y * 1e-6, {"u": u * 1e4}, step=1e3), {"gain": 1e-10, "tau": 2e3}
    found = fit(record, parameters=parameters).parameters()
    for (_, value, error), true in zip(found, np.array([2, 2.5]) * list(parameters.values()), strict=True):
        assert abs(value - true) < 3.5 * error < 0.2 * true


def test_dull_data_are_no_result():
    model = fit(Record(np.full(100, 2.0), {"u": np.ones(100)}))
    assert model.values[0] == pytest.approx(2)
    assert "tau" in model.remark


def test_new_data_start_from_their_own_hidden_state():
    case, other, rng = physics.tanks(), physics.tanks(seed=1, first=(8.0, 2.0)), np.random.default_rng(0)
    model = case.fit(case.record(rng, 0.001), starts=1)
    y = simulate(model, other.record(rng, 0.001), range(model.start.window, 500)).y
    assert np.nanmax(np.abs(y - other.y)) < 0.003 * other.y.std()


def test_a_repeated_experiment_starts_from_the_fitted_state():
    """The first rows of an epidemic do not show how many can still fall ill."""
    ill = odeint(lambda x, time: (-x[0] * x[1] / 2000, x[0] * x[1] / 2000 - x[1] / 10), [990, 10], np.arange(60))[:, 1]
    first, second = (Record(ill + noise) for noise in np.random.default_rng(0).normal(0, 3, (2, 60)))
    states = {"well": "-rate*well*x/1000", "x": "rate*well*x/1000 - x/days"}
    model = fit(first, states=states, parameters={"rate": 1, "days": 4})
    assert np.nanmax(np.abs(simulate(model, second, range(model.start.window, 60)).y[:, 0] - ill)) < 6


def test_it_says_when_other_starts_are_hard_to_find():
    prey = odeint(lambda x, time: (1.1 * x[0] - 0.4 * x[0] * x[1], 0.4 * x[1] * (x[0] - 1)), [5, 2], np.arange(300) / 5)
    record = Record(prey[:, 0] + np.random.default_rng(0).normal(0, 0.03, 300), step=0.2)
    states = {"x": "a*x - b*x*z", "z": "b*x*z - c*z"}
    model = fit(record, states=states, parameters={"a": 1, "b": 0.5, "c": 0.5}, initial={"z": 1})
    assert "may stray" in model.remark
    assert np.nanstd(simulate(model, record, range(20, 300), horizon=1).y - record.y) < 0.04


def test_measurements_correct_the_state():
    model, test = fit(lag_record(1000, disturbance=0.05)), lag_record(1000, seed=1, disturbance=0.05)
    errors = [np.nanstd(simulate(model, test, range(20, 1000), horizon).y - test.y) for horizon in (1, 3, None)]
    assert errors[0] < 0.055 < errors[1] < 0.9 * errors[2]


def test_standard_errors_allow_for_disturbances():
    models = [fit(lag_record(seed=seed, disturbance=0.03), starts=1) for seed in range(25)]
    assert 0.7 < np.std([(model.values - [2, 5]) / model.diagnostics.standard_errors for model in models]) < 1.5


@CASES
@pytest.mark.parametrize("first", [0, 100])
def test_it_saves_and_exports(case, first, tmp_path):
    case = case(200)
    record, identifier = case.record(np.random.default_rng(0)), Ode(**case.block, starts=1)
    system = identifier.identify(record, (), np.random.default_rng(0))
    FittedModel.of([Member(identifier, system)], record).save(tmp_path)
    model, table = load(tmp_path), pd.DataFrame(record.tail(first).head(60).signals)
    assert model.members[0].system.state() == system.state()
    exec(model.export("python"), exported := {})
    found = exported["simulate"](table[list(case.inputs)], record.y[first : first + model.lag])
    np.testing.assert_allclose(found, model.simulate(table), rtol=1e-8, atol=1e-10)


def test_its_equations_and_estimates_are_written_out():
    states = {"x": "-(x - a*b*u)/tau + c*(-x)^2 - (u - abs(u))*zero"}
    parameters = {"a": 1, "b": 1, "tau": 2, "c": 0.1, "zero": {"value": 0, "fixed": True}}
    identifier, record = Ode(**LAG | {"states": states, "parameters": parameters}), lag_record()
    model = FittedModel.of([Member(identifier, identifier.identify(record, (), np.random.default_rng(0)))], record)
    assert model.export("text").startswith(f"d(x)/dt = {states['x']}\ny = x\nwhere a = ")
    assert (
        r"\frac{-\left(x - a \cdot b \cdot u\right)}{\text{tau}} + c \cdot \left(-x\right)^{2}"
        r" - \left(u - \left|u\right|\right) \cdot \text{zero}"
    ) in model.export("latex")
    table = " ".join(parameter_table(model).split())
    assert table.count("cannot be separated") == 2
    assert "zero 0 fixed x(0)" in table
    assert table.endswith(f"Correlations of the estimates tau c {model.physical.correlations()[2, 3]:.3f}")


def test_a_config_studies_the_estimates(tmp_path):
    """The identifier takes its unit of time from the plant."""
    block = {"kind": "ode", **LAG}
    config = {"runs": 3, "samples": 300, "noise": {"std": 0.01}, "evaluate": "holdout", "identifiers": {"Own": block}}
    config["plant"] = block | {"parameters": {"gain": 3, "tau": 0.5}, "step": 0.1}
    (tmp_path / "own.yaml").write_text(json.dumps(config))
    trials = run(tmp_path / "own.yaml", out=tmp_path / "out", jobs=1, progress=False).trials
    assert (np.abs(trials["estimate_tau"] - 0.5) < 3 * trials["standard_error_tau"]).all()
    assert trials["standard_error_tau"].max() < 0.01


def test_its_linearisation_is_that_of_the_equations():
    linear = physics.tanks().saved(noise=0).linearize({"pump": 3})
    upper, lower = 0.06**2 / 0.24, 0.045**2 / 0.24  # each outflow's slope at a flow of 0.12
    np.testing.assert_allclose(sorted(linear.poles), expm(-4 * np.diag([upper, lower])).diagonal(), rtol=1e-5)
    assert linear.gain == pytest.approx(0.04 / lower, rel=1e-4)


@pytest.mark.parametrize(
    ("block", "error", "expected"),
    [
        ({"states": {"x": "(gain*uu - x)/tau"}}, InputError, "'uu' in the equations .* Did you mean 'u'"),
        ({"outputs": {"height": "x"}}, InputError, "no formula for the column 'y'"),
        ({"step": 2}, InputError, "rows are 1 apart"),
        ({"states": {"x": "gain*log(-1 - x^2)/tau"}}, Diverged, "blow up or have no value"),
        ({"states": {"x": "v", "v": "gain*u/tau - 2e5*x"}, "outputs": {"y": "2e5*x"}}, Diverged, "too stiff, too fast"),
    ],
)
def test_what_cannot_be_fitted_says_why(block, error, expected):
    with pytest.raises(error, match=expected):
        fit(replace(lag_record(100), step=1.0), **block, starts=2)


def test_too_few_rows_are_refused():
    with pytest.raises(InputError, match="3 measurements are too few for 3"):
        fit(lag_record().head(3))
