import numpy as np
import pytest
from scipy import stats

from sysid_cli.experiment.config.scenario import Scenario


def measured(noise, samples=200_000):
    record, _, truth = Scenario(plant="sigmoid_fir", samples=samples, noise=noise).case(0).test
    return record.y[:, 0] - truth.output[:, 0], truth


@pytest.mark.parametrize("colour", [None, {"b": [1, 1], "a": [1, -0.5]}])
@pytest.mark.parametrize("level", [{"std": 0.1}, {"variance": 0.01}, {"snr_db": 20}])
def test_measured_noise_is_what_was_asked(level, colour):
    noise, truth = measured(level | {"colour": colour})
    expected = np.mean(truth.output**2) / 100 if "snr_db" in level else 0.01
    assert noise.var() == pytest.approx(expected, rel=0.02)
    assert truth.noise_variance == pytest.approx(expected)
    assert np.corrcoef(noise[1:], noise[:-1])[0, 1] == pytest.approx(0.75 if colour else 0, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "distribution"),
    [
        ({"kind": "gaussian"}, stats.norm(scale=2)),
        ({"kind": "uniform"}, stats.uniform(-(12**0.5), 2 * 12**0.5)),
        ({"kind": "laplace"}, stats.laplace(scale=2**0.5)),
        ({"kind": "student", "dof": 4}, stats.t(4, scale=2**0.5)),
        ({"kind": "alpha_stable", "alpha": 2}, stats.norm(scale=2)),
        ({"kind": "alpha_stable", "alpha": 1}, stats.cauchy(scale=2**0.5)),
        ({"kind": "alpha_stable", "alpha": 0.5, "beta": 1}, stats.levy(scale=2**0.5)),
    ],
    ids=["gaussian", "uniform", "laplace", "student", "stable as gaussian", "stable as cauchy", "stable as levy"],
)
def test_each_kind_has_its_distribution(settings, distribution):
    assert stats.kstest(measured(settings | {"std": 2}, 50_000)[0], distribution.cdf).pvalue > 0.001


def test_stable_noise_has_its_characteristic_function():
    noise, t = measured({"kind": "alpha_stable", "alpha": 1.4, "std": 2})[0], np.array([0.1, 0.5, 1])
    np.testing.assert_allclose(np.cos(np.outer(t, noise)).mean(axis=1), np.exp(-((2**0.5 * t) ** 1.4)), atol=0.006)


def test_impulses_lie_on_top_of_the_same_background():
    noise, truth = measured({"std": 0.1, "impulses": {"rate": 0.02, "ratio_db": 40}})
    impulses = noise - measured({"std": 0.1})[0]
    assert np.mean(impulses != 0) == pytest.approx(0.02, rel=0.05)
    assert stats.kstest(impulses[impulses != 0], stats.norm(scale=10).cdf).pvalue > 0.001
    assert truth.noise_variance == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("noise", "cause"),
    [("laplace", "needs a level"), ({"impulses": {}}, "needs a level"), ({"std": 1, "colour": {"a": [1, -1]}}, "pole")],
)
def test_noise_that_cannot_be_made_is_refused(noise, cause):
    with pytest.raises(ValueError, match=cause):
        measured(noise)
