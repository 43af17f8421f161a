"""The selectors against direct solves, their defining conditions and scikit-learn."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import lars_path, orthogonal_mp
from support import fit, plant_p, rows_of

from sysid_cli.core.basis import Basis
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.evaluation.model_tables import terms_table
from sysid_cli.identifiers.sparse import _pool
from sysid_cli.identifiers.sparse._pool import Pool
from sysid_cli.identifiers.sparse._selection import eliminate, select

SELECTORS = ["lar", "fb_lar", "lasso", "frols", "two_stage", "omp", "backward_elimination"]
CUBIC = {"kind": "polynomial", "degree": 3}
P_TERMS = {"y[k-1]": 0.5, "u[k-2]": 0.8, "y[k-1]*u[k-1]": 0.3}
each_selector = pytest.mark.parametrize("kind", SELECTORS)


def problem(seed, rows=80, terms=25):
    """Correlated columns and an output, centred and of unit length."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, terms)) + 0.7 * rng.normal(size=(rows, terms))
    y = x[:, :8] @ rng.normal(size=8) + rng.normal(size=rows)
    x, y = x - x.mean(axis=0), y - y.mean()
    return x / np.linalg.norm(x, axis=0), y / np.linalg.norm(y)


def path_of(x, y, most, rule, **options):
    return select(Pool.of_values(x.T.copy(), y), most, rule, **options)


def dense(step, terms):
    weights = np.zeros(terms)
    weights[step.terms] = step.weights
    return weights


def least_sse(x, y, terms):
    return np.sum((y - x[:, terms] @ np.linalg.lstsq(x[:, terms], y, rcond=None)[0]) ** 2)


def weights_of(model):
    return {term.name: term.weight for term in model.equation().terms if term.name != "1"}


def static(y, **inputs):
    return rows_of(Record(np.array(y, float), inputs), Regressors(u=[0]))


def mse(model, rows):
    return np.mean((model.predict(rows.x) - rows.y) ** 2)


