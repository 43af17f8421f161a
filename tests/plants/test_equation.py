import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from support import P_LAGS, plant_p, rows_of

from sysid_cli.core.errors import Diverged
from sysid_cli.experiment.config.scenario import Scenario
from sysid_cli.plants._expression import BINARY_FUNCTIONS, UNARY_FUNCTIONS
from sysid_cli.plants.equation import EquationPlant

P = "0.5*y[k-1] + 0.8*u[k-2] + 0.3*u[k-1]*y[k-1]"
NUMPY = {"atan": np.arctan, "min": np.minimum, "max": np.maximum, "step": lambda x: np.heaviside(x, 1)}


def respond(text, samples=50, initial=0, **inputs):
    return EquationPlant(equation=text, initial=initial).simulate(inputs, samples, None).output


@pytest.mark.parametrize("text", [P, f"y[k] = {P}", "y[k+1] = y[k]*(0.5 + 0.3*u[k]) − -u[k-1]*4/5"])
def test_spellings_of_one_plant_agree_with_a_plain_loop(text):
    u = np.concatenate([[0, 0], np.random.default_rng(0).uniform(-1, 1, 48)])
    record, plant = plant_p(noise=0, u=u), EquationPlant(equation=text)
    np.testing.assert_allclose(respond(text, u=u), record.y[:, 0], atol=1e-14)
    rows = rows_of(record)
    np.testing.assert_allclose(plant.one_step(rows.columns, rows.x, "y"), rows.y, atol=1e-14)
    assert plant.true_terms("y") == {(("y", 1),), (("u", 2),), (("u", 1), ("y", 1))}


@pytest.mark.parametrize("name", UNARY_FUNCTIONS + BINARY_FUNCTIONS)
def test_functions_agree_with_numpy(name):
    a, b = np.random.default_rng(0).uniform(0.1 if name in ("log", "sqrt") else -1, 1, (2, 50))
    arguments = (a, b) if name in BINARY_FUNCTIONS else (a,)
    text = f"{name}(a[k], b[k])" if name in BINARY_FUNCTIONS else f"{name}(a[k])"
    np.testing.assert_allclose(respond(text, a=a, b=b), (NUMPY.get(name) or getattr(np, name))(*arguments))


def test_time_powers_and_the_initial_output():
    np.testing.assert_allclose(respond("y[k+1] = -k^2 + 2^-1*pi"), np.pi / 2 - np.arange(-1, 49) ** 2)
    np.testing.assert_allclose(respond("0.5*y[k-1]", initial=8), 8 * 0.5 ** np.arange(1, 51))
    assert EquationPlant(equation="(u[k] + 1)^2 - 2*u[k]").true_terms("y") == {(("u", 0), ("u", 0))}
    assert EquationPlant(equation="1/(1 + y[k-1])").true_terms("y") is None


@pytest.mark.parametrize("enters", ["output", "equation"])
def test_noise_is_fed_back_only_inside_the_equation(enters):
    plant, noise = EquationPlant(equation=P), {"std": 0.1, "enters": enters}
    record, _, truth = Scenario(plant=plant, samples=50_000, noise=noise).case(0).test
    rows = rows_of(record, P_LAGS)
    expected = 0.01 if enters == "equation" else 0.01 * (1 + 0.25 + 0.03)
    assert np.var(rows.y - plant.one_step(rows.columns, rows.x, "y")) == pytest.approx(expected, rel=0.02)
    assert np.var(rows.y - truth.output[rows.rows, 0]) == pytest.approx(0.01, rel=0.02)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("__import__('os').getcwd()", "only numbers"),
        ("open('x')", "unknown function 'open'"),
        ("y[k-1].real", "only numbers"),
        ("sqr(u[k])", "Did you mean 'sqrt'"),
        ("y[k] + u[k]", "not in the past"),
        ("u[k+1]", "not in the past"),
        ("u[2*k]", "k minus a whole number"),
        ("0.5 y[k-1]", "cannot read"),
        ("a*u[k]", "unknown name 'a'"),
        ("u[k] + e[k]", "noise.enters"),
        ("(" * 500 + "1" + ")" * 500, "cannot read"),
        ("u[k]+" * 1000 + "1", "up to 4,000 characters"),
    ],
)
def test_anything_else_is_refused(text, expected):
    with pytest.raises(ValidationError, match=expected):
        EquationPlant(equation=text)


@given(st.lists(st.sampled_from(["y[k-1]", "u[k]", "k", "9", "1e300", "exp(", "min(", *"+-*/^(),= "]), max_size=14))
def test_any_text_is_refused_or_runs(words):
    try:
        plant = EquationPlant(equation="".join(words))
    except ValidationError:
        return
    plant.true_terms("y")
    assert plant.simulate({"u": np.ones(5)}, 5, None).output.shape == (5,)


def test_a_plant_that_blows_up_is_divergence():
    with pytest.raises(Diverged):
        Scenario(plant=EquationPlant(equation="2*y[k-1] + u[k]")).case(0)


def test_hongs_benchmark_has_the_papers_noise_variance():
    record = Scenario(plant="hong", samples=500, noise={"snr_db": 25}).case(0).test
    assert round(float(record.truth.noise_variance), 4) == 0.0031
