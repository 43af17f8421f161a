import ctypes
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fitted import LINEAR, frame, median_model, member, sparse_model
from numpy.testing import assert_allclose
from support import plant_p, sysid

from sysid_cli import FittedModel, InputError
from sysid_cli.core.record import Record
from sysid_cli.data.measured import read_record

HOSTILE = ['a"b\\', "x'); raise SystemExit('", "*/ #error ??/", 'é """\n{{ 7*7 }} $\\input{f}%']


def in_python(model, u, initial):
    namespace = {}
    exec(model.export("python"), namespace)
    return namespace["simulate"](u, initial), [namespace["OUTPUT"], *namespace["INPUTS"]]


def in_c(model, u, initial, folder):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    (folder / "model.c").write_text(model.export("c", "rig"))
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "model.c", "-o", "model.so", "-lm"], cwd=folder, check=True)
    library, state, y = ctypes.CDLL(str(folder / "model.so")), (ctypes.c_double * 10_000)(), []
    library.rig_step.restype = ctypes.c_double
    library.rig_reset(state)
    for k, row in enumerate(u):
        y.append(library.rig_step(state, (ctypes.c_double * len(row))(*row)))
        if k < len(initial):
            library.rig_measure(state, ctypes.c_double(initial[k]))
            y[k] = np.nan
    names = [ctypes.c_char_p.in_dll(library, "rig_output").value]
    names += (ctypes.c_char_p * u.shape[1]).in_dll(library, "rig_inputs")
    return np.array(y), [name.decode() for name in names]


def check_exports(model, table, folder, clock=()):
    model.save(folder / "model.json")
    model = FittedModel.load(folder / "model.json")
    expected = model.evaluate(table).values
    u = (
        np.array([*(table[name] for name in model.inputs), *clock], float).reshape(-1, len(table)).T
        if model.inputs or clock
        else np.zeros((len(table), 0))
    )
    initial = table[model.output].to_numpy()[: model.lag]
    assert np.isfinite(expected[model.lag])
    for y, names in (in_python(model, u, initial), in_c(model, u, initial, folder)):
        assert_allclose(y, expected, rtol=1e-9, atol=1e-11)
        assert names[: 1 + len(model.inputs)] == [model.output, *model.inputs]
    return expected


@pytest.mark.parametrize("count", [1, 2, 3])
def test_python_and_c_agree_with_the_saved_model(tmp_path, count):
    model = median_model(plant_p())
    check_exports(replace(model, members=model.members[:count]), frame(plant_p(300, seed=1)), tmp_path)


def test_they_agree_on_hidden_states_in_a_free_run_and_one_step_ahead(tmp_path):
    record, table = plant_p(), frame(plant_p(300, seed=1))
    members = [member({"kind": "state_space", "states": n, "feedback": n == 1, "margin": 0.0}, record) for n in (1, 3)]
    model = FittedModel.of([*members, member(LINEAR, record, y=[1], u=[0, 2, 6])], record)
    check_exports(model, table, tmp_path)
    exec(model.export("python"), namespace := {})
    exported, stepped = namespace["Model"](), []
    for u, y in zip(table["u"], table["y"], strict=True):
        stepped.append(exported.step(u))
        exported.measure(y)
    assert_allclose(stepped, model.evaluate(table, 1).values, atol=1e-11)


@pytest.mark.parametrize("count", [2, 3])
def test_they_agree_when_a_member_diverges(tmp_path, count):
    model = median_model(plant_p())
    table = pd.DataFrame({"u": np.full(60, 10.0), "y": 0.0})
    y = check_exports(replace(model, members=model.members[:count]), table, tmp_path)
    assert np.isnan(y[-1]) == (count == 2)


@pytest.mark.parametrize("basis", [{"kind": "rbf", "centres": 20}, "neuro_fuzzy", "wavelet"])
def test_other_pools_export_too(tmp_path, basis):
    record = plant_p(300)
    only = member({"kind": "frols", "basis": basis, "terms": 6}, record, y=[1], u=[2])
    check_exports(FittedModel.of([only], record), frame(record), tmp_path)


@pytest.mark.parametrize("calendar", [{}, {"hour": 2, "weekday": "indicators", "yearday": 1}])
def test_a_series_exports_with_its_calendar(tmp_path, calendar):
    when = pd.date_range("2023-11-01", periods=900, freq="210min")
    table = pd.DataFrame({"when": when, "load": plant_p(900).y[:, 0] + np.sin(when.hour) + (when.day_of_week == 2)})
    record = read_record(table, "load", time="when")
    model = FittedModel.of([member(LINEAR, record, y=[1, 7], calendar=calendar)], record)
    clock = [when.hour + when.minute / 60, when.day_of_week, when.day_of_year - 1, 365 + when.is_leap_year]
    check_exports(model, table, tmp_path, clock if calendar else ())


def test_hostile_column_names_stay_text(tmp_path):
    plain, rng = plant_p(300), np.random.default_rng(0)
    inputs = dict(zip(HOSTILE[1:], [rng.random(300), rng.random(300), plain.inputs["u"]], strict=True))
    record = Record(plain.y[:, 0], inputs, (HOSTILE[0],))
    model = sparse_model(record)
    frame(record).to_csv(tmp_path / "rig.csv", index=False)
    check_exports(model, frame(record), tmp_path)
    latex = model.export("latex")
    assert r"\input" not in latex
    assert not re.search(r"(?<!\\)[$%]", latex)


def test_the_printed_equation_gives_the_same_predictions():
    record = plant_p()
    model, y = sparse_model(record), record.y[:, 0].copy()
    text = model.export("text")
    for k in range(2, len(y)):
        exec(text, {"y": y, "u": record.inputs["u"], "k": k})
    assert_allclose(y[2:], model.simulate(frame(record))[2:], atol=1e-12)


def test_a_model_without_code_is_refused(monkeypatch):
    model = sparse_model(plant_p())
    monkeypatch.setattr(type(model.members[0].system), "code", lambda *_: None)
    with pytest.raises(InputError, match="frols model cannot be exported"):
        model.export("c")


def test_the_command_prints_the_code_and_spares_the_model(tmp_path):
    model = median_model(plant_p())
    model.save(tmp_path)
    assert sysid("export", "model.json", "--to", "c", "--equation", cwd=tmp_path).stdout == model.readable().export("c")
    assert sysid("export", ".", "--to", "c", "--out", "model.json", cwd=tmp_path).returncode == 2
