import numpy as np
import pytest

from sysid_cli import Stream

KINDS = [
    {"kind": "rls"},
    {"kind": "kalman"},
    {"kind": "mlp", "training": "backprop"},
    {"kind": "mlp", "training": "adam"},
    {"kind": "krls"},
    {"kind": "evolving_ts"},
]


@pytest.mark.parametrize("settings", KINDS, ids=str)
@pytest.mark.parametrize("jitter", [1e-9, 1e-6, 1e-3])
@pytest.mark.parametrize("rest", [300, 1500])
def test_the_first_move_of_an_input_that_only_jittered_makes_no_burst(settings, jitter, rest):
    rng = np.random.default_rng(rest)
    u = np.concatenate([jitter * rng.standard_normal(rest), rng.uniform(-1, 1, 200)])
    y = 0.05 * rng.standard_normal(len(u))
    for k in range(1, len(u)):
        y[k] += 0.5 * y[k - 1] + 0.8 * u[k - 1]
    stream = Stream(y=[1, 2], u=[1, 2], **settings)
    stream.update(y[:rest], u[:rest])
    for k in range(rest, len(u)):
        expected = stream.predict(u[k])
        assert stream.update(y[k], u[k]) == pytest.approx(expected)
        assert abs(expected - y[k]) < 2.5


@pytest.mark.parametrize("kind", ["rls", "rs_rls"])
@pytest.mark.parametrize("jitter", [1e-12, 1e-9, 1e-6, 1e-4])
@pytest.mark.parametrize("rest", [1000, 20_000])
def test_a_filter_of_nothing_but_jitter_learns_at_once_when_it_moves(kind, jitter, rest):
    rng = np.random.default_rng(rest)
    u = np.concatenate([jitter * rng.standard_normal(rest), rng.uniform(-1, 1, 300)])
    y = np.convolve(u, [0.3, -0.2, 0.1])[: len(u)] + 0.02 * rng.standard_normal(len(u))
    errors = np.abs(Stream(y=[], u="0:8", kind=kind).update(y, u) - y)
    assert errors[8:].max() < 1
    assert errors[rest + 50 :].max() < 0.1
