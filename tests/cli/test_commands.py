import subprocess
import sys

import pytest
from support import SMALL, sysid, write


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "sysid_cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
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
    done = sysid(*arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert expected in done.stderr
    assert "Traceback" not in done.stderr


def test_list_shows_kinds_and_their_options(tmp_path):
    everything = sysid("list", cwd=tmp_path).stdout
    assert all(name in everything for name in ("sigmoid_fir", "iterated_rls", "ar1", "rsrls_snr"))
    assert "forgetting: 0.99" in sysid("list", "rs_rls", cwd=tmp_path).stdout
