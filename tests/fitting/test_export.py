import ctypes
import re
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import physics
import pytest
from fitted import LINEAR, SPARSE, frame, median_model, member, sparse_model
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from support import coupled, invoke, plant_p

from sysid_cli import FittedModel, InputError
from sysid_cli.core.record import Record
from sysid_cli.data.measured import read_record

HOSTILE = ['a"b\\', "x'); raise SystemExit('", "*/ #error ??/", 'é """\n{{ 7*7 }} $\\input{f}%']


def in_python(model, u, initial):
    namespace = {}
    exec(model.export("python"), namespace)
    return namespace["simulate"](u, initial), [namespace["OUTPUT"], *namespace["INPUTS"]]


def compile_with(compiler, *arguments, cwd):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    flags = ["-std=c99" if compiler == "cc" else "-std=c++11", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run([compiler, *flags, "-Wdouble-promotion", *arguments, "-lm"], cwd=cwd, check=True)


def in_c(model, u, initial, folder, single=False):
    real = ctypes.c_float if single else ctypes.c_double
    (folder / "model.c").write_text(model.export("c", "rig", single))
    compile_with("cc", "-shared", "-fPIC", "model.c", "-o", "model.so", cwd=folder)
    library, state, y = ctypes.CDLL(str(folder / "model.so")), (ctypes.c_double * 10_000)(), []
    library.rig_step.restype = real
    library.rig_reset(state)
    for k, row in enumerate(u):
        y.append(library.rig_step(state, (real * len(row))(*row)))
        if k < len(initial):
            library.rig_measure(state, real(initial[k]))
            y[k] = np.nan
    names = [ctypes.c_char_p.in_dll(library, "rig_output").value]
    names += (ctypes.c_char_p * u.shape[1]).in_dll(library, "rig_inputs")
    return np.array(y), [name.decode() for name in names]


def check_exports(model, table, folder, clock=(), atol=1e-11):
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
        assert_allclose(y, expected, rtol=1e-9, atol=atol)
        assert names[: 1 + len(model.inputs)] == [model.output, *model.inputs]
    return expected


def check_pure_step(model, table, times=None):
    """The exported module stands in for the model."""
    exec(model.export("python"), namespace := {})
    exported, start = SimpleNamespace(**namespace), model.lag + 20
    assert exported.state_names == model.state_names
    assert_allclose(exported.initial_state(table[: model.lag]), model.initial_state(table[: model.lag]), atol=1e-9)
    state = model.initial_state(table[:start])
    assert_allclose(exported.initial_state(table[:start]), state, atol=1e-9)
    for k in range(start, start + 4):
        u, measured = (table.loc[k, list(names)].to_numpy(float) for names in (model.inputs, model.outputs))
        given = {"measured": measured if k % 2 else None, "time": None if times is None else times[k]}
        pairs = [each.jacobians(state, u, given["time"]) for each in (exported, model)]
        for ours, theirs in zip(*pairs, strict=True):
            assert_allclose(ours, theirs, atol=1e-5)
        (y, following), (expected, state) = (each.advance(state, u, **given) for each in (exported, model))
        assert_allclose(np.r_[y, following], np.r_[expected, state], atol=1e-9)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_python_and_c_agree_with_the_saved_model(tmp_path, count):
    model = median_model(plant_p())
    check_exports(replace(model, members=model.members[:count]), frame(plant_p(300, seed=1)), tmp_path)
    check_pure_step(replace(model, members=model.members[:count]), frame(plant_p(50, seed=1)))


def test_they_agree_on_hidden_states_in_a_free_run_and_one_step_ahead(tmp_path):
    record, table = plant_p(), frame(plant_p(300, seed=1))
    members = [member({"kind": "state_space", "states": n, "feedback": n == 1, "margin": 0.0}, record) for n in (1, 3)]
    model = FittedModel.of([*members, member(LINEAR, record, y=[1], u=[0, 2, 6])], record)
    check_exports(model, table, tmp_path)
    check_pure_step(model, table)
    table.loc[[50, 51, 90], "y"] = np.nan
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
    check_pure_step(FittedModel.of([only], record), frame(record))


@pytest.mark.parametrize(
    "settings",
    [{"kind": "krls"}, {"kind": "klms"}, {"kind": "evolving_ts"}, {"kind": "evolving_ts", "local": "linear"}],
    ids=str,
)
def test_kernel_and_fuzzy_models_export_as_tables(tmp_path, settings):
    record, table = plant_p(600), frame(plant_p(100, seed=1))
    table.loc[70, "u"] = 50.0  # so far outside its range that it is ignored
    model = FittedModel.of([member(settings, record)], record)
    check_exports(model, table, tmp_path, atol=1e-8)
    check_pure_step(model, table)
    assert model.export("c").count("exp(") <= 1


def test_a_physical_model_exports(tmp_path):
    case = physics.tanks(200)
    model, table = case.saved(), frame(case.record(np.random.default_rng(1)).tail(50).head(80))
    expected = check_exports(model, table, tmp_path)
    check_pure_step(model, table)
    u, initial = table[list(model.inputs)].to_numpy(), table[model.output].to_numpy()[: model.lag]
    (folder := tmp_path / "single").mkdir()  # a library is loaded only once from each path
    assert_allclose(in_c(model, u, initial, folder, single=True)[0], expected, atol=1e-3)


def test_long_lags_become_a_loop(tmp_path):
    record = plant_p(1200)
    model = FittedModel.of([member(LINEAR, record, y=[1], u=list(range(300)))], record)
    filtered = FittedModel.of([member({"kind": "nlms"}, record, u=list(range(300)))], record)
    for name, each in {"arx": model, "fir": filtered}.items():
        (tmp_path / name).mkdir()
        check_exports(each, frame(record)[:400], tmp_path / name)
        check_pure_step(each, frame(record))
    assert len(filtered.export("c")) < 15_000
    assert "Operations in a step: 300 multiplications, 300 additions." in filtered.export("c")


def test_the_pure_step_of_several_outputs():
    record = coupled(300)
    members = [member(settings, record) for settings in (SPARSE, LINEAR, {"kind": "state_space", "states": 2})]
    check_pure_step(FittedModel.of(members, record), frame(record))


def test_the_exported_jacobians_are_those_of_the_plant():
    exec(sparse_model(plant_p(noise=0)).export("python"), exported := {})
    assert exported["state_names"] == ["u[k-1]", "u[k-2]", "y[k-1]", "y[k-2]"]
    a, b, c, d = exported["jacobians"]([0.2, 0.1, -0.4, 0.9], [0.7])
    slopes = [0.3 * -0.4, 0.8, 0.5 + 0.3 * 0.2, 0]
    assert_allclose(a, [[0, 0, 0, 0], [1, 0, 0, 0], slopes, [0, 0, 1, 0]], atol=1e-12)
    assert_allclose(np.r_[b[:, 0], c[0], d[0]], [1, 0, 0, 0, *slopes, 0], atol=1e-12)


def test_single_precision_stays_near_the_saved_model(tmp_path):
    record, table = plant_p(), frame(plant_p(2000, seed=1))
    more = [member(settings, record) for settings in ({"kind": "klms"}, {"kind": "state_space", "states": 2})]
    model = FittedModel.of([*median_model(record).members, *more], record)
    y, _ = in_c(model, table[["u"]].to_numpy(), table["y"].to_numpy()[: model.lag], tmp_path, single=True)
    assert_allclose(y, model.simulate(table), atol=1e-5)
    assert "double" not in (tmp_path / "model.c").read_text()


@pytest.mark.parametrize("cause", ["offset", "fast sampling"])
def test_single_precision_is_refused_if_it_drifts(cause):
    u = np.repeat(np.random.default_rng(0).uniform(-1, 1, 20), 200)
    poles = [0.5] if cause == "offset" else [0.99] * 3
    y = lfilter([0, np.prod(1 - np.array(poles))], np.poly(poles), u) + 1e6 * (cause == "offset")
    record = Record(y, {"u": u})
    model = FittedModel.of([member(LINEAR, record, y=list(range(1, len(poles) + 1)), u=[1])], record)
    with pytest.raises(InputError, match="in single precision this model drifts"):
        model.export("c", single=True)


def test_chaos_is_not_taken_for_drift():
    y = [0.3]
    for _ in range(300):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    record = Record(np.array(y))
    assert "float" in FittedModel.of([member(SPARSE, record, y=[1])], record).export("c", single=True)


@pytest.mark.parametrize("options", [[], ["--float"]])
def test_the_header_links_from_several_units_and_from_cpp(tmp_path, options):
    model = median_model(plant_p())
    model.save(tmp_path)
    said = invoke("export", ".", "--to", "c", "--name", "rig", "--out", "rig.c", *options, cwd=tmp_path).stdout
    (tmp_path / "start.c").write_text('#include "rig.h"\nvoid start(rig_state *state) { rig_reset(state); }\n')
    (tmp_path / "main.cpp").write_text(
        """#include <cstdio>
        #include "rig.h"
        #include "rig.h"
        extern "C" void start(rig_state *state);
        int main() {
            rig_state state;
            rig_sample u = { 0.5 };
            start(&state);
            for (int k = 0; k < RIG_LAG; k++)
                rig_step(&state, u), rig_measure(&state, 0);
            std::printf("%s %zu %.9f", rig_inputs[0], sizeof state, double(rig_step(&state, u)));
        }"""
    )
    compile_with("cc", "-c", "rig.c", "start.c", cwd=tmp_path)
    compile_with("c++", "main.cpp", "rig.o", "start.o", "-o", "main", cwd=tmp_path)
    name, size, y = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stdout.split()
    assert name == "u"
    assert f"The state takes {size} bytes." in said
    assert float(y) == pytest.approx(model.simulate({"u": np.full(9, 0.5)}, initial=[0] * model.lag)[model.lag], 1e-5)

    (tmp_path / "rig.h").unlink()
    (tmp_path / "other.c").write_text(model.export("c", "other"))
    (tmp_path / "alone.cpp").write_text('#include "rig.c"\n#include "other.c"\nint main() { return RIG_LAG; }\n')
    compile_with("c++", "alone.cpp", "-o", "alone", cwd=tmp_path)


def test_a_header_of_the_users_own_is_spared(tmp_path):
    sparse_model(plant_p()).save(tmp_path)
    (tmp_path / "rig.h").write_text("/* mine */")
    assert "left as it is" in invoke("export", ".", "--to", "c", "--out", "rig.c", cwd=tmp_path).stdout
    assert (tmp_path / "rig.h").read_text() == "/* mine */"


@pytest.mark.parametrize("calendar", [{}, {"hour": 2, "weekday": "indicators", "yearday": 1}])
def test_a_series_exports_with_its_calendar(tmp_path, calendar):
    when = pd.date_range("2023-11-01", periods=900, freq="210min")
    table = pd.DataFrame({"when": when, "load": plant_p(900).y[:, 0] + np.sin(when.hour) + (when.day_of_week == 2)})
    record = read_record(table, "load", time="when")
    model = FittedModel.of([member(LINEAR, record, y=[1, 7], calendar=calendar)], record)
    clock = [when.hour + when.minute / 60, when.day_of_week, when.day_of_year - 1, 365 + when.is_leap_year]
    check_exports(model, table, tmp_path, clock if calendar else ())
    check_pure_step(model, table, when)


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
    printed = invoke("export", "model.json", "--to", "c", "--equation", cwd=tmp_path).stdout
    assert printed == model.readable().export("c")
    assert invoke("export", ".", "--to", "c", "--out", "model.json", cwd=tmp_path).returncode == 2
