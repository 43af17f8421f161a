import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from support import decibels, run

from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.runtime.simd import LANES, pack

RLS_KINDS = ["rls", "inverse_rls", "nl_rls", "rs_rls", "iterated_rls"]


def start(kind, taps, dtype=np.float64, **options):
    return SystemIdentifier.model_validate({"kind": kind, **options}).weigher(taps, dtype)


def data(samples=300, taps=5, norm=1.0, noise=0.02, seed=0, u=None, saturate=True):
    rng = np.random.default_rng(seed)
    h = rng.normal(size=taps)
    h *= norm / np.linalg.norm(h)
    x = sliding_window_view(rng.normal(size=samples + taps - 1) if u is None else u, taps)[:, ::-1].copy()
    return x, (np.tanh(x @ h) if saturate else x @ h) + noise * rng.normal(size=len(x)), h


def direct_solve(x, z, forgetting, regularization, weights=1.0):
    weights = weights * forgetting ** np.arange(len(z))[::-1]
    ridge = forgetting ** len(z) * regularization * np.eye(x.shape[1])
    return np.linalg.solve(x.T * weights @ x + ridge, x.T * weights @ z)


@given(st.integers(1, 12), st.floats(0.9, 1), st.sampled_from([1, 300]), st.integers(0, 1000))
def test_rls_equals_weighted_least_squares(taps, forgetting, scale, seed):
    x, d, _ = data(taps=taps, seed=seed)
    model = start("rls", taps, forgetting=forgetting)
    model.learn(scale * x, d)
    np.testing.assert_allclose(scale * model.weights, scale * direct_solve(scale * x, d, forgetting, 0.01), atol=1e-7)


@pytest.mark.parametrize("scale", [1e-2, 1e-4, 1e-7])
def test_inputs_in_small_units_are_not_taken_for_jitter(scale):
    x, d, _ = data(3000, taps=12, noise=0.3)
    model = start("rls", 12, forgetting=0.98)
    model.learn(scale * x, d)
    np.testing.assert_allclose(scale * model.weights, scale * direct_solve(scale * x, d, 0.98, 0.01), atol=1e-7)


def test_inverse_and_target_weighted_rls_equal_their_direct_solves():
    x, d, _ = data(norm=2)
    c = d.clip(-0.999, 0.999)
    cases = [(start("inverse_rls", 5), 1.0), (start("rs_rls", 5, weighting="target"), (1 - c**2) ** 2)]
    for model, weights in cases:
        model.learn(x, d)
        np.testing.assert_allclose(model.weights, direct_solve(x, np.arctanh(c), 0.99, 0.01, weights), atol=1e-10)


def test_rs_rls_and_nl_rls_solve_the_problems_that_their_own_predictions_pose():
    x, d, _ = data()
    c = d.clip(-0.999, 0.999)
    model = start("rs_rls", 5)
    f = model.learn(x, d)
    secant = (c - f) / (np.arctanh(c) - np.arctanh(f))
    np.testing.assert_allclose(model.weights, direct_solve(x, np.arctanh(c), 0.99, 0.01, secant**2), atol=1e-7)
    model = start("nl_rls", 5)
    f = model.learn(x, d)
    slope = 1 - f**2
    expected = direct_solve(x, np.arctanh(f) + (d - f) / slope, 0.99, 0.01, slope**2)
    np.testing.assert_allclose(model.weights, expected, atol=1e-7)


@pytest.mark.parametrize("output", ["linear", "tanh"])
@pytest.mark.parametrize(("kind", "order"), [("lms", 1), ("nlms", 1), ("apa", 1), ("apa", 3)])
def test_gradient_filters_follow_their_formulas(kind, order, output):
    x, d, _ = data(60)
    options = {"lms": {}, "nlms": {"regularization": 0.3}, "apa": {"regularization": 0.3, "order": order}}[kind]
    model, w = start(kind, 5, step=0.1, output=output, **options), np.zeros(5)
    model.learn(x, d)
    for k in range(60):
        rows, targets = x[max(k + 1 - order, 0) : k + 1], d[max(k + 1 - order, 0) : k + 1]
        f = np.tanh(rows @ w) if output == "tanh" else rows @ w
        error = (targets - f) * (1 - f**2 if output == "tanh" else 1)
        gram = np.eye(1) if kind == "lms" else rows @ rows.T + 0.3 * np.eye(len(rows))
        w += 0.1 * rows.T @ np.linalg.solve(gram, error)
    np.testing.assert_allclose(model.weights, w, atol=1e-12)


def proportionate(w, x, e):
    gains = 0.75 / 10 + 1.25 * np.abs(w) / (2 * np.abs(w).sum() + 1e-300)
    return 0.5 * e * gains * x / (gains * x @ x + 0.75 / 10 * 0.01)


