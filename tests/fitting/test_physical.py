"""`fit` with the user's own equations."""

import numpy as np
import pandas as pd
import pytest
import yaml
from support import invoke

from sysid_cli import InputError, fit, load

COOLING = {
    "kind": "ode",
    "states": {"t": "(room - t)/tau + gain*heater"},
    "outputs": {"y": "t"},
    "parameters": {"tau": 10, "gain": 1},
}


def fitted(table, u, model):
    return fit(table, "y", u, model=model, effort="quick", jobs=1, progress=False)


def cooling():
    """It starts far from rest, one input never moves, and the other moves once, early on."""
    heater, y = 1.0 * (np.arange(200) >= 3), [80.0]
    for each in heater[:-1]:
        y.append(y[-1] + (1 - np.exp(-1 / 30)) * (20 + 30 * 0.5 * each - y[-1]))
    return pd.DataFrame({"room": 20.0, "heater": heater, "y": y + np.random.default_rng(0).normal(0, 0.1, 200)})


def test_the_command_shows_estimates_and_what_cannot_be_separated(tmp_path):
    cooling().to_csv(tmp_path / "rig.csv", index=False)
    block = COOLING | {"states": {"t": "(room - t)/tau + gain/mass*heater"}}
    block["parameters"] = {"tau": 10, "gain": 1, "mass": 1, "room": 10}
    (tmp_path / "own.yaml").write_text(yaml.safe_dump(block, sort_keys=False))
    options = ["-u", "heater", "-y", "y", "--model", "own.yaml", "--effort", "quick", "-j", "1", "--out", "out"]
    shown = invoke("fit", "rig.csv", *options, cwd=tmp_path).stdout
    for text in (shown, (tmp_path / "out/report.html").read_text("utf-8")):
        assert "The data cannot separate gain and mass: fix 1 of them." in text
        assert "d(t)/dt = (room - t)/tau" in text
        assert "Correlations of the estimates" in text
    value, error = load(tmp_path / "out").parameters.loc["tau"]
    assert abs(value - 30) < 3 * error < 0.3


def test_the_record_is_taken_as_it_is():
    found = fitted(cooling(), ["room", "heater"], COOLING).parameters
    assert (np.abs(found["value"] - [30, 0.5]) < 3 * found["standard_error"]).all()
    assert found.loc["tau", "standard_error"] < 0.1


def test_a_known_start_and_no_input():
    y = 5 * np.exp(-np.arange(150) / 40) + np.random.default_rng(0).normal(0, 0.02, 150)
    block = {"kind": "ode", "states": {"x": "-x/tau"}, "outputs": {"y": "scale*x"}}
    block |= {"parameters": {"tau": 15, "scale": 2}, "initial": {"x": {"value": 1, "fixed": True}}}
    model = fitted(pd.DataFrame({"y": y}), [], block)
    np.testing.assert_allclose(model.parameters["value"], [40, 5], rtol=0.01)
    assert model.about["rmse"] < 0.03


def test_a_missing_input_is_named():
    with pytest.raises(InputError, match="'room' in the equations is no state"):
        fitted(cooling(), ["heater"], COOLING)
