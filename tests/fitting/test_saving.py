import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitted import frame, median_model
from numpy.testing import assert_allclose, assert_array_equal
from support import plant_p

from sysid_cli import InputError, load

# Written once, in format 1. Never write these again: every release must open them as they are.
STORED = Path(__file__).parent / "stored"


def test_a_saved_model_predicts_exactly_the_same(tmp_path):
    model = replace(median_model(plant_p()), about={"leaderboard": [{"model": "a", "rmse": np.nan}]})
    model.save(tmp_path / "new" / "model.json")
    again, table = load(tmp_path / "new"), frame(plant_p(100, seed=3))
    assert_array_equal(again.simulate(table), model.simulate(table))
    assert again.export("text") == model.export("text")
    assert list(again.leaderboard["model"]) == ["a"]
    assert "NaN" not in (tmp_path / "new" / "model.json").read_text()


def test_a_model_of_format_1_opens_whole():
    model, table = load(STORED / "model_v1.json"), pd.read_csv(STORED / "model_v1.csv")
    for each in model.members:
        assert_allclose(replace(model, members=(each,)).simulate(table, init=4), table[each.label], atol=1e-9)
    assert_allclose(model.simulate(table), table["median"], atol=1e-9)
    assert "*pump[k-2]" in model.export("text")
    assert (model.time, model.step, model.about) == ("when", 3600, {"seed": 1})


def test_stored_state_space_and_wiener_models_open_whole():
    model, table = load(STORED / "hidden_v1.json"), pd.read_csv(STORED / "hidden_v1.csv")
    for each in model.members:
        alone = replace(model, members=(each,))
        assert_allclose(alone.simulate(table, init=8), table[each.label], atol=1e-9)
        assert_allclose(alone.predict(table, init=8), table[f"{each.label}, one step"], atol=1e-9)


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        (lambda plain: plain.update(format=3), "newer sysid"),
        (lambda plain: plain.update(members=[]), "damaged"),
        (lambda plain: plain.pop("ranges"), "damaged"),
        (lambda plain: plain["members"][0]["columns"][0].__setitem__(1, -3), "damaged"),
        (lambda plain: plain["members"][0]["columns"].pop(), "damaged"),
        (lambda plain: plain["members"][0].update(state={}), "damaged"),
        (lambda plain: plain["members"][0]["identifier"].update(kind="./mine.py"), "built-in kinds only"),
        (lambda plain: plain["members"][0]["identifier"].update(basis="./mine.py"), "built-in kinds only"),
    ],
)
def test_a_bad_model_file_is_refused(tmp_path, edit, says):
    plain = json.loads((STORED / "model_v1.json").read_text())
    edit(plain)
    (tmp_path / "model.json").write_text(json.dumps(plain))
    with pytest.raises(InputError, match=says):
        load(tmp_path)


def test_another_file_is_not_a_model():
    with pytest.raises(InputError, match="not a model"):
        load(STORED / "model_v1.csv")
