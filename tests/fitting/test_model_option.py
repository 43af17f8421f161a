"""`--model`: any family, kind or leaderboard row can be fitted and saved."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fitted import LINEAR, member
from scipy.signal import lfilter
from support import invoke, plant_p

from sysid_cli import FittedModel, InputError, fit, load
from sysid_cli.search.outcome import tables

RECORD = plant_p(400)
DATA = pd.DataFrame(RECORD.signals)


def quick(model, data=DATA):
    return fit(data, "y", "u", model=model, effort="quick", jobs=1, progress=False)


def test_a_family_keeps_a_better_model_out():
    assert quick("linear").about["rmse"] > 5 * quick("sparse").about["rmse"]


def test_given_options_are_fixed(tmp_path):
    DATA.to_csv(tmp_path / "rig.csv", index=False)
    (tmp_path / "two.yaml").write_text("kind: frols\nterms: 2\n")
    done = invoke("fit", "rig.csv", "-u", "u", "-y", "y", "--model", "two.yaml", "--effort", "quick", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    [member] = load(tmp_path / "results/rig_fit").members
    assert (member.identifier.kind(), member.identifier.terms) == ("frols", 2)


def test_each_leaderboard_row_comes_back_from_its_text():
    rows = [row for row in quick(None).about["leaderboard"] if row["family"] != "median" and row["rmse"] > 0]
    assert len({row["family"] for row in rows}) > 5
    for row in rows:
        assert quick(row["spec"]).about["rmse"] == pytest.approx(row["rmse"], rel=0.05), row["spec"]


def test_a_long_record_gets_one_grown_network():
    u, e = np.random.default_rng(0).standard_normal((2, 5000))
    clean = lfilter([0, 0.4], [1, -0.6], np.abs(lfilter([0, 0.3, 0.2], [1, -1.2, 0.5], u)))
    data = pd.DataFrame({"u": u, "y": clean + 0.02 * e})
    model = quick(None, data[:4000])
    assert [member.identifier.kind() for member in model.members] == ["state_space"]
    assert np.std(model.simulate(data, rows="4000:") - clean[4000:]) < 0.02


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("proces", "process"),
        ({"kind": "linear", "order": 2}, "only a kind takes options"),
        ({"kind": "process", "order": 9}, "order"),
        ("none.yaml", "there is no file"),
    ],
)
def test_a_bad_model_is_refused_by_name(model, message):
    with pytest.raises(InputError, match=message):
        quick(model)


@pytest.mark.parametrize(
    ("text", "message"),
    [("kind: process\norder: 9\n", r"mine\.yaml, line 2: order"), ("plant: {kind: ode}", "'kind'"), ("", "'kind:'")],
)
def test_a_bad_model_file_is_refused_with_its_line(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        quick(tmp_path / "mine.yaml")


def test_contributions_that_were_not_worked_out_are_not_shown_as_zero():
    record = plant_p(400)
    long = member(LINEAR, record, y=[1], u="0:25")
    unweighed = [replace(each, contributions=0 * each.contributions) for each in long.system.models]
    long = replace(long, system=replace(long.system, models=tuple(unweighed)))
    table = tables.terms(FittedModel.of([long], record, long))
    assert {row[-1] for row in table.rows} == {""} and np.isnan(table.data["contribution"]).all()


@pytest.mark.parametrize(
    "model",
    [{"kind": "frols", "basis": "linear"}, {"kind": "frols", "basis": "rbf"}, {"kind": "mlp", "hidden": [2, 2]}],
)
def test_the_search_varies_a_model_that_is_unlike_its_own(model):
    [saved] = quick(model, DATA[:120]).members
    assert saved.identifier.kind() == model["kind"]
