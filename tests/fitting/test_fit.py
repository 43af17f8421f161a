import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import invoke, plant_p, sysid

from sysid_cli import InputError, fit, load

P_TERMS = {"y[k-1]": 0.5, "u[k-2]": 0.8, "y[k-1]*u[k-1]": 0.3}


def frame(record):
    return pd.DataFrame({**record.inputs, "y": record.y[:, 0]})


def quick(data, y="y", u=(), **options):
    return fit(data, y, u, **{"effort": "quick", "jobs": 1, "progress": False} | options)


def weights(model):
    return {term.name: term.weight for term in model.equation.equations()[0].terms}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    frame(plant_p()).to_csv(folder / "rig.csv", index=False)
    done = sysid("fit", "rig.csv", "-u", "u", "-y", "y", "--effort", "quick", "-j", 2, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "results" / "rig_fit", done.stdout


def test_a_file_gives_exactly_the_plants_terms_and_the_baselines(fitted):
    folder, printed = fitted
    model = load(folder)
    assert weights(model) == pytest.approx(P_TERMS, abs=0.005)
    assert (folder / "equation.txt").read_text() in printed
    errors = {row["model"]: row["rmse"] for row in model.about["leaderboard"] if "baseline" in row["role"]}
    assert 5 * model.about["rmse"] < errors["ARX"] < errors["mean"] < errors["persistence"]
    assert not any("distrust" in note or "left out" in note for note in model.about["notes"])
    assert (folder / "report.html").read_text().count("<img") == len(list(folder.glob("figures/*.png"))) >= 4


def test_the_saved_config_repeats_the_fit_and_another_model_is_set_aside(fitted):
    folder, _ = fitted
    first = (folder / "model.json").read_bytes()
    assert invoke("fit", "fit.yaml", "-j", 1, cwd=folder).returncode == 0
    assert (folder / "model.json").read_bytes() == first
    assert not (folder / "earlier").exists()

    done = invoke("fit", "fit.yaml", "--rows", "0:100", "--horizon", 1, cwd=folder)
    assert re.search(r"now in earlier.1", done.stdout)
    assert (folder / "earlier/1/model.json").read_bytes() == first != (folder / "model.json").read_bytes()
    assert '"../../../../rig.csv"' in (folder / "earlier/1/fit.yaml").read_text()


def test_a_median_beats_the_baselines_keeps_names_as_text_and_repeats_on_any_workers(tmp_path):
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 200), 5)
    clean = np.tanh(lfilter([0] * 6 + [0.5], [1, -0.8], u))
    names = ["<script>$\\x{ 'a\": ]", "=1+1 #"]
    data = pd.DataFrame({names[0]: clean + 0.02 * rng.standard_normal(1000), names[1]: u, "private": 1.0})
    model = quick(data[:400], *names, model="ensemble", out=tmp_path)
    assert len(model.members) > 1
    assert np.nanstd(model.simulate(data, rows="400:") - clean[400:]) < 0.02
    assert "<script>" not in (tmp_path / "report.html").read_text()
    assert "\n=" not in (tmp_path / "tables/terms.csv").read_text()
    assert list(pd.read_parquet(next(tmp_path.glob("data-*")))) == names

    assert sysid("fit", "fit.yaml", "-j", 3, "--out", "again", cwd=tmp_path).returncode == 0
    assert (tmp_path / "again/model.json").read_bytes() == (tmp_path / "model.json").read_bytes()


def test_a_plant_that_hides_its_state_gets_a_median_of_distinct_state_space_models():
    u, e = np.random.default_rng(0).standard_normal((2, 1200))
    clean = lfilter([0, 0.4], [1, -0.6], np.abs(lfilter([0, 0.3, 0.2], [1, -1.2, 0.5], u)))
    data = pd.DataFrame({"u": u, "y": clean + 0.02 * e})
    model = quick(data[:800], u="u")
    states = [str(each.system.state()) for each in model.members if each.identifier.kind() == "state_space"]
    assert len(set(states)) == len(states) > len(model.members) / 2 > 1
    errors = [np.std(each.simulate(data, rows="800:") - clean[800:]) for each in (model, model.readable())]
    assert errors[0] < 0.25 * errors[1]


def test_recordings_with_gaps_and_no_noise_give_the_exact_terms_and_count_the_dropped_rows():
    one, other = (frame(plant_p(150, noise=0.0, seed=seed))[20:].copy() for seed in (1, 2))
    one.loc[70, "y"] = other.loc[90, "u"] = np.nan
    model = quick([one, other], u="u")
    assert weights(model) == pytest.approx(P_TERMS, abs=1e-9)
    assert "Breaks in the record: 1. Rows with a missing value: 2." in model.about["notes"][-1]


def test_it_says_when_nothing_beats_a_baseline():
    walk = np.cumsum(np.random.default_rng(0).standard_normal(1500))
    model = quick({"y": walk})
    assert model.about["ranked_by"] == "one-step"
    assert "Nothing clearly beats the naive baseline (persistence)" in model.about["notes"][0]


def test_a_time_column_brings_seasons():
    rng, hours = np.random.default_rng(0), np.arange(24 * 35)
    y = 50 + rng.uniform(0, 20, 24)[hours % 24] + 0.5 * rng.standard_normal(len(hours))
    model = quick(pd.DataFrame({"t": pd.date_range("2024-01-01", periods=len(y), freq="h"), "y": y}), time="t")
    errors = {row["model"]: row["rmse"] for row in model.about["leaderboard"]}
    assert model.about["rmse"] < 0.9 * errors["seasonal naive 24"] < 0.2 * errors["persistence"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"y": np.arange(10.0)}, {}, "at least 20 rows"),
        ({"y": np.ones(100)}, {}, "'y' never changes"),
        ({"y": np.arange(100.0)}, {"horizon": 0}, "horizon"),
        ({"y": np.arange(100.0)}, {"effort": "lots"}, "'quick', 'normal' or 'thorough'"),
        ({"y": np.arange(100.0)}, {"out": __file__}, "cannot write to"),
    ],
)
def test_bad_input_is_refused_before_the_search(data, options, message):
    with pytest.raises(InputError, match=message):
        quick(data, **options)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_the_default_effort_finds_exactly_the_plants_terms(seed):
    assert weights(fit(frame(plant_p(seed=seed)), "y", "u", progress=False)) == pytest.approx(P_TERMS, abs=0.005)


def test_a_finalist_without_a_calendar_is_probed_though_the_best_linear_model_has_one():
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 400)
    y = np.abs(lfilter([0, 0.3, 0.2], [1, -1.2, 0.5], u)) + 0.02 * rng.standard_normal(400)
    data = {
        "u": u,
        "y": y + 0.1 * np.sin(np.arange(400) * np.pi / 12),
        "t": pd.date_range("2024", periods=400, freq="h"),
    }
    assert quick(data, u="u", time="t").about["rmse"] < 0.7 * y.std()
