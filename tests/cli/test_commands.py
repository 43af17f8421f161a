import subprocess
import sys

import pandas as pd
import pytest
from fitted import frame, sparse_model
from support import SMALL, invoke, plant_p, sysid, write


def imports_of(*arguments, cwd=None):
    command = [sys.executable, "-X", "importtime", "-m", "sysid_cli", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=cwd)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_predicting_on_a_plain_file_imports_neither_pandas_nor_scipys_solvers(tmp_path):
    record = plant_p(200)
    sparse_model(record).save(tmp_path)
    frame(record).assign(when=pd.date_range("2024-01-01", periods=200, freq="h")).to_csv(tmp_path / "log.csv")
    imports_of("predict", ".", "log.csv", cwd=tmp_path)  # compiling imports more
    imported = imports_of("predict", ".", "log.csv", "--time", "when", cwd=tmp_path)
    assert "pyarrow.csv" in imported
    assert not imported & {"pandas", "scipy.linalg", "matplotlib"}


def test_help_imports_no_numerical_library():
    imported = imports_of("--help")
    assert "click" in imported
    assert not imported & {"numpy", "numba", "scipy", "pandas", "pyarrow", "matplotlib", "pydantic"}


def test_a_dry_run_counts_trials_and_writes_nothing(tmp_path):
    done = sysid("run", write(tmp_path, SMALL), "--dry-run", "--set", "sweep={plant.taps: [2, 3]}", cwd=tmp_path)
    assert "80 trials" in done.stdout
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "rsrls_stationery"], "Did you mean 'rsrls_stationary'?"),
        (["plot", "nowhere"], "there are no results in nowhere"),
        (["list", "rs-rls"], "Did you mean 'rs_rls'?"),
    ],
)
def test_bad_input_exits_with_2_and_no_traceback(tmp_path, arguments, expected):
    done = invoke(*arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert expected in done.stderr
    assert "Traceback" not in done.stderr


def test_list_shows_kinds_and_their_options(tmp_path):
    everything = invoke("list", cwd=tmp_path).stdout
    assert all(name in everything for name in ("sigmoid_fir", "iterated_rls", "ar1", "rsrls_snr"))
    assert "forgetting: 0.99" in invoke("list", "rs_rls", cwd=tmp_path).stdout
