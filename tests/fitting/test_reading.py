"""`fit` and `predict` read the same columns in the same way, and say what they read."""

import numpy as np
import pytest
from fitted import frame, sparse_model
from numpy.testing import assert_array_equal
from support import invoke, plant_p

from sysid_cli import InputError, fit
from sysid_cli.data.measured import read_record
from sysid_cli.data.options import ReadOptions
from sysid_cli.experiment.config.document import Document
from sysid_cli.search.outcome.config import FitArguments, arguments_in
from sysid_cli.search.settings import Settings

TABLE = frame(plant_p(200))


def repeated(folder, data, y, u, **options):
    """The record that a fit's config reads."""
    (folder / "fit.yaml").write_text(FitArguments(data, y, u, ReadOptions.of(**options), Settings()).text(folder))
    return read_record(**{k: v for k, v in arguments_in(folder / "fit.yaml").items() if k not in Settings.model_fields})


def test_a_config_repeats_columns_named_by_numbers(tmp_path):
    table = TABLE.assign(t=0.0)[["t", "u", "y"]].set_axis([0, 1, 2], axis=1)
    record = repeated(tmp_path, table, [2], [1])
    assert_array_equal([record.y[:, 0], record.inputs["1"]], [TABLE["y"], TABLE["u"]])


def test_a_config_repeats_the_options(tmp_path):
    (tmp_path / "a.csv").write_text("t;y\n01/02/24;1.001\n01/03/24;7\n01/04/24;1.003\n")
    options = {"time": "t", "missing": 7, "decimal": ",", "date_format": "%m/%d/%y", "resample": "2d"}
    record = repeated(tmp_path, tmp_path / "a.csv", "y", [], **options)
    assert (record.y[:, 0].tolist(), record.step) == ([1001, 1003], 172_800)


@pytest.mark.parametrize(("name", "step"), [("t", 0.02), ("time_s", 0.02), ("Zeit", 1), ("t", 1 / 112)])
def test_new_data_at_another_step_are_refused_under_any_name(name, step):
    model = sparse_model(read_record(TABLE.assign(t=np.arange(200) / 100), "y", "u", time="t"))
    with pytest.raises(InputError, match=f"time step of 0.01, but '{name}' advances"):
        model.simulate(TABLE.assign(**{name: np.arange(200) * step}))
    assert_array_equal(model.simulate(TABLE.assign(**{name: np.arange(200) / 100})), model.simulate(TABLE))
    assert_array_equal(model.simulate(TABLE.set_axis(range(400, 600)).reset_index()), model.simulate(TABLE))


def test_predict_reads_the_headerless_file_that_was_fitted(tmp_path, capsys):
    table, file = TABLE[["u", "y"]].copy(), tmp_path / "log.csv"
    table.loc[50, "y"] = -7
    table.to_csv(file, header=False, index=False)
    model = fit(file, 2, 1, missing=-7, effort="quick", jobs=1)
    said = "Read 200 rows (0:200): output 'y' (column 2); input 'u' (column 1); no time column.\n"
    said += "Left out row 51: 'y' is '-7'."
    assert said in capsys.readouterr().out
    model.save(tmp_path)
    assert said in invoke("predict", tmp_path, file, cwd=tmp_path).stdout
    assert model.evaluate(file).rmse < 0.1


def test_an_experiment_says_what_it_left_out(tmp_path):
    TABLE.assign(y=TABLE["y"].mask(TABLE.index == 9, -999)).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "a.yaml").write_text("data: {file: log.csv, y: y, u: u}\nidentifiers: [nlms]")
    assert "Left out row 11: 'y' is '-999'." in invoke("run", "a.yaml", "-j", 1, cwd=tmp_path).stdout


@pytest.mark.parametrize("twice", [["-y", "a", "--time", "b", "--time", "c"], ["-y", "a", "--seed=1", "--seed", "2"]])
def test_an_option_with_one_value_cannot_be_given_twice(tmp_path, twice):
    result = invoke("fit", "log.csv", *twice, cwd=tmp_path)
    assert (result.returncode, "more than once" in result.stderr) == (2, True)


@pytest.mark.parametrize("text", ["12e34567", "1.10", "007", "1e3"])
def test_text_that_looks_like_a_number_stays_as_written(tmp_path, text):
    (tmp_path / "a.yaml").write_text(f"date_format: {text}\nresample: 1e3")
    document = Document.read(tmp_path / "a.yaml")
    options = document.validate(ReadOptions, document.data)
    assert (options.date_format, options.resample) == (text, 1000)
