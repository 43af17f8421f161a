"""Every family of model that a format holds opens, and predicts what it did in the release that stored it.

Each NAME.json in a format's folder was saved by that release, and NAME.csv holds its predictions of data.csv.
Never write them again.
"""

import ast
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sysid_cli
from sysid_cli.fitted.saving import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"
COUNTS = {1: 37, 2: 15}  # of the models in each format
FILES = sorted(STORED.glob("format_*/*.json"))
GAP = 20  # the row whose value is taken out

pytestmark = pytest.mark.filterwarnings("ignore::sysid_cli.ExtrapolationWarning")


def each(files):
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parent.name}/{file.stem}")


def opened(file):
    return sysid_cli.load(file), pd.read_csv(file.with_name("data.csv")), pd.read_csv(file.with_suffix(".csv"))


def with_gap(data, columns):
    return data.assign(**{column: data[column].mask(data.index == GAP) for column in columns})


def widened(data, columns):
    """Inputs beyond the training range, which drive a clamped model into its clamp."""
    return data.assign(**{name: 1.5 * (data[name] - data[name].mean()) + data[name].mean() for name in columns})


def predictions(model, data):
    ways = {
        "free_run": model.simulate(data),
        "one_step": model.predict(data),
        "five_steps": model.predict(data, 5),
        "output_gap": model.predict(with_gap(data, model.outputs[:1])),
        "input_gap": model.simulate(with_gap(data, model.inputs[:1])),
        "wide_inputs": model.simulate(widened(data, model.inputs)),
    }
    if model.calibration:
        ways["upper"] = model.evaluate(data, interval=0.95).upper
    if model.equation:
        ways["equation"] = model.readable().simulate(data)
    return ways


def by_column(ways, model):
    """With several outputs, each way has a column WAY_OUTPUT for each."""
    if len(model.outputs) == 1:
        return {way: np.ravel(values) for way, values in ways.items()}
    return {f"{way}_{name}": ways[way][:, place] for way in ways for place, name in enumerate(model.outputs)}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_no_stored_model_is_lost(version):
    files = (STORED / f"format_{version}").glob("*.json")
    assert [json.loads(file.read_bytes())["format"] for file in files] == [version] * COUNTS[version]


@each(FILES)
def test_it_predicts_as_it_did(file):
    model, data, expected = opened(file)
    found = by_column(predictions(model, data), model)
    for way in expected:
        assert_allclose(found[way], expected[way], rtol=1e-9, atol=1e-9, err_msg=way)


@each(FILES)
def test_its_python_export_predicts_as_it_did(file):
    ast.parse(sysid_cli.load(file).export("python"), feature_version=(3, 8))  # as a controller may have
    model, data, expected = opened(file)
    exec(model.export("python"), exported := {})
    clock = clock_of(pd.DatetimeIndex(data["when"])) if "when" in data else {}
    initial = data[list(model.outputs)][: expected.iloc[:, 0].isna().sum()].squeeze(axis="columns").to_numpy()
    for way, table in {"free_run": data, "wide_inputs": widened(data, model.inputs)}.items():
        u = table.assign(**clock)[exported["INPUTS"]].to_numpy(float)
        for column, values in by_column({way: exported["simulate"](u, initial)}, model).items():
            assert_allclose(values, expected[column], rtol=1e-9, atol=1e-9, err_msg=column)


def clock_of(when):
    return {
        "hour of the day, with minutes as a fraction": when.hour,
        "weekday, with Monday as 0": when.day_of_week,
        "whole days since 1 January": when.day_of_year - 1,
        "days in this year": 365 + when.is_leap_year,
    }
