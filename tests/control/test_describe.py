"""`sysid describe`, the data's own frequency response, and the MATLAB script."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
from click.testing import CliRunner
from fitted import LINEAR, SPARSE, median_model, member, sparse_model
from support import ROOT, coupled, plant_p

from sysid_cli import FittedModel, fit
from sysid_cli.cli.main import cli
from sysid_cli.core.record import Record
from sysid_cli.fitted.control.description import describe
from sysid_cli.fitted.control.spectrum import MeasuredResponse, measured_response
from sysid_cli.fitted.control.static_curve import static_curve

AWKWARD = "it's $\\x{0}$ <b>=1\n%}é"


def lag_plant(u, delay=12, noise=0.002, pole=0.9):
    """Its gain is 2."""
    b, a = np.pad([2 * (1 - pole)], (delay + 1, 0)), [1, -pole]
    y = scipy.signal.lfilter(b, a, u) + noise * np.random.default_rng(1).standard_normal(len(u))
    return Record(y, {"u": u}), lambda omega: scipy.signal.freqz(b, a, omega)[1]


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)))


def test_the_words_give_a_known_plant_in_seconds(tmp_path):
    record, _ = lag_plant(np.random.default_rng(0).standard_normal(500), noise=1e-7)
    time = np.datetime64("2024-01-01", "ns") + np.arange(500) * np.timedelta64(10, "s")
    record = replace(record, time=time, time_name="t", step=10.0)
    FittedModel.of([member(LINEAR, record, y=[1], u=[13])], record).save(tmp_path)
    text = run("describe", tmp_path, "--at", "u=1.5").output
    for line in (r"u = 1.5, where y = 3\.", r"Gain +2\.000 ± ", r"Time constant +94.91 ± \S+ s", r"Dead time +120 s"):
        assert re.search(line, text), text
    assert re.search(r"63% after 220 s", text) and re.search(r"Poles +0.9\n", text) and "u[k-13]" in text


@pytest.mark.parametrize(
    ("at", "message"),
    [(["u"], "a name and a number"), (["u=1,5"], "a name and a number"), (["u=inf"], "finite"),
     (["U=1"], "no input or output 'U'"), (["u=1", "u=2"], "twice")],
)  # fmt: skip
def test_a_bad_operating_point_is_named(at, message, tmp_path):
    sparse_model(plant_p(200)).save(tmp_path)
    result = run("describe", tmp_path, *(f"--at={each}" for each in at))
    assert result.exit_code == 2 and message in result.output


def test_figures_of_several_outputs_keep_names_as_text(tmp_path):
    record = coupled(300).renamed([AWKWARD, "b"], ["u" + AWKWARD, "v"])
    about = {"measured_response": measured_response(record)}
    FittedModel.of([member(SPARSE, record, y=[1], u=[1, 2])], record, about=about).save(tmp_path)
    result = run("describe", tmp_path, "--at", f"u{AWKWARD}=0.2", "--out", tmp_path / "out")
    assert result.exit_code == 0, result.output
    names = {file.stem for file in (tmp_path / "out").glob("*.png")}
    assert names == {"step", "bode", "bode_phase", "poles", "static_curve"}
    page = (tmp_path / "out/description.html").read_text("utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page


@pytest.mark.parametrize(("column", "unit"), [("Time (min)", "min"), ("t_ms", "ms"), ("t", "time units")])
def test_a_time_column_may_name_its_unit(column, unit):
    record = replace(lag_plant(np.random.default_rng(0).standard_normal(300))[0], time_name=column, step=0.5)
    assert f" 6 {unit}, in whole" in describe(FittedModel.of([member(LINEAR, record, y=[1], u=[13])], record)).summary


def test_spare_lags_do_not_hide_the_dead_time():
    record, _ = lag_plant(np.random.default_rng(0).standard_normal(1000), noise=0.02)
    assert FittedModel.of([member(LINEAR, record, y=[1], u=list(range(20)))], record).linearize().dead_time == 12


def test_a_constant_output_is_saved_and_described(tmp_path):
    record = Record(np.full(100, 3.0), plant_p(100).inputs)
    FittedModel.of([member(LINEAR, record)], record).save(tmp_path)
    assert "y = 3." in run("describe", tmp_path).output


def test_an_ensemble_says_what_is_shown(tmp_path):
    description = describe(median_model(plant_p(300)))
    assert "median of 3 members" in description.summary and "the members have" in description.summary
    assert "of the equation" in description.parameters and "static_curve" in description.save_figures(tmp_path)


def test_a_model_whose_input_does_nothing_has_no_static_curve(tmp_path):
    record = plant_p(200)
    description = describe(FittedModel.of([member(LINEAR, record, y=[1])], record))
    assert "no effect" in description.summary and set(description.save_figures(tmp_path)) == {"step", "bode", "poles"}


@pytest.mark.parametrize("file", sorted((ROOT / "tests/fitting/stored").rglob("*.json")), ids=lambda file: file.stem)
def test_stored_models_are_described(file):
    model = FittedModel.load(file)
    assert "Poles" in describe(model).summary and list(model.parameters) == ["value", "standard_error"]


def test_the_static_curve_and_its_band():
    model = sparse_model(plant_p(noise=0.02))
    linear = model.linearize()
    u, y, errors = static_curve(linear, "u")
    assert (np.abs(y[:, 0] - 0.8 * u / (0.5 - 0.3 * u)) < 4 * errors[:, 0]).all()
    assert errors[-1, 0] == pytest.approx(model.linearize({"u": u[-1]}).standard_error(lambda each: each.at["y"]), 1e-3)


@pytest.mark.parametrize("case", ["noise", "long delay", "step", "gaps and breaks"])
def test_the_measured_response_is_near_the_truth(case):
    u = np.random.default_rng(0).standard_normal(4000)
    record, truth = lag_plant(1.0 * (np.arange(400) > 0) if case == "step" else u, 200 if case == "long delay" else 12)
    if case == "gaps and breaks":
        record.y[::97] = np.nan
        record = replace(record, breaks=(1500, 3000))
    omega, magnitude, phase = MeasuredResponse.from_plain(json.loads(json.dumps(measured_response(record))))
    misses = np.abs((magnitude * np.exp(1j * phase)).ravel() / truth(omega) - 1)
    assert np.isfinite(misses).sum() >= 25 and np.nanmedian(misses) < 0.05 and np.nanmax(misses) < 0.5


def test_the_measured_response_leaves_out_what_the_data_cannot_tell():
    u, y = np.random.default_rng(0).standard_normal((2, 2000))
    assert measured_response(Record(y[:10], {"u": u[:10]})) is None
    for record in (Record(u, {"u": u, "twin": 2 * u}), Record(y, {"u": np.full(2000, 0.1)})):
        assert np.isnan(MeasuredResponse.from_plain(measured_response(record)).magnitude).all()
    assert np.isfinite(MeasuredResponse.from_plain(measured_response(Record(y, {"u": u}))).magnitude).mean() < 0.1


def test_parameters_and_their_covariance_survive_saving(tmp_path):
    record = coupled(2000)
    model = FittedModel.of([member(LINEAR | {"basis": "polynomial"}, record, y=[1], u=[1, 2])], record)
    model.save(tmp_path)
    loaded = FittedModel.load(tmp_path)
    assert loaded.parameters.equals(model.parameters)
    assert np.array_equal(loaded.members[0].system.covariance, model.members[0].system.covariance)
    value, error = loaded.parameters.loc["b: v[k-2]"]
    assert value == pytest.approx(0.6, abs=4 * error) and error == pytest.approx(0.01 * (3 / 2000) ** 0.5, rel=0.1)


@pytest.mark.parametrize("ridge", [0.0, 0.5])
def test_with_white_errors_the_covariance_is_the_textbook_one(ridge):
    record, _ = lag_plant(np.random.default_rng(0).standard_normal(4000), 0, noise=3.0, pole=0.0)
    system = member(LINEAR | {"ridge": ridge}, record, u=[1, 2]).system
    assert np.sqrt(system.covariance.diagonal()) == pytest.approx(system.models[0].standard_errors, rel=0.03)


@pytest.mark.parametrize("delay", [0, 40])
def test_the_matlab_script_holds_the_matrices_and_names(delay, tmp_path):
    record = lag_plant(np.random.default_rng(0).standard_normal(300), delay)[0].renamed(["y"], [AWKWARD])
    model = FittedModel.of([member(LINEAR, record, y=[1, 2], u=[delay + 1])], record)
    model.save(tmp_path)
    script, linear = run("export", tmp_path, "--to", "matlab").output, model.linearize()
    for name in "ABCD":
        assert np.array_equal(
            matlab_matrix(re.search(f"^{name} = (.*?);\n(?! )", script, re.S | re.M)[1]), getattr(linear, name)
        )
    pieces = re.findall(r"'((?:[^']|'')*)'|native2unicode\(uint8\((\[.*?\])\), 'UTF-8'\)", script.split("{", 1)[1])
    text = "".join(bytes(json.loads(codes)).decode() if codes else plain.replace("''", "'") for plain, codes in pieces)
    assert script.isascii() and text == AWKWARD + "OutputName" + "y"


def matlab_matrix(text):
    if text.startswith("["):
        return np.array(json.loads(f"[{text.replace(';', '],[')}]"))
    *entries, height, width = json.loads("[" + re.sub(r"full|sparse|zeros|[()]|\.\.\.", "", text) + "]")
    matrix = np.zeros((height, width))
    for row, column, value in zip(*entries, strict=True):
        matrix[row - 1, column - 1] = value
    return matrix


def test_equal_time_constants_get_no_absurd_interval():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 12), 50)
    y = scipy.signal.lsim(([2], [100, 18, 1]), u, np.arange(600.0), interp=False)[1] + 0.02 * rng.standard_normal(600)
    model = {"kind": "process", "order": 2, "complex_poles": False, "zero": False}
    text = describe(fit({"u": u, "y": y}, y="y", u="u", model=model, jobs=1, progress=False)).summary
    assert re.search(r"Time constants +9\.\d+, 9\.\d+ ", text)


def test_an_input_without_effect_gets_no_dead_time():
    u, v = np.random.default_rng(0).standard_normal((2, 500))
    record = replace(lag_plant(u, delay=2)[0], inputs={"u": u, "v": v})
    text = describe(FittedModel.of([member(LINEAR, record, y=[1], u=[1, 2, 3])], record)).summary
    assert re.search(r"\n +u +y +\S+ ± \S+ +2 +12\n +v +y +\S+ ± \S+ +within the noise\n", text), text