@pytest.mark.parametrize("seed", range(10))
def test_lar_is_scikit_learns_until_a_weight_crosses_zero(seed):
    x, y = problem(seed)
    theirs = lars_path(x, y, method="lar")[2].T
    crossing = np.flatnonzero((theirs[1:] * theirs[:-1] < 0).any(axis=1))
    valid = crossing[0] + 2 if len(crossing) else len(theirs)
    ours = [dense(step, 25) for step in path_of(x, y, 25, "least_angle").values()]
    assert valid > 3
    np.testing.assert_allclose(ours[:valid], theirs[:valid], atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_each_lasso_model_is_on_scikit_learns_path(seed):
    x, y = problem(seed)
    theirs, path = lars_path(x, y, method="lasso")[2].T, path_of(x, y, 25, "lasso")
    assert list(path) == list(range(26))
    for step in path.values():
        assert np.abs(theirs - dense(step, 25)).max(axis=1).min() < 1e-8


@pytest.mark.parametrize("terms", [25, 150])
@pytest.mark.parametrize("seed", range(5))
def test_fb_lar_has_least_angle_weights_and_never_fits_worse_than_lar(seed, terms):
    x, y = problem(seed, terms=terms)
    forward, both = path_of(x, y, 15, "least_angle"), path_of(x, y, 15, "least_angle", replace=True)
    for size, step in itertools.chain(forward.items(), both.items()):
        residual = y - x @ dense(step, terms)
        assert step.sse == pytest.approx(residual @ residual, rel=1e-9)
        assert step.sse <= forward[size].sse
        if size:
            correlations = np.abs(x.T @ residual)
            assert np.ptp(correlations[step.terms]) < 1e-10
            assert np.abs(np.delete(correlations, step.terms) - correlations[step.terms[0]]).min() < 1e-10
    assert both[8].sse < forward[8].sse


@pytest.mark.parametrize("seed", range(5))
def test_frols_takes_the_best_addition_and_two_stage_leaves_no_better_swap(seed):
    x, y = problem(seed)
    chosen = []
    for _ in range(6):
        chosen.append(min(set(range(25)) - set(chosen), key=lambda term: least_sse(x, y, [*chosen, term])))
    assert path_of(x, y, 6, "least_squares")[6].terms.tolist() == chosen

    step = path_of(x, y, 6, "least_squares", replace=True)[6]
    assert step.sse == pytest.approx(least_sse(x, y, step.terms))
    swaps = [[*np.delete(step.terms, place), term] for place in range(6) for term in range(25)]
    assert min(least_sse(x, y, terms) for terms in swaps) > step.sse * (1 - 1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_matching_pursuit_is_scikit_learns(seed):
    x, y = problem(seed)
    path, expected = path_of(x, y, 15, "matching_pursuit"), orthogonal_mp(x, y, n_nonzero_coefs=15, return_path=True)
    np.testing.assert_allclose([dense(path[size], 25) for size in range(1, 16)], expected.T, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_elimination_drops_the_term_that_direct_solves_miss_least(seed):
    x, y = problem(seed, terms=12)
    path, kept = eliminate(Pool.of_values(x.T.copy(), y), 12), list(range(12))
    while len(kept) > 1:
        step = path[len(kept)]
        assert sorted(step.terms) == kept and step.sse == pytest.approx(least_sse(x, y, kept))
        np.testing.assert_allclose(step.weights, np.linalg.lstsq(x[:, step.terms], y, rcond=None)[0], atol=1e-9)
        kept = min(map(list, itertools.combinations(kept, len(kept) - 1)), key=lambda terms: least_sse(x, y, terms))


@pytest.mark.parametrize("kind", ["lar", "fb_lar", "lasso"])
def test_orthogonal_terms_with_equal_correlations_get_equal_weights(kind):
    a, b, c = (np.tile(np.repeat([1.0, -1.0], n), 8 // n) for n in (1, 2, 4))
    model = fit({"kind": kind, "basis": "linear", "terms": 2}, static(a + b + 0.25 * c, a=a, b=b, c=c))
    assert weights_of(model) == pytest.approx({"a[k]": 0.75, "b[k]": 0.75})


@each_selector
def test_of_terms_that_are_the_same_the_simplest_is_kept(kind):
    record = plant_p(u=np.random.default_rng(0).choice([-1.0, 1.0], 1000))
    record.inputs.update(copy=3 * record.inputs["u"] + 0.0, stuck=np.full(1000, 0.1))
    names = weights_of(fit({"kind": kind, "basis": CUBIC, "terms": 12}, rows_of(record)))
    assert set(P_TERMS) <= set(names)
    assert not [name for name in names if any(part in name for part in ("copy", "stuck", "u[k-1]^", "u[k-2]^"))]


@pytest.mark.parametrize("kind", ["lar", "lasso"])
def test_the_whole_path_ends_at_least_squares(kind):
    for seed in range(100):
        rows = rows_of(plant_p(seed=seed))
        model = fit({"kind": kind, "basis": CUBIC, "terms": 34}, rows)
        values = model.term_values(rows.x)
        assert values.shape[1] == 35
        np.testing.assert_allclose(model.weights, np.linalg.lstsq(values, rows.y, rcond=None)[0], atol=1e-6)


@each_selector
@pytest.mark.parametrize("size", [{}, {"stop": "aic"}, {"stop": "validation"}, {"terms": 10}, {"constant": False}])
def test_without_noise_exactly_the_true_terms_are_found(kind, size):
    for seed in range(5):
        model = fit({"kind": kind, "basis": CUBIC, **size}, rows_of(plant_p(noise=0, seed=seed)))
        assert weights_of(model) == pytest.approx(P_TERMS, abs=1e-10)
        assert model.equation().text() == "y[k] = 0.8*u[k-2] + 0.5*y[k-1] + 0.3*y[k-1]*u[k-1]"


@each_selector
def test_selection_stops_at_the_rank_and_says_so(kind):
    rng = np.random.default_rng(0)
    few_rows = fit({"kind": kind, "basis": CUBIC, "terms": 30}, rows_of(plant_p(12)))
    assert few_rows.remark == "stopped at 9 of the 30 terms asked for: that is the rank of the pool on 10 rows"
    a, b, y = rng.normal(size=(3, 50))
    low_rank = fit({"kind": kind, "basis": "linear", "terms": 3}, static(y, a=a, b=b, c=a + b))
    assert len(low_rank.terms) == 2
    assert "rank" in low_rank.remark


@pytest.mark.parametrize("kind", [*SELECTORS, "least_squares"])
def test_a_constant_output_is_its_constant(kind):
    model = fit(kind, static(np.full(30, 0.1), u=np.arange(30.0)))
    assert model.equation().text() == "y[k] = 0.1"


@pytest.mark.parametrize("basis", ["polynomial", "rbf", {"kind": "neuro_fuzzy", "memberships": 3}, "wavelet"], ids=str)
@pytest.mark.parametrize("kind", ["lar", "two_stage"])
def test_the_relative_error_does_not_depend_on_units(kind, basis):
    record = plant_p()

    def error(y_gain, u_gain, offset):
        rows = rows_of(Record(record.y[:, 0] * y_gain + offset, {"u": record.inputs["u"] * u_gain + offset}))
        return mse(fit({"kind": kind, "basis": basis, "terms": 8}, rows[:700]), rows[700:]) / y_gain**2

    changed = [error(1e-6, 1e-6, 0), error(1e6, 1e6, 0), error(1, 1e4, 0), error(1, 1, 1e6)]
    assert changed == pytest.approx([error(1, 1, 0)] * 4, rel=1e-4)


def test_the_equation_is_in_the_users_units():
    record = plant_p(noise=0)
    rows = rows_of(Record(1e-6 * record.y[:, 0], {"u": 1e4 * record.inputs["u"]}))
    assert fit("frols", rows).equation().text() == "y[k] = 8e-11*u[k-2] + 0.5*y[k-1] + 3e-05*y[k-1]*u[k-1]"
    shifted = fit("frols", rows_of(replace(record, y=record.y[:, 0] + 1e6))).equation().text()
    assert shifted == "y[k] = 0.8*u[k-2] + 0.5*(y[k-1] - 1000000) + 0.3*(y[k-1] - 1000000)*u[k-1] + 1000000"


@each_selector
@pytest.mark.parametrize(("signal", "lag", "name"), [("u5", 2, "u5[k-2]"), ("u1", 0, "u1[k]")])
def test_a_term_is_found_among_several_inputs_by_its_name(kind, signal, lag, name):
    inputs = {f"u{i}": values for i, values in enumerate(np.random.default_rng(0).normal(size=(5, 300)), 1)}
    lags = Regressors(y=[1], u={"u1": [0, 1], "u2": [3], "u3": [1, 2, 4], "u4": [1], "u5": [1, 2]})
    assert weights_of(fit(kind, rows_of(Record(np.roll(inputs[signal], lag), inputs), lags))) == pytest.approx(
        {name: 1}
    )


def test_integer_columns_give_what_floats_do():
    y, u = np.random.default_rng(0).integers(-30000, 30000, (2, 200), dtype=np.int16)
    whole, real = rows_of(Record(y, {"u": u})), rows_of(Record(y.astype(float), {"u": u.astype(float)}))
    first, second = (fit({"kind": "frols", "basis": CUBIC, "terms": 6}, rows) for rows in (whole, real))
    np.testing.assert_array_equal(first.predict(whole.x.astype(np.int16)), second.predict(real.x))


@each_selector
def test_the_path_holds_the_model_that_each_size_would_give(kind):
    rows = rows_of(plant_p(noise=0.1))
    path = fit({"kind": kind, "basis": CUBIC, "max_terms": 8}, rows[:600]).path
    assert path.sizes == list(range(9))
    np.testing.assert_allclose(path.errors(rows[600:]), [mse(path.model(size), rows[600:]) for size in path.sizes])
    np.testing.assert_allclose(path.training_errors(), path.errors(rows[:600]))
    direct = fit({"kind": kind, "basis": CUBIC, "terms": 6}, rows[:600])
    assert weights_of(path.model(6)) == pytest.approx(weights_of(direct))


def test_each_way_to_stop_takes_the_size_that_it_defines():
    rows, settings = rows_of(plant_p(402, noise=0.2)), {"kind": "frols", "basis": CUBIC}
    errors, sizes = fit(settings, rows).path.errors(rows), np.arange(31)
    expected = {
        "aic": np.argmin(400 * np.log(errors) + 2 * sizes),
        "bic": np.argmin(400 * np.log(errors) + np.log(400) * sizes),
        "validation": np.argmin(fit(settings, rows[:300]).path.errors(rows[300:])),
    }
    assert expected["aic"] > expected["bic"] == 3
    assert {stop: len(fit(settings | {"stop": stop}, rows).terms) for stop in expected} == expected


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("settings", [{"kind": "lar", "terms": 5, "refit": True}, {"kind": "least_squares"}], ids=str)
def test_weights_and_standard_errors_are_those_of_a_direct_regression(settings, constant):
    record = plant_p(noise=0.1)
    rows = rows_of(replace(record, y=record.y[:, 0] + 2))
    model = fit(settings | {"basis": "polynomial", "constant": constant}, rows)
    values, table = model.term_values(rows.x)[:, : len(model.terms) + constant], terms_table(model.equation())
    weights, [sse], *_ = np.linalg.lstsq(values, rows.y, rcond=None)
    covariance = np.linalg.inv(values.T @ values) * sse / (len(rows) - len(weights))
    np.testing.assert_allclose(table["weight"], weights, rtol=1e-7)
    np.testing.assert_allclose(table["standard_error"], np.sqrt(np.diag(covariance)), rtol=1e-7)
    assert table["contribution"].sum() == pytest.approx(1 - sse / np.sum((rows.y - constant * rows.y.mean()) ** 2))


def test_least_squares_on_nearly_dependent_terms_fits_as_well_as_a_truncated_svd():
    u = np.sin(np.arange(400) / 60)
    rows = static(np.tanh(3 * u), u=u)
    model = fit({"kind": "least_squares", "basis": "rbf"}, rows)
    values = Basis.model_validate("rbf").build(rows.columns, rows.x).matrix(rows.x)
    direct = values @ np.linalg.lstsq(values, rows.y, rcond=1e-5)[0]
    assert mse(model, rows) <= np.mean((direct - rows.y) ** 2)
    assert "of 400 terms" in model.remark


def test_ridge_solves_its_normal_equations():
    rows = rows_of(plant_p(30, noise=0.1))
    model = fit({"kind": "least_squares", "basis": CUBIC, "ridge": 0.05}, rows)
    values, residual = model.term_values(rows.x), rows.y - model.predict(rows.x)
    assert len(model.terms) == 34 > len(rows)
    np.testing.assert_allclose(residual @ values / len(rows), 0.05 * model.weights * values.var(axis=0), atol=1e-12)


@pytest.mark.parametrize("basis", [CUBIC, {"kind": "rbf", "centres": 70}], ids=str)
def test_a_pool_in_blocks_gives_the_model_of_a_pool_held_whole(basis, monkeypatch):
    rows, settings = rows_of(plant_p(noise=0.05)), {"kind": "two_stage", "basis": basis, "terms": 8}
    whole = fit(settings, rows)
    monkeypatch.setattr(_pool, "HELD_BYTES", 0)
    monkeypatch.setattr(_pool, "BLOCK_BYTES", 0)
    monkeypatch.setattr(_pool, "WHOLE", 50)
    assert weights_of(fit(settings, rows)) == pytest.approx(weights_of(whole), rel=1e-7)
