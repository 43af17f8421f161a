"""Networks: what they learn, how they stop, and what they export."""

import json
import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.signal import lfilter
from support import fit, mse, plant_p, rows_of, run, run_row_model

from sysid_cli.core.errors import Diverged
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.identifiers.neural.mlp import Mlp

SMALL = {"kind": "mlp", "hidden": [4], "epochs": 20}
FIRST_ORDER = Regressors(y=[1], u=[1])


def textbook(samples, seed):
    plant, inputs = Plant.model_validate("textbook"), {"u": np.random.default_rng(seed).uniform(-2, 2, samples)}
    return rows_of(Record(plant.simulate(inputs, samples, None).output, inputs), plant.regressors())


def error(model, rows):
    return mse(model.predict(rows.x), rows.y)


def test_the_default_learns_the_textbook_plant():
    errors = [error(fit("mlp", textbook(302, seed), seed), textbook(500, 100 + seed)) for seed in range(7)]
    assert np.median(errors) < 2.5e-5


def test_without_hidden_units_it_is_least_squares_on_all_rows_of_a_long_record():
    rows = rows_of(plant_p(10_000))
    design = np.column_stack([rows.x, np.ones(len(rows))])
    expected = design @ np.linalg.lstsq(design, rows.y, rcond=None)[0]
    np.testing.assert_allclose(fit({"kind": "mlp", "hidden": []}, rows).predict(rows.x), expected, atol=1e-7)


def test_free_run_training_finds_the_output_error_fit_where_one_step_training_is_biased():
    rng = np.random.default_rng(0)
    u = rng.standard_normal(1500)
    rows = rows_of(Record(lfilter([0, 1], [1, -0.9], u) + rng.standard_normal(1500), {"u": u}), FIRST_ORDER)

    def residuals(p):
        return lfilter([1], [1, -p[0]], p[1] * u[:-1] + p[2], zi=[p[0] * rows.x[0, 0]])[0] - rows.y

    def pole(horizon):
        return np.diff(fit({"kind": "mlp", "hidden": [], "horizon": horizon}, rows).predict(np.diag([0.0, 1])[:, ::-1]))

    assert pole("free") == pytest.approx(least_squares(residuals, [0.5, 0.5, 0], ftol=1e-14).x[0], abs=1e-6)
    assert pole(1) < 0.8 < pole(8) < 0.92


@pytest.mark.parametrize(
    "options", [{}, {"horizon": "free", "margin": 0.1}, {"training": "adam"}, {"training": "backprop"}], ids=str
)
@pytest.mark.parametrize(
    ("y_scale", "u_scale", "offset"), [(1e-6, 1e-6, 0), (1e6, 1e6, 0), (1, 1e4, 0), (1, 1, 1e6)], ids=str
)
def test_units_and_offsets_do_not_matter(options, y_scale, u_scale, offset):
    record = plant_p(400)
    rows = rows_of(record)
    moved = rows_of(Record(y_scale * record.y[:, 0] + offset, {"u": u_scale * record.inputs["u"] + offset}))
    expected = error(fit(SMALL | options, rows), rows)
    assert error(fit(SMALL | options, moved), moved) / y_scale**2 == pytest.approx(expected, rel=1e-3)


def test_a_known_input_is_added_with_its_gain_however_large_it_is():
    model = fit(SMALL | {"known": {"u[k-1]": 1}}, rows := textbook(300, 0))
    np.testing.assert_allclose(model.predict(rows.x + np.array([0, 0, 50])) - model.predict(rows.x), 50)
    assert error(model, rows) < 0.01


def test_training_stops_at_its_goal():
    model = fit(SMALL | {"goal": 1e-4, "scale": 20, "epochs": 200}, rows := textbook(300, 0))
    assert model.history[-1].mse <= 400 * 1e-4 < model.history[-2].mse
    assert error(model, rows) == pytest.approx(model.history[-1].mse)


@pytest.mark.parametrize("remedy", [{"validation": 0.3}, {"decay": 10}, {"decay": "auto"}], ids=str)
def test_early_stopping_and_decay_each_prevent_overfitting(remedy):
    train, test = rows_of(plant_p(150, noise=0.2)), rows_of(plant_p(noise=0.2, seed=1))
    unchecked = {"kind": "mlp", "decay": 0, "epochs": 60}
    assert error(fit(unchecked | remedy, train), test) < 0.08 < error(fit(unchecked, train), test)


@pytest.mark.parametrize(("margin", "below", "above"), [(0.25, 0.25, 0.25), ([0.5, 0], 0.5, 0)])
def test_a_margin_holds_a_free_run_near_the_training_range(margin, below, above):
    record = plant_p(300)
    model = fit(SMALL | {"margin": margin}, rows := rows_of(record))
    y = run_row_model(model, replace(record, inputs={"u": 100 * record.inputs["u"]}), rows.columns, range(300)).y
    low, high, span = rows.y.min(), rows.y.max(), np.ptp(rows.y)
    assert (np.nanmin(y), np.nanmax(y)) == pytest.approx((low - below * span, high + above * span))


