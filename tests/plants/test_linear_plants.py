import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from support import decibels, run

from sysid_cli.core.interfaces import Plant
from sysid_cli.data.filtering import convolve
from sysid_cli.experiment.config.scenario import Scenario


def simulate(plant, samples=50, **others):
    """The input, the measured output, and the weights at each sample."""
    record, _, truth = Scenario(plant=plant, samples=samples, **others).case(0).test
    spans = [np.broadcast_to(h, (len(at), h.shape[1])) for at, h in truth.weight_spans()]
    return record.inputs["u"], record.y[:, 0], np.concatenate(spans) if spans else None


@given(st.integers(1, 40), st.integers(0, 2500), st.integers(1, 2500))
def test_convolution_of_any_stretch(taps, start, length):
    rng = np.random.default_rng(0)
    h, x = rng.normal(size=taps), rng.normal(size=start + length)
    np.testing.assert_allclose(convolve(h, x, range(start, len(x))), np.convolve(h, x)[start : len(x)], atol=1e-12)


@pytest.mark.parametrize("samples", [50, 3000])
@pytest.mark.parametrize("drift", [None, "random_walk", *({"kind": k, "at": 20} for k in ("abrupt", "flip", "shift"))])
def test_sigmoid_fir_is_the_tanh_of_its_weights(drift, samples):
    u, y, h = simulate({"kind": "sigmoid_fir", "taps": 30, "drift": drift}, samples)
    lagged = np.column_stack([np.pad(u, (lag, 0))[:samples] for lag in range(30)])
    np.testing.assert_allclose(y, np.tanh((lagged * h).sum(axis=1)), atol=1e-13)
    assert np.linalg.norm(h[0]) == pytest.approx(1.5)
    changes = np.flatnonzero(np.diff(h[:, 0])) + 1
    assert changes.tolist() == ([] if drift is None else list(range(1, samples)) if drift == "random_walk" else [20])
    if drift == "random_walk":
        assert np.abs(np.diff(h, axis=0)).max() < 6 * 0.0015


@pytest.mark.parametrize(
    ("drift", "after"),
    [({"kind": "flip"}, [-1, -2, -3]), ({"kind": "shift"}, [0, 1, 2]), ({"kind": "shift", "by": -2}, [3, 0, 0])],
)
def test_a_flip_and_a_shift(drift, after):
    plant = {"kind": "fir", "weights": [1, 2, 3], "drift": drift}
    assert simulate(plant)[2][24:26].tolist() == [[1, 2, 3], after]
    assert Plant.model_validate(plant).changes(50) == [25]


@pytest.mark.parametrize(
    "text",
    [
        "0.5\n-0.25\n0\n1e-3\n",
        "0.5 -0.25 0 1e-3",
        "0.5,-0.25,0,0.001\r\n",
        "# echo\nh\n0.5\n-0.25\n0\n0.001\n\n",
        "h,\n0.5,\n-0.25,\n0,\n0.001,\n",
        "0.5,-0.25,0,0.001,",
    ],
)
def test_weights_come_from_a_row_or_a_column(text, tmp_path):
    (tmp_path / "h.txt").write_text(text)
    plant = Plant.model_validate({"kind": "fir", "weights": "h.txt"}, context={"folder": tmp_path})
    assert plant.weights == [0.5, -0.25, 0, 0.001]


@pytest.mark.parametrize("header", ["", "h\n"])
@pytest.mark.parametrize("first", ["#DIV/0!", "-inf", "(0.5)", "0.5.1", "０．５"])
def test_a_spoilt_first_weight_is_not_taken_for_a_name(header, first, tmp_path):
    (tmp_path / "h.txt").write_text(f"{header}{first}\n0.25\n-0.5\n0.125\n", "utf-8")
    with pytest.raises(ValueError, match=f"row {1 + bool(header)}: "):
        Plant.model_validate({"kind": "fir", "weights": "h.txt"}, context={"folder": tmp_path})


def test_a_random_echo_path_has_its_delay_and_its_count_of_taps():
    h = simulate({"kind": "fir", "taps": 64, "delay": 10, "nonzero": 5, "decay": 20, "gain": 2})[2][0]
    assert (np.count_nonzero(h[:10]), np.count_nonzero(h), np.linalg.norm(h)) == (0, 5, pytest.approx(2))


def test_a_transfer_function_with_curves_is_scipys_filter_between_them():
    b, a = [0, 1, 0.5], [2, -3, 1.4]
    plant = {"kind": "transfer_function", "b": b, "a": a}
    u, y, _ = simulate(plant | {"input_curve": "x + 0.2*x^3", "output_curve": "tanh"})
    np.testing.assert_allclose(y, np.tanh(lfilter(b, a, u + 0.2 * u**3)), atol=1e-12)
    u, y, h = simulate(plant)
    np.testing.assert_allclose(y, np.convolve(u, h[0])[:50], atol=1e-7)
    noise = simulate(plant, noise={"std": 0.1})[1] - y
    np.testing.assert_allclose(simulate(plant, noise={"std": 0.1, "enters": "equation"})[1], y + lfilter([2], a, noise))


@pytest.mark.parametrize(
    ("plant", "cause"),
    [
        ({"kind": "fir", "output_curve": "u[k-1]"}, "of x alone"),
        ({"kind": "fir", "output_curve": "tahn"}, "unknown function 'tahn'"),
        ({"kind": "fir", "weights": [0, 0]}, "other than 0"),
        ({"kind": "fir", "weights": [1], "taps": 3}, "only to random"),
        ({"kind": "fir", "weights": "none.txt"}, "no file"),
        ({"kind": "transfer_function", "b": [1], "a": [1, -1.1]}, "radius 1.1"),
    ],
)
def test_a_bad_plant_is_refused_with_its_cause(plant, cause):
    with pytest.raises(ValueError, match=cause):
        Plant.model_validate(plant)


def test_lms_and_nlms_settle_where_theory_says(tmp_path):
    config = """
        runs: 64
        samples: 4000
        plant: {kind: fir, taps: 32}
        noise: {variance: 0.001}
        identifiers: {LMS: {kind: lms, step: 0.01}, NLMS: {kind: nlms, step: 0.5}}
    """
    means = run(tmp_path, config).trials.groupby("identifier")[["steady_emse", "steady_msd"]].mean()
    # For white Gaussian input of unit power (Sayed, Adaptive Filters). The misalignment then equals the EMSE.
    theory = {"LMS": 0.01 * 32 / (2 - 0.01 * 34), "NLMS": 0.5 / (2 - 0.5) * 32 / 30}
    for label, misadjustment in theory.items():
        assert np.abs(decibels(means.loc[label] / (0.001 * misadjustment))).max() < 0.3
