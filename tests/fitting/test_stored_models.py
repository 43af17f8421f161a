"""Every family of model that format 1 holds opens, and predicts what it did in the release that stored it.

Each NAME.json in the folder was saved by that release, and NAME.csv holds that release's predictions of data.csv.
Never write them again.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sysid_cli

STORED = Path(__file__).parent / "stored" / "format_1"
NAMES = sorted(file.stem for file in STORED.glob("*.json"))
WITHOUT_CODE = ("k", "evolving_ts")
GAP = 20  # the row whose value is taken out

pytestmark = pytest.mark.filterwarnings("ignore::sysid_cli.ExtrapolationWarning")


def opened(name):
    return (
        sysid_cli.load(STORED / f"{name}.json"),
        pd.read_csv(STORED / "data.csv"),
        pd.read_csv(STORED / f"{name}.csv"),
    )


def with_gap(data, columns):
    return data.assign(**{column: data[column].mask(data.index == GAP) for column in columns})


def widened(data, columns):
    """Inputs beyond the training range, which drive a clamped model into its clamp."""
    return data.assign(**{name: 1.5 * (data[name] - data[name].mean()) + data[name].mean() for name in columns})


def test_no_stored_model_is_lost():
    assert len(NAMES) == 37


@pytest.mark.parametrize("name", NAMES)
def test_it_predicts_as_it_did(name):
    model, data, expected = opened(name)
    predictions = {
        "free_run": model.simulate(data),
        "one_step": model.predict(data),
        "five_steps": model.predict(data, 5),
        "output_gap": model.predict(with_gap(data, [model.output])),
        "input_gap": model.simulate(with_gap(data, model.inputs[:1])),
        "wide_inputs": model.simulate(widened(data, model.inputs)),
    }
    for way in expected:
        assert_allclose(predictions[way], expected[way], rtol=1e-9, atol=1e-9, err_msg=way)


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith(WITHOUT_CODE)])
def test_its_python_export_predicts_as_it_did(name):
    model, data, expected = opened(name)
    exec(model.export("python"), exported := {})
    when = pd.DatetimeIndex(data["when"])
    clock = {
        "hour of the day, with minutes as a fraction": when.hour,
        "weekday, with Monday as 0": when.day_of_week,
        "whole days since 1 January": when.day_of_year - 1,
        "days in this year": 365 + when.is_leap_year,
    }
    for way, table in {"free_run": data, "wide_inputs": widened(data, model.inputs)}.items():
        u = table.assign(**clock)[exported["INPUTS"]].to_numpy(float)
        initial = table[model.output][: np.isnan(expected[way]).sum()]
        assert_allclose(exported["simulate"](u, initial), expected[way], rtol=1e-9, atol=1e-9, err_msg=way)
