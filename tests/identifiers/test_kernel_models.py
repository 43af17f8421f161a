"""Kernel RLS against direct solves, and what all kernel models must withstand."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support import fit, plant_p, rows_of

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import StreamingModel, SystemIdentifier
from sysid_cli.core.lags import Column

EXACT = {"kind": "krls", "adapt_width": False, "threshold": 0, "dependence": 0, "scale": False, "trend": "none"}
LINEAR_RULES = {"kind": "evolving_ts", "local": "linear"}
every_kind = pytest.mark.parametrize("settings", ["krls", "evolving_ts", LINEAR_RULES, "klms"], ids=str)


def columns(inputs):
    return tuple(Column("u", lag, "input") for lag in range(inputs))


def start(settings, inputs=2):
    return SystemIdentifier.model_validate(settings).start(columns(inputs), np.random.default_rng(0))


def gaussians(a, b, width):
    return np.exp(-np.square(a[:, None] - b).sum(axis=2) / (2 * width**2))


def surface(samples, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (samples, 2))
    return x, np.sin(2 * x[:, 0]) * np.cos(1.5 * x[:, 1]) + noise * rng.standard_normal(samples)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("seed", range(8))
def test_without_sparsification_it_is_weighted_kernel_ridge_regression(seed):
    rng = np.random.default_rng(seed)
    inputs, width, ridge = rng.integers(1, 6), rng.uniform(0.3, 2), 10 ** rng.uniform(-3, 0)
    x, y, weights = rng.normal(size=(150, inputs)), rng.normal(size=150), rng.uniform(0.1, 3, 150)
    model = start(EXACT | {"width": width, "regularization": ridge, "budget": 150}, inputs)
    model.learn(x, y, weights)
    solved = np.linalg.solve(gaussians(x, x, width) + np.diag(ridge / weights), y)
    new = rng.normal(size=(50, inputs))
    np.testing.assert_allclose(model.predict(new), gaussians(new, x, width) @ solved, atol=1e-5)


def test_a_leaving_centre_changes_no_value_at_the_others():
    x, y = surface(31)
    settings = EXACT | {"width": 0.8, "regularization": 0.01}
    tight, roomy = start(settings | {"budget": 30}), start(settings | {"budget": 31})
    for model in (tight, roomy):
        model.learn(x, np.append(y[:30], 9.0))  # the last sample is sure to earn its place
    assert tight.metrics(None)["centres"] == 30
    assert (np.abs(tight.predict(x) - roomy.predict(x)) > 1e-8).sum() == 1


def test_a_small_budget_is_kept_and_well_spent():
    (x, y), (new, clean) = surface(3000), surface(500, seed=1, noise=0)
    model = start({"kind": "krls", "budget": 40})
    model.learn(x, y)
    assert model.metrics(None)["centres"] == 40
    assert rms(model.predict(new) - clean) < 0.04


@pytest.mark.parametrize("criterion", [{"threshold": 0.02}, {"dependence": 0.01}])
def test_each_criterion_alone_keeps_the_dictionary_small(criterion):
    (x, y), (new, clean) = surface(600, noise=0), surface(500, seed=1, noise=0)
    model = start(EXACT | {"width": 0.7, "regularization": 1e-4, "budget": 600} | criterion)
    model.learn(x, y)
    assert model.metrics(None)["centres"] < 150
    assert rms(model.predict(new) - clean) < 0.02


@pytest.mark.parametrize("kind", ["krls", "evolving_ts"])
@pytest.mark.parametrize("factor", [1 / 3, 3])
def test_a_width_that_starts_threefold_wrong_ends_near_the_best_fixed_one(kind, factor):
    x, y = surface(3000, noise=0.005)

    def final_error(width, adapt):
        return rms((start({"kind": kind, "width": width, "adapt_width": adapt}).learn(x, y) - y)[-750:])

    least, best = min((final_error(width, False), width) for width in (0.5, 0.7, 1, 1.4))
    assert final_error(best * factor, True) < min(1.5 * least, final_error(best * factor, False))


def test_forgetting_follows_a_change():
    x, y = surface(3000)
    y[1500:] *= -1
    errors = [rms((start({"kind": "krls", "forgetting": each}).learn(x, y) - y)[-500:]) for each in (0.99, 1)]
    assert errors[0] < 0.1 < errors[1]


@pytest.mark.parametrize("kind", ["krls", "evolving_ts"])
def test_forgetting_does_not_wind_up_while_the_input_rests(kind):
    x, y = surface(22_000)
    x[1000:21_000], y[1000:21_000] = x[0], y[0]
    errors = start({"kind": kind, "forgetting": 0.99, "budget": 40}).learn(x, y) - y
    assert np.abs(errors[21_000:]).max() < 2
    assert rms(errors[-300:]) < 0.15


@pytest.mark.parametrize("kind", ["krls", "evolving_ts"])
def test_a_jump_or_a_spike_costs_a_few_samples(kind):
    x, y = surface(3000, noise=0.01)
    y[1500] += 20
    y[2000:] += 3
    errors = np.abs(start(kind).learn(x, y) - y)[1000:]
    assert (errors > 0.1).sum() < 20
    assert (np.abs(start({"kind": kind, "follow_jumps": False}).learn(x, y) - y)[1000:] > 0.1).sum() > 500


def test_quantised_lms_is_the_textbook_recursion():
    x, y = surface(200)
    centres, coefficients, expected = np.empty((0, 2)), np.empty(0), []
    for k in range(200):
        before, spread = (np.where(each > 0, each, np.inf) for each in (x[: max(k, 1)].std(0), x[: k + 1].std(0)))
        expected.append((y[0] if k else 0) + gaussians(x[[k]] / before, centres / before, 0.6)[0] @ coefficients)
        near = gaussians(x[[k]] / spread, centres / spread, 0.6)[0]
        move = 0.4 * (y[k] - y[0] - near @ coefficients)
        if k and near.max() >= np.exp(-(0.5**2) / 2):
            coefficients[near.argmax()] += move
        else:
            centres, coefficients = np.vstack([centres, x[k]]), np.append(coefficients, move)
    model = start({"kind": "klms", "step": 0.4, "width": 0.6, "quantum": 0.5})
    np.testing.assert_allclose(model.learn(x, y), expected, atol=1e-12)


@every_kind
@pytest.mark.parametrize("ripple", [0, 1e-9])
def test_an_input_that_rests_and_then_moves_gives_bounded_predictions(settings, ripple):
    rng = np.random.default_rng(1)
    rows = rows_of(plant_p(u=np.append(0.3 + ripple * rng.standard_normal(500), rng.uniform(-1, 1, 1000))))
    errors = start(settings, 4).learn(rows.x, rows.y) - rows.y
    assert np.abs(errors).max() < 2 * np.ptp(rows.y)
    assert rms(errors[-300:]) < 0.3 * rows.y.std()


@every_kind
def test_two_points_repeated_for_ever_stop_all_growth(settings):
    x = np.tile(np.repeat([[0.0, 1.0], [2.0, -1.0]], 5, axis=0), (1000, 1))
    y = x[:, 0] + 0.1 * np.random.default_rng(0).standard_normal(len(x))
    model = start(settings)
    model.learn(x[:500], y[:500])
    early = model.metrics(None)
    assert rms(model.learn(x[500:], y[500:]) - y[500:]) < 0.13
    assert model.metrics(None) == early
    assert early["size"] <= 2 and early["centres"] <= 4


@every_kind
@pytest.mark.parametrize(("y_unit", "u_unit", "offset"), [(1e-6, 1e-6, 0), (1e6, 1e6, 0), (1, 1e4, 0), (1, 1, 1e6)])
def test_units_and_offsets_do_not_matter(settings, y_unit, u_unit, offset):
    def error(record):
        rows = rows_of(record)
        return rms(fit(settings, rows[:700]).predict(rows.x[700:]) - rows.y[700:]) / rows.y.std()

    record = plant_p()
    moved = replace(record, y=record.y[:, 0] * y_unit + offset, inputs={"u": record.inputs["u"] * u_unit + offset})
    assert error(moved) == pytest.approx(error(record), rel=0.01)


@every_kind
def test_compiled_late_learning_is_the_plain_loop_and_never_looks_ahead(settings):
    x, y = surface(300)
    late = start(settings).learn_late(x, y, 20)
    np.testing.assert_allclose(late, StreamingModel.learn_late(start(settings), x, y, 20), atol=1e-12)
    x[201:], y[180:] = 1000 * x[201:], 1e6
    changed = start(settings).learn_late(x, y, 20)
    np.testing.assert_array_equal(changed[:201], late[:201])
    assert changed[201] != late[201]


@every_kind
def test_a_restored_model_goes_on_learning(settings):
    x, y = surface(1500)
    model = start(settings)
    model.learn(x[:1000], y[:1000])
    restored = SystemIdentifier.model_validate(settings).restore(columns(2), json.loads(json.dumps(model.state())))
    errors = [rms(each.learn(x[1000:], y[1000:]) - y[1000:]) for each in (model, restored)]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)


@every_kind
def test_bad_rows_are_refused_and_nothing_is_lost(settings):
    x, y = surface(100)
    model = start(settings)
    model.learn(x, y)
    before = model.state()
    for bad_x, bad_y in [(x, np.append(y[1:], np.nan)), (x[:, :1], y), (x, y[1:])]:
        with pytest.raises(InputError):
            model.learn(bad_x, bad_y)
    with pytest.raises(InputError, match="2 regressors"):
        model.predict(np.zeros((3, 5)))
    assert model.state() == before


def test_a_model_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="budget"):
        start({"kind": "evolving_ts", "budget": 3000, "max_rules": 200})


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"forgetting": 0.999}, {"regularization": 1e-9}], ids=str)
def test_a_million_samples_leave_it_accurate(settings):
    x, y = surface(1_000_000, noise=0)
    errors = start({"kind": "krls"} | settings).learn(x, y) - y
    assert rms(errors[-10_000:]) < min(2 * rms(errors[5000:15_000]), 0.005)


@pytest.mark.parametrize("seed", range(3))
def test_the_tracker_is_a_gaussian_process_whose_samples_decorrelate_with_time(seed):
    (x, y), (new, _), ages = surface(80, seed), surface(20, seed=9), np.arange(80)[::-1]
    model = start(EXACT | {"kind": "krls_tracker", "width": 0.5, "regularization": 0.01, "forgetting": 0.9})
    model.learn(x, y)
    covariance = gaussians(x, x, 0.5) * 0.9 ** (np.abs(ages[:, None] - ages) / 2)
    expected = gaussians(new, x, 0.5) * 0.9 ** (ages / 2) @ np.linalg.solve(covariance + 0.01 * np.eye(80), y)
    np.testing.assert_allclose(model.predict(new), expected, atol=1e-5)


def test_kernel_ridge_is_the_direct_solve_and_ignores_a_constant_input():
    rows = rows_of(plant_p(200))
    rows = replace(rows, x=np.column_stack([rows.x[:, :3], np.full(len(rows), 0.1)]))
    train, new = rows.x[:150, :3] / rows.x[:150, :3].std(axis=0), rows.x[150:, :3] / rows.x[:150, :3].std(axis=0)
    mean = rows.y[:150].mean()
    solved = np.linalg.solve(gaussians(train, train, 1.5) + 0.001 * np.eye(150), rows.y[:150] - mean)
    model = fit({"kind": "kernel_ridge", "width": 1.5, "regularization": 0.001}, rows[:150])
    np.testing.assert_allclose(model.predict(rows.x[150:]), mean + gaussians(new, train, 1.5) @ solved, atol=1e-8)