@pytest.mark.parametrize(
    ("kind", "options", "move"),
    [
        ("sign_error", {"step": 0.02}, lambda w, x, e: 0.02 * np.sign(e) * x),
        ("ipnlms", {"alpha": 0.25}, proportionate),
        ("ipnlms", {"alpha": -1}, lambda w, x, e: 0.5 * e * x / (0.01 + x @ x)),
        ("mcc", {"width": 2}, lambda w, x, e: 0.5 * np.exp(-e * e / 8) * e * x / (0.01 + x @ x)),
        ("mcc", {"width": 2, "normalized": False, "step": 0.1}, lambda w, x, e: 0.1 * np.exp(-e * e / 8) * e * x),
    ],
)
def test_robust_and_proportionate_filters_follow_their_formulas(kind, options, move):
    (x, d, _), model, w = data(60), start(kind, 5, **options), np.zeros(5)
    model.learn(x, d)
    for row, target in zip(x, d, strict=True):
        w += move(w, row, target - w @ row)
    np.testing.assert_allclose(model.weights, w, atol=1e-12)


def test_kalman_gives_the_conditional_mean_of_a_random_walk():
    x, d, _ = data(40)
    model = start("kalman", 5, process_variance=0.01, noise_variance=0.2, initial_variance=3)
    model.learn(x, d)
    shared = 3 + 0.01 * np.minimum.outer(np.arange(40), np.arange(40))  # the covariance of a weight at two times
    expected = x.T * shared[-1] @ np.linalg.solve(shared * (x @ x.T) + 0.2 * np.eye(40), d)
    np.testing.assert_allclose(model.weights, expected, atol=1e-10)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_mcc_shrugs_off_impulses_and_still_follows_a_flip(scale, tmp_path):
    config = f"""
        runs: 16
        samples: 6000
        plant: {{kind: fir, taps: 32, gain: {scale}, drift: flip}}
        noise: {{snr_db: 30, impulses: {{rate: 0.01, ratio_db: 40}}}}
        identifiers: [nlms, mcc]
    """
    means = decibels(run(tmp_path, config).trials.groupby("identifier")["steady_nmsd"].mean())
    assert means["mcc"] < min(means["nlms"] - 15, -33)


@pytest.mark.parametrize("kind", ["nlms", "ipnlms", "mcc", "kalman", "apa", "rs_rls", "iterated_rls"])
def test_each_lane_is_a_single_stream(kind):
    options = {"restart": True} if "rls" in kind else {}
    runs = [data(600, seed=seed)[:2] for seed in range(8)]
    runs[2][1][150:] *= -1  # only this lane restarts
    runs[5][0][:, 1] *= 1e-5  # and only this one has a faint weight
    together = start(kind, 5, LANES, **options).adapt(*(pack(each) for each in zip(*runs, strict=True)))
    for lane, (x, d) in enumerate(runs):
        np.testing.assert_allclose(together["lanes"][:, lane], start(kind, 5, **options).learn(x, d), atol=1e-9)


@pytest.mark.parametrize("kind", RLS_KINDS)
@pytest.mark.parametrize(("level", "length"), [(0, 100_000), (0.7, 100_000), (0.7, 5000)])
def test_no_wind_up_while_the_input_rests(kind, level, length):
    u = np.random.default_rng(1).normal(size=200_000)
    u[50_000 : 50_000 + length] = level
    x, d, h = data(taps=10, norm=0.6, noise=0.005, u=u, saturate=kind != "rls")
    model = start(kind, 10, forgetting=0.99)
    errors = np.abs(model.learn(x, d) - d)
    assert errors[1000:].max() < 0.1
    assert np.linalg.norm(model.weights - h) < 0.01


def test_an_idle_input_does_not_stop_the_others_from_being_tracked():
    x, _, h = data(20_000, saturate=False)
    x[:, 0] = 0
    model = start("rls", 5, forgetting=0.99)
    model.learn(x, np.where(np.arange(len(x)) < 19_000, x @ h, x @ -h))
    np.testing.assert_allclose(model.weights[1:], -h[1:], atol=1e-3)


@pytest.mark.parametrize("kind", RLS_KINDS)
@pytest.mark.parametrize(("norm", "noise"), [(1.5, 0.5), (7.5, 0.02), (40, 0.0)])
def test_saturation_stays_finite(kind, norm, noise):
    x, d, _ = data(50_000, taps=10, norm=norm, noise=noise)
    model = start(kind, 10, forgetting=0.98)
    assert np.isfinite(model.learn(x, d)).all()
    assert np.isfinite(model.memory).all()
