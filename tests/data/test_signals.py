import numpy as np
import pytest
from scipy import stats
from scipy.io import wavfile
from scipy.signal import lfilter
from support import SMALL, finish, run, write

from sysid_cli import InputError
from sysid_cli.data.signals import Signal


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


def test_filtered_noise_is_scipys_filter_of_white_noise_and_stationary_from_the_start():
    b, a = [1, 0.5], [2, -1.2, 0.4]
    u = generate({"kind": "filtered", "b": b, "a": a})
    assert stats.kstest(lfilter(a, b, u)[100:], "norm").pvalue > 0.01
    assert generate({"kind": "filtered", "b": b, "a": a, "std": 3}).std() == pytest.approx(3, rel=0.02)
    slow, rng = Signal.model_validate({"kind": "filtered", "a": [1, -0.99]}), np.random.default_rng(0)
    assert np.var([slow.generate(2, rng)[0] for _ in range(1000)]) == pytest.approx(1 / (1 - 0.99**2), rel=0.15)


@pytest.mark.parametrize(("dtype", "full", "zero"), [("int16", 2**15, 0), ("uint8", 128, 128), ("float32", 1, 0)])
def test_a_wav_file_has_full_scale_at_one(dtype, full, zero, tmp_path):
    sound = np.array([[0, 0.5], [-1, 0.25], [0.75, -0.5]])
    wavfile.write(tmp_path / "a.wav", 8000, (sound * full + zero).astype(dtype))
    settings = {"kind": "file", "file": str(tmp_path / "a.wav"), "repeat": True, "start": 1}
    assert generate(settings | {"column": 2}, 4).tolist() == [0.25, -0.5, 0.5, 0.25]
    with pytest.raises(ValueError, match="has 2 columns"):
        generate(settings)


def test_results_follow_an_input_file_and_a_short_one_is_refused(tmp_path):
    config, values = SMALL + "    input: {kind: file, file: u.csv, start: random}", np.sin(np.arange(300) ** 2)
    np.savetxt(tmp_path / "u.csv", values, header="volts", comments="")
    assert [finish(tmp_path, config).computed for _ in range(2)] == [40, 0]
    np.savetxt(tmp_path / "u.csv", -values)
    assert finish(tmp_path, config).computed == 40
    with pytest.raises(InputError, match=r"line 8: input.file: u.csv has 300 samples, and 301 are needed"):
        finish(tmp_path, config, "samples=301")


def test_an_input_and_a_noise_can_be_plug_ins(tmp_path):
    for name, family, size in (("signals", "Signal", "samples"), ("noise", "Noise", "shape")):
        text = f"""
            import numpy as np
            from sysid_cli.data.{name} import {family}
            class Ones({family}):
                def generate(self, {size}, rng):
                    return np.ones({size})
        """
        write(tmp_path, text, f"{name}.py")
    mine = "input=./signals.py", "noise={kind: ./noise.py, std: 0.5}", "plant={kind: fir, weights: [2]}"
    assert set(run(tmp_path, SMALL, *mine).table("predictions")["measured"]) == {2.5}
    assert not [kind for kind in Signal.kinds() if kind.endswith(".py")]