@pytest.mark.parametrize(
    "options",
    [
        {"hidden": [3, 2], "margin": 0.1},
        {"hidden": []},
        {"linear": False, "output": "tanh", "scale": 5, "known": {"u[k-2]": -0.8}},
    ],
    ids=str,
)
def test_exported_code_and_a_restored_model_predict_the_same(options):
    model = fit(SMALL | options, rows := rows_of(plant_p(200)))
    x = 3 * rows.x[:40]
    restored = Mlp(**{"hidden": [4]} | options).restore(rows.columns, json.loads(json.dumps(model.state())))
    np.testing.assert_array_equal(restored.predict(x), model.predict(x))
    for row, expected in zip(x, model.predict(x), strict=True):
        values = dict(zip("abcd", row, strict=True), tanh=math.tanh, fmin=min, fmax=max)
        for name, expression in model.code(list("abcd"), "m_"):
            values[name] = eval(expression, values)
        assert values[name] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("horizon", [1, "free"])
def test_constant_signals_give_a_constant_model(horizon):
    rows = rows_of(Record(np.full(50, 7.0), {"u": np.zeros(50)}))
    np.testing.assert_allclose(fit(SMALL | {"horizon": horizon}, rows).predict(rows.x), 7.0)


def test_memory_does_not_grow_with_rows_times_weights():
    rows, settings = rows_of(plant_p(40_000)), {"kind": "mlp", "hidden": [30], "horizon": "free", "epochs": 1}
    fit(settings, rows[:100])
    tracemalloc.start()
    size = len(fit(settings, rows).weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Mlp(hidden=[30]).memory(rows.columns, len(rows)) < 8 * len(rows) * size / 5


@pytest.mark.parametrize("training", ["backprop", "adam"])
def test_the_first_steps_on_a_linear_unit_follow_the_published_rule(training):
    rows, step, momentum = rows_of(plant_p(50)), 0.05, 0.7
    options = {"hidden": [], "scale": 1, "training": training, "step": step, "momentum": momentum, "batch": 50}
    weights = fit({"kind": "mlp", **options, "goal": 1e9}, rows).weights
    design, first, second = np.column_stack([rows.x, np.ones(len(rows))]), 0.0, 0.0
    for t in range(1, 6):
        gradient = design.T @ (design @ weights - rows.y) / len(rows)
        if training == "adam":
            first, second = momentum * first + (1 - momentum) * gradient, 0.999 * second + 0.001 * gradient**2
            weights = weights - step * first / (1 - momentum**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
        else:
            first = momentum * first - step * gradient
            weights = weights + first
    np.testing.assert_allclose(fit({"kind": "mlp", **options, "epochs": 5}, rows).weights, weights, atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [{"training": "adam"}, {"training": "backprop", "known": {"u[k-1]": 1}}, {"training": "backprop", "scale": 2}],
    ids=str,
)
def test_a_stream_learns_and_predicts_each_sample_as_its_frozen_model_would(options):
    rows = textbook(10_000, 0)
    rows.x[:20, 0] = 0.0  # a signal that has not moved yet
    whole, stepped = (Mlp(**options).start(rows.columns, np.random.default_rng(0)) for _ in range(2))
    predictions = whole.learn(rows.x, rows.y)
    assert mse(predictions[-1000:], rows.y[-1000:]) < 0.06  # a linear model has 0.2
    for k in range(30):
        x, y = rows.x[k : k + 1], rows.y[k : k + 1]
        assert stepped.predict(x) == pytest.approx(predictions[k], abs=1e-10)
        assert stepped.learn(x, y) == pytest.approx(predictions[k], abs=1e-10)


def test_a_fit_that_blows_up_says_so():
    with pytest.raises(Diverged, match="step"):
        fit(SMALL | {"training": "backprop", "step": 100}, textbook(100, 0))


@pytest.mark.parametrize("protocol", ["holdout", "prequential"])
def test_a_run_that_blows_up_is_recorded_as_diverged(tmp_path, protocol):
    config = f"""
        runs: 2
        samples: 200
        plant: textbook
        evaluate: {protocol}
        identifiers:
          wild: {{kind: mlp, training: backprop, step: 100}}
          tame: {{kind: mlp, training: backprop}}
    """
    statuses = run(tmp_path, config).trials.groupby("identifier")["status"].agg(set)
    assert statuses.to_dict() == {"wild": {"diverged"}, "tame": {"ok"}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": {"u[k-3]": 1}}, "is not a regressor"),
        ({"known": dict.fromkeys(["y[k-1]", "y[k-2]", "u[k-1]"], 1)}, "no input"),
        ({"hidden": [10**12]}, "weights"),
        ({"training": "adam", "horizon": 5}, "only `training: lm`"),
        ({"step": 0.1}, "applies only"),
        ({"output": "tanh"}, "scale"),
        ({"output": "tanh", "scale": 0.5}, "scale"),
        ({"validation": 0.999}, "none of the"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        fit(SMALL | options, textbook(50, 0))
