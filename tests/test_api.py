import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import SMALL, plant_p, rows_of, write

import sysid_cli
from sysid_cli import Diverged, InputError, Stream
from sysid_cli.core.interfaces import SystemIdentifier

P = plant_p(60)


def stream():
    return Stream("rls", y=[1, 2], u=[1, 2], forgetting=0.99)


def test_importing_the_package_imports_nothing_numerical():
    code = "import sys, sysid_cli; sysid_cli.run, sysid_cli.InputError; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_every_public_name_exists_and_is_typed():
    stub = Path(sysid_cli.__file__).with_suffix(".pyi").read_text()
    for name in sysid_cli.__all__:
        assert f"from {getattr(sysid_cli, name).__module__} import {name} as {name}\n" in stub


def test_a_config_runs_to_dataframes(tmp_path):
    overrides = {"runs": np.int64(3), "sweep.identifiers.NLMS.step": np.array([1e-5, 0.5])}
    results = sysid_cli.run(write(tmp_path, SMALL), overrides, out=tmp_path, jobs=1, progress=False)
    assert results.trials.groupby("identifiers.NLMS.step").size().to_dict() == {1e-5: 6, 0.5: 6}


@given(st.lists(st.integers(0, 60), max_size=6))
def test_blocks_of_any_size_learn_as_the_runner_does(cuts):
    rows = rows_of(P)
    model = SystemIdentifier.model_validate({"kind": "rls", "forgetting": 0.99}).start(rows.columns, None)
    fed, parts = stream(), np.split(np.arange(60), sorted(cuts))
    predictions = np.concatenate([fed.update(P.y[part, 0], P.inputs["u"][part]) for part in parts])
    assert_array_equal(predictions, [np.nan, np.nan, *model.learn(rows.x, rows.y)])


def test_single_samples_equal_a_block_and_can_be_predicted_first():
    fed, ahead, before = stream(), [], []
    for y, u in zip(P.y[:, 0], P.inputs["u"], strict=True):
        ahead.append(fed.predict(u))
        before.append(fed.update(y, u))
    assert_array_equal(before, stream().update(P.y[:, 0], P.inputs["u"]))
    assert_allclose(ahead, before, atol=1e-12)


def test_a_long_block_with_many_lags_takes_little_memory_and_equals_short_ones():
    y, u = np.random.default_rng(0).standard_normal((2, 20_000))
    y[9000] = np.nan
    whole, parts = (Stream("nlms", u="0:256") for _ in range(2))
    expected = np.concatenate([parts.update(y[rows], u[rows]) for rows in np.split(np.arange(len(y)), 100)])
    tracemalloc.start()
    predictions, peak = whole.update(y, u), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predictions, expected)
    assert peak < 8 * 256 * len(y) / 4


def test_a_stream_that_the_memory_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr("sysid_cli.fitted.stream.available_memory", lambda: 1e6)
    with pytest.raises(InputError, match=r"8 MB.*fewer lags"):
        Stream("rls", u="0:1000")


def test_no_lag_spans_a_gap_or_a_missing_value():
    fed, y = stream(), P.y[:, 0].copy()
    y[30] = np.nan
    assert list(np.flatnonzero(np.isnan(fed.update(y, P.inputs["u"])))) == [0, 1, 31, 32]
    fed.gap()
    assert list(np.flatnonzero(np.isnan(fed.update(P.y[:, 0], P.inputs["u"])))) == [0, 1]


def test_named_inputs_and_the_calendar_reach_the_model():
    u, when = np.random.default_rng(0).standard_normal((500, 2)), pd.date_range("2024-01-01", periods=500, freq="h")
    y = 2 * u[:, 0] - np.roll(u[:, 1], 3) + np.sin(2 * np.pi * when.hour / 24)
    fed = Stream("rls", u={"a": [0], "b": [3]}, calendar={"hour": 1})
    assert_allclose(fed.update(y, u, when)[-50:], y[-50:], atol=1e-3)
    with pytest.raises(InputError, match="shape"):
        fed.update(y, u.T, when)


def test_bad_options_and_divergence_are_errors():
    with pytest.raises(InputError, match="Did you mean 'forgetting'"):
        Stream("rls", u=[0], forgeting=0.9)
    with pytest.raises(InputError, match="sample by sample"):
        Stream("frols", u=[0])
    with pytest.raises(Diverged):
        Stream("lms", u=[0], step=100).update(np.ones(1000), np.ones(1000))


@pytest.mark.parametrize(
    ("kind", "options"),
    [("evolving_ts", {}), ("mlp", {"training": "adam"}), ("rls", {"basis": {"kind": "rbf"}, "calibration": 20})],
)
def test_each_family_learns_the_same_by_sample_as_by_block(kind, options):
    one, other = (Stream(kind, y=[1], u=[1, 2], **options) for _ in range(2))
    singly = [one.update(y, u) for y, u in zip(P.y[:, 0], P.inputs["u"], strict=True)]
    assert_allclose(singly, other.update(P.y[:, 0], P.inputs["u"]), atol=1e-9)
