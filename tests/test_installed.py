import shutil
import sys

import pytest
from manual import call, install


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_shipped_config_runs_away_from_the_checkout(tmp_path, source):
    if source == "git" and not shutil.which("git"):
        pytest.skip("git is not installed")
    installed = install(tmp_path, source)
    where = call(sys.executable, "-c", "import sysid_cli; print(sysid_cli.__file__)", cwd=tmp_path, **installed)
    assert where.startswith(str(tmp_path))
    few = ["--set", "runs=2", "--set", "tuning.runs=2", "--set", "samples=100"]
    call("sysid", "run", "rsrls_nonstationary", *few, cwd=tmp_path, **installed)
    call("sysid", "plot", "results", cwd=tmp_path, **installed)
    assert (tmp_path / "results/rsrls_nonstationary/report.html").is_file()
