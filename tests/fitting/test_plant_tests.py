"""The default `fit` on what people really log: a step or two, a dead time, spikes, idle hours and feedback."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, lfilter
from support import plant_p

from sysid_cli import fit
from sysid_cli.core.record import Record
from sysid_cli.search.settings import Settings
from sysid_cli.search.survey.cleaning import find_outliers
from sysid_cli.search.survey.inputs import has_controller, has_feedback
from sysid_cli.search.survey.survey import surveyed

pytestmark = pytest.mark.filterwarnings("ignore:.*range")
P_TERMS = {"y[k-1]": 0.5, "u[k-2]": 0.8, "y[k-1]*u[k-1]": 0.3}


def lag(u, pole=0.8, delay=1, gain=1.0):
    return lfilter([0] * delay + [gain * (1 - pole)], [1, -pole], u)


def noise(rows, size=0.01, seed=0):
    return size * np.random.default_rng(seed).standard_normal(rows)


def steps(rows, hold, seed=1):
    return np.repeat(np.random.default_rng(seed).uniform(-1, 1, rows // hold), hold)


def fitted(y, effort="normal", **inputs):
    return fit({"y": y, **inputs}, "y", list(inputs), effort=effort, jobs=1, progress=False)


def run(model, start=0.0, **inputs):
    """The free run from rest."""
    table = pd.DataFrame({name: np.r_[np.zeros(200), values] for name, values in inputs.items()})
    table["y"] = np.where(table.index < 200, start, np.nan)
    return np.asarray(model.simulate(table, init=200))[200:]


def says(model, words):
    return any(words in note for note in model.about["notes"])


def weights(model):
    return {term.name: term.weight for term in model.equation.equations()[0].terms}


def test_an_integrator_ramps_far_beyond_what_it_saw():
    u = steps(600, 5)
    model = fitted(lfilter([0, 0.1], [1, -1], u) + noise(600), u=u)
    assert run(model, u=np.ones(500))[-1] == pytest.approx(49.9, rel=0.03)


def test_a_fast_binary_test_gives_the_long_step():
    u = np.sign(steps(800, 1))
    model = fitted(lag(u, 0.97) + noise(800, 0.005), u=u)
    assert run(model, u=np.ones(300))[-1] == pytest.approx(1.0, abs=0.04)


def test_inputs_stepped_in_turn_add_up():
    a, b = np.repeat([0.0, 1, 0, 0, 0], 100), np.repeat([0.0, 0, 0, 1, 0], 100)
    model = fitted(lag(a) + lag(b, 0.9) + noise(500), a=a, b=b)
    assert run(model, a=np.ones(100), b=np.ones(100))[-1] == pytest.approx(2.0, abs=0.02)


def test_one_step_gives_a_linear_model_and_says_that_curvature_was_not_tested():
    u = np.r_[np.zeros(50), np.ones(250)]
    model = fitted(lag(u, 0.95, 3, 2.0) + noise(300, 0.02), u=u)
    assert run(model, u=np.full(200, 0.5))[-1] == pytest.approx(1.0, abs=0.02)
    assert says(model, "Curvature was not tested for 'u'")
    assert weights(model)["y[k-1]"] == pytest.approx(0.95, abs=0.003)


def test_a_step_in_the_second_row_is_learnt():
    u = np.r_[0.0, np.full(399, 50.0)]
    model = fitted(21 + lag(u, 0.99, 8, 0.6) + noise(400, 0.1), u=u)
    assert run(model, 21.0, u=np.zeros(600))[-1] == pytest.approx(21, abs=0.5)
    assert run(model, 21.0, u=np.full(900, 50.0))[-1] == pytest.approx(51, abs=0.7)


def test_beyond_its_range_a_nonlinear_model_is_no_worse_than_a_linear_one():
    def position(u):
        speed, y = 0.0, np.zeros(len(u))
        for k in range(1, len(u)):
            speed += 0.02 * (u[k - 1] - 0.5 * speed - 0.15 * np.tanh(20 * speed))
            y[k] = y[k - 1] + 0.02 * speed
        return y

    u, large = steps(1500, 50), 2 * steps(1500, 50, seed=2)
    data = {"y": position(u) + noise(1500, 0.002), "u": u}
    models = [fit(data, "y", "u", model=each, effort="quick", jobs=1, progress=False) for each in (None, "linear")]
    own, linear = (np.std(run(model, u=large) - position(large)) for model in models)
    assert own < 1.3 * linear


@pytest.mark.parametrize("nuisance", ["spikes", "dropouts", "drift"])
def test_a_nuisance_is_named_and_leaves_the_gain_unharmed(nuisance):
    u, rows = steps(800, 20), np.arange(57, 800, 97)
    y = 10 + lag(u, 0.9) + noise(800) + (nuisance == "drift") * 0.4 * np.sin(np.arange(800) / 250)
    y[rows] = {"spikes": y[rows] + 3, "dropouts": 0.0, "drift": y[rows]}[nuisance]
    model = fitted(y, u=u)
    up, down = (run(model, 10.0, u=np.full(100, level))[-1] for level in (0.5, -0.5))
    assert up - down == pytest.approx(1.0, abs=0.02)
    assert says(model, "drifts by" if nuisance == "drift" else ", ".join(map(str, rows)))


def test_a_frozen_sensor_is_left_out_and_a_saturated_one_is_not():
    u = steps(800, 20)
    y = lag(u, 0.9) + noise(800)
    assert not find_outliers(Record(np.minimum(y, 0.2), {"u": u})).any()
    y[300:390] = y[299]
    assert np.flatnonzero(find_outliers(Record(y, {"u": u}))).tolist() == list(range(300, 390))


@pytest.mark.parametrize("others", [0, 2])
def test_a_long_dead_time_is_found_and_the_reach_is_reported(others):
    inputs = {f"u{each}": steps(1000, 2, seed=each) for each in range(others + 1)}
    y = sum(lag(u, delay=150 if name == "u0" else 1) for name, u in inputs.items()) + noise(1000, 0.02, seed=9)
    model = fitted(y, **inputs)
    response = run(model, **{name: np.full(220, float(name == "u0")) for name in inputs})
    assert response[[140, -1]] == pytest.approx([0, 1], abs=0.04)
    assert says(model, "Dead times of up to 333 rows")


def test_unrelated_random_walks_are_seldom_given_an_effect():
    pairs = np.cumsum(np.random.default_rng(0).standard_normal((100, 2, 400)), axis=2)
    assert sum(bool(surveyed(Record(y, {"u": u}), Settings()).seen.inputs) for y, u in pairs) <= 10
    model = fitted(pairs[0, 0], "quick", u=pairs[0, 1])
    assert says(model, "No effect of 'u' can be shown")


def test_a_copy_of_the_output_and_an_input_that_never_moved_are_named():
    u = steps(400, 10)
    y = lag(u) + noise(400)
    model = fitted(y, u=u, fahrenheit=1.8 * y + 32, still=np.ones(400))
    assert {column.signal for column in model.members[0].system.columns} == {"y", "u"}
    assert says(model, "'fahrenheit'") and says(model, "'still'")


def test_an_unstable_plant_under_feedback_is_found():
    y, u, reference, e = np.zeros(800), np.zeros(800), steps(800, 4), noise(800)
    for k in range(1, 800):
        y[k] = 1.1 * y[k - 1] + 0.5 * u[k - 1] + e[k]
        u[k] = reference[k] - y[k]
    model = fitted(y, u=u)
    assert [weights(model)[term] for term in ("y[k-1]", "u[k-1]")] == pytest.approx([1.1, 0.5], abs=0.01)
    assert model.about["ranked_by"] == "one-step"
    assert says(model, "unstable")


def test_a_day_under_pi_control_gives_the_plant_and_not_the_controller():
    y, u, level, integral, e = np.zeros(3000), np.zeros(3000), 0.0, 0.0, noise(3000, 0.02)
    load, reference = np.cumsum(noise(3000, 0.02, seed=1)), 0.2 * steps(3000, 500)
    for k in range(3, 3000):
        level += 0.05 * (u[k - 3] + load[k] - level)
        y[k] = level + e[k]
        integral += 0.1 * (reference[k] - y[k])
        u[k] = 2 * (reference[k] - y[k]) + integral
    model = fitted(y, "quick", u=u)
    assert says(model, "feedback")
    assert np.diff(run(model, u=np.ones(20))[[0, -1]]) == pytest.approx(1 - 0.95**17, abs=0.15)


@pytest.mark.parametrize("size", [0.0, 1e-3, 0.1])
@pytest.mark.parametrize("denominator", [[1], [1, -0.9], [1, -1.2, 0.5], [1, -1.5, 0.9, -0.2]])
def test_a_direct_term_and_a_band_limited_input_are_no_feedback(denominator, size):
    u = lfilter(*butter(8, 0.6), noise(3000, 1.0))
    record = Record(lfilter([1], denominator, u + 0.1 * u**3 * (size > 0)) + noise(3000, size, seed=1), {"u": u})
    assert not has_controller(record)
    assert not has_feedback(record)


def test_a_short_record_of_a_rectified_speed_is_not_left_to_a_polynomial():
    def speed(u):
        return np.abs(lfilter([0, 0.04, 0.04], [1, -1.7, 0.78], u))

    u, fresh = steps(400, 5), steps(400, 5, seed=2)
    model = fitted(speed(u) + noise(400), "quick", u=u)
    assert np.std(run(model, u=fresh) - speed(fresh)) < 0.1 * np.std(speed(fresh))


def test_idle_rows_before_a_test_do_no_harm():
    record = plant_p(2000, u=np.r_[np.zeros(1700), steps(300, 1)])
    model = fitted(record.y[:, 0], "quick", **record.inputs)
    assert weights(model) == pytest.approx(P_TERMS, abs=0.02)
    assert says(model, "left out as idle")
    assert not says(model, "naive baseline")


def test_the_leaderboard_has_distinct_labels_and_says_why_its_top_row_was_not_saved():
    u = steps(600, 10)
    models = [fitted(lag(u) + noise(600, 0.05, seed), u=u) for seed in range(3)]
    passed_over = ["saved" not in model.about["leaderboard"][0]["role"] for model in models]
    assert any(passed_over)
    assert [says(model, "It was not saved") for model in models] == passed_over
    for model in models:
        labels = [row["model"] for row in model.about["leaderboard"]]
        assert len(set(labels)) == len(labels)
