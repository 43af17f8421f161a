"""The pools, and the models that weigh them."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from support import fit, identify, plant_p, rows_of

from sysid_cli.core.basis import Basis
from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record

BASES = ["linear", "polynomial", "rbf", "neuro_fuzzy", "wavelet", "legendre", "fourier"]
each_basis = pytest.mark.parametrize("basis", BASES)
LAGS = Regressors(y=[1], u=[1, 2])
ROWS = rows_of(plant_p(203), LAGS)


def pool(basis, rows=ROWS):
    terms = Basis.model_validate(basis).build(rows.columns, rows.x)
    return terms, terms.matrix(rows.x)[:, :-1]


def start(settings):
    return SystemIdentifier.model_validate(settings).start(ROWS.columns, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("basis", "count"),
    [
        ("linear", 3),
        ({"kind": "polynomial", "degree": 5}, 55),
        ("rbf", 201),
        ("neuro_fuzzy", 125),
        ("wavelet", 160),
        ("legendre", 19),
        ("fourier", 15),
        ({"kind": "fourier", "degree": 2}, 90),
    ],
)
def test_a_pool_has_the_size_it_states_and_distinct_names(basis, count):
    names = pool(basis)[0].names([column.name for column in ROWS.columns])
    assert len(set(names)) == len(names) == Basis.model_validate(basis).count(3, len(ROWS)) == count


def test_polynomial_terms_are_the_products_that_they_name():
    terms, values = pool({"kind": "polynomial", "degree": 4})
    named = [
        eval(name.replace("^", "**"), dict(zip("abc", ROWS.x.T, strict=True))) for name in terms.names(list("abc"))
    ]
    np.testing.assert_allclose(values, np.transpose(named), rtol=1e-13)
    powers = pool({"kind": "polynomial", "cross_terms": False})[0]
    assert powers.names(list("abc")) == ["a", "b", "c", "a^2", "b^2", "c^2"]


@pytest.mark.parametrize("basis", [{"kind": "legendre", "degree": 5}, {"kind": "fourier", "degree": 2}], ids=str)
def test_series_terms_are_the_functions_that_they_name_over_the_range_of_the_data(basis):
    terms, values = pool(basis)
    known = {f"P{n}": np.polynomial.Legendre.basis(n) for n in range(6)} | {"sin": np.sin, "cos": np.cos, "pi": np.pi}
    named = [eval(name, known | dict(zip("abc", ROWS.x.T, strict=True))) for name in terms.names(list("abc"))]
    np.testing.assert_allclose(values, np.transpose(named), atol=1e-12)
    np.testing.assert_allclose([values[:, :3].min(axis=0), values[:, :3].max(axis=0)], [[-1] * 3, [1] * 3], atol=0.02)


def test_radial_terms_follow_their_formulas():
    def squares(terms):
        return np.sum(((ROWS.x[:, None] - terms.centres) / terms.widths) ** 2, axis=2) * 4.0**terms.levels

    terms, values = pool("rbf")
    np.testing.assert_array_equal(terms.centres, ROWS.x)
    np.testing.assert_allclose(values, np.exp(-squares(terms) / 2), rtol=1e-12)
    terms, values = pool("wavelet")
    np.testing.assert_allclose(values, (1 - squares(terms) / 3) * np.exp(-squares(terms) / 2), atol=1e-14)
    terms, values = pool("neuro_fuzzy")
    strengths = np.exp(-squares(terms) / 2)
    np.testing.assert_allclose(values, strengths / strengths.sum(axis=1, keepdims=True), rtol=1e-12)
    assert np.isfinite(terms.matrix(1e6 * ROWS.x)).all()


@each_basis
@pytest.mark.parametrize("options", [{}, {"margin": 0, "constant": False}], ids=str)
def test_the_restored_and_the_exported_model_predict_the_same(basis, options):
    identifier = SystemIdentifier.model_validate({"kind": "frols", "basis": basis, "terms": 3, **options})
    model, x = identifier.fit(ROWS, np.random.default_rng(0)), 1.5 * ROWS.x
    restored = identifier.restore(ROWS.columns, json.loads(json.dumps(model.state(), allow_nan=False)))
    limits = (ROWS.y.min(), ROWS.y.max()) if options else (-np.inf, np.inf)
    np.testing.assert_allclose(model.predict(x), np.clip(model.term_values(x) @ model.weights, *limits), atol=1e-11)
    np.testing.assert_array_equal(restored.predict(x), model.predict(x))
    assert restored.equation() == model.equation()
    assert len(restored.terms) == 3

    names = {
        "sin": np.sin,
        "cos": np.cos,
        "exp": np.exp,
        "tanh": np.tanh,
        "fmin": np.fmin,
        "fmax": np.fmax,
        **dict(zip("abc", x.T, strict=True)),
    }
    names["distance"] = lambda z, n, centres, j: np.square(np.transpose(z) - centres[j * n : (j + 1) * n]).sum(axis=1)
    for name, expression in restored.code(list("abc"), "m_"):
        names[name] = eval(expression, names)
    np.testing.assert_allclose(names[name], model.predict(x), atol=1e-12)


def test_the_printed_equation_is_rounded_far_below_the_models_error():
    record = plant_p()
    rows = rows_of(replace(record, y=record.y[:, 0] + 1234.5))
    model = fit({"kind": "frols", "terms": 6}, rows)
    for exact, tolerance in [(False, 1e-4), (True, 1e-11)]:
        text = model.equation().text(exact).removeprefix("y[k] = ").replace("^", "**")
        printed = eval(text, {"y": record.y[:, 0] + 1234.5, "u": record.inputs["u"], "k": rows.rows})
        np.testing.assert_allclose(printed, model.predict(rows.x), rtol=0, atol=tolerance)


def test_names_stay_text_in_latex():
    record = plant_p(noise=0)
    latex = fit("frols", rows_of(Record(record.y[:, 0], {r"50% \x_{1}": record.inputs["u"]}))).equation().latex()
    assert r"0.8\,\text{50\% \textbackslash{}x\_\{1\}}[k-2] + 0.5\,y[k-1]" in latex


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kind": "frols", "basis": {"kind": "polynomial", "degree": 8}}, f"{math.comb(28, 8) - 1:,} terms.*`degree`"),
        ({"kind": "lar", "basis": "neuro_fuzzy"}, "95,367,431,640,625 terms.*`memberships`"),
        ({"kind": "rls", "basis": {"kind": "polynomial", "degree": 4}}, "10,625 terms.*3,000 terms"),
        ({"kind": "least_squares", "basis": "wavelet"}, "GB.*`level`"),
    ],
)
def test_a_pool_that_is_too_large_is_refused_before_it_is_built(settings, words):
    with pytest.raises(InputError, match=words):
        fit(settings, rows_of(plant_p(), Regressors(y=list(range(1, 11)), u=list(range(1, 11)))))


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1e-6, 0), (1, 1e6)])
def test_refinement_removes_the_bias_of_output_noise(gain, offset):
    clean = plant_p(4000, noise=0)
    record = replace(clean, y=offset + gain * (clean.y[:, 0] + np.random.default_rng(1).normal(0, 0.2, 4000)))
    one_step, refined = (
        identify({"kind": "frols", "terms": 3, "refine": refine}, record).models[0] for refine in (None, "free")
    )
    assert one_step.weights[1] < 0.46
    assert np.all(np.abs(refined.weights[:3] - [0.8 * gain, 0.5, 0.3]) < 3 * refined.standard_errors[:3])
    assert refined.standard_errors[1] < 0.01


def test_rls_with_a_basis_is_ridge_regression_on_its_terms():
    model = start({"kind": "rls", "basis": "polynomial", "forgetting": 1, "regularization": 0.1})
    model.learn(ROWS.x, ROWS.y)
    values = np.column_stack([pool("polynomial")[1], np.ones(len(ROWS))])
    weights = np.linalg.solve(values.T @ values + 0.1 * np.eye(10), values.T @ ROWS.y)
    np.testing.assert_allclose(model.predict(ROWS.x), values @ weights, atol=1e-9)


@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("basis", ["polynomial", "rbf", "wavelet"])
def test_a_filter_with_a_basis_predicts_from_the_past_alone(basis, delay, monkeypatch):
    monkeypatch.setattr("sysid_cli.identifiers.adaptive._expansion.BLOCK", 50)
    settings = {"kind": "nlms", "output": "tanh", "basis": basis, "calibration": 30}
    stepped, expected = start(settings), np.zeros(len(ROWS))
    for k in range(len(ROWS) - delay):
        expected[k + delay] = stepped.predict(ROWS.x[k + delay][None])[0]
        stepped.learn(ROWS.x[k : k + 1], ROWS.y[k : k + 1])
        if k in (10, 100):
            stepped = SystemIdentifier.model_validate(settings).restore(
                ROWS.columns, json.loads(json.dumps(stepped.state()))
            )
    assert expected[40:].all()
    np.testing.assert_allclose(start(settings).learn_late(ROWS.x, ROWS.y, delay), expected, atol=1e-12)
