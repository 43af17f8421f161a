import numpy as np
import pytest

from sysid_cli.data.signals import Signal
from sysid_cli.experiment.config.scenario import Scenario


def generate(settings, samples=200_000):
    return Signal.model_validate(settings).generate(samples, np.random.default_rng(0))


def test_ar1_has_its_variance_and_correlation():
    u = generate({"kind": "ar1", "pole": 0.9, "std": 2})
    assert u.var() == pytest.approx(4, rel=0.03)
    assert np.corrcoef(u[1:], u[:-1])[0, 1] == pytest.approx(0.9, abs=0.005)


def test_held_signals_change_only_at_their_steps():
    for kind in ("prbs", "steps"):
        changes = np.flatnonzero(np.diff(generate({"kind": kind, "hold": 7}, 500))) + 1
        assert len(changes) > 20
        assert not (changes % 7).any()
    assert set(generate({"kind": "prbs", "amplitude": 3}, 100)) == {-3, 3}


def test_piecewise_sines_keep_one_clock():
    second = {"kind": "multisine", "periods": [250, 25], "amplitudes": [0.8, 0.2]}
    parts = [{"signal": {"kind": "sine", "period": 250, "phase": 90}}, {"start": 333, "signal": second}]
    angle = 2 * np.pi * np.arange(800)
    expected = np.where(np.arange(800) < 333, np.cos(angle / 250), 0.8 * np.sin(angle / 250) + 0.2 * np.sin(angle / 25))
    np.testing.assert_allclose(generate({"kind": "piecewise", "parts": parts}, 800), expected, atol=1e-12)


@pytest.mark.parametrize("noise", [{"std": 0.1}, {"variance": 0.01}, {"snr_db": 20}])
def test_measured_noise_is_what_was_asked(noise):
    record, _, truth = Scenario(plant="sigmoid_fir", samples=200_000, noise=noise).case(0).test
    clean = truth.output[:, 0]
    expected = np.mean(clean**2) / 100 if "snr_db" in noise else 0.01
    assert np.var(record.y[:, 0] - clean) == pytest.approx(expected, rel=0.02)
    assert truth.noise_variance == pytest.approx(expected)


@pytest.mark.parametrize("drift", [None, "random_walk", {"kind": "abrupt", "at": 20}])
def test_sigmoid_fir_is_the_tanh_of_its_weights(drift):
    record, _, truth = Scenario(plant={"kind": "sigmoid_fir", "taps": 3, "drift": drift}, samples=50).case(0).test
    u, h = record.inputs["u"], np.broadcast_to(truth.weights, (50, 3))
    expected = [np.tanh(sum(h[k, lag] * u[k - lag] for lag in range(3) if lag <= k)) for k in range(50)]
    np.testing.assert_allclose(record.y[:, 0], expected, atol=1e-14)
    assert np.linalg.norm(h[0]) == pytest.approx(1.5)
    changes = np.flatnonzero(np.diff(h[:, 0])) + 1
    assert changes.tolist() == ([] if drift is None else list(range(1, 50)) if drift == "random_walk" else [20])
