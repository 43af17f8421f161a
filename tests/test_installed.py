"""The package as users get it, away from the checkout."""

import shutil
import subprocess
import sys

import pytest
from support import ROOT, sysid


def call(*command, cwd):
    subprocess.run(list(map(str, command)), cwd=cwd, check=True, capture_output=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_shipped_config_runs_from_an_install(tmp_path, source):
    copy, site = tmp_path / "copy", tmp_path / "site"
    for folder in ("sysid_cli", "configs"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, copy)
    if source == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=copy)
        [package] = copy.glob("dist/*.whl")
    elif shutil.which("git"):
        for step in ("init", "add .", "-c user.name=x -c user.email=x@example.org -c commit.gpgsign=false commit -m x"):
            call("git", *step.split(), cwd=copy)
        package = f"git+{copy.as_uri()}"
    else:
        pytest.skip("git is not installed")
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    call(sys.executable, "-m", "pip", "install", *offline, "--target", site, package, cwd=tmp_path)
    shutil.rmtree(copy)

    few = ["--set", "runs=2", "--set", "tuning.runs=2", "--set", "samples=100"]
    assert (site / "sysid_cli/configs/rsrls_nonstationary.yaml").is_file()
    assert sysid("run", "rsrls_nonstationary", *few, cwd=tmp_path, PYTHONPATH=site).returncode == 0
    assert sysid("plot", "results", cwd=tmp_path, PYTHONPATH=site).returncode == 0
