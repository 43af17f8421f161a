"""The package as users get it, and the examples that the manual gives them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def call(*command, cwd, **environment):
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
    return done.stdout


def install(folder, source="wheel"):
    """Installs a copy of the checkout, without the network. Returns the variables that select it."""
    copy, site = folder / "copy", folder / "site"
    for name in ("sysid_cli", "configs"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=copy)
        [package] = copy.glob("dist/*.whl")
    else:
        for step in ("init", "add .", "-c user.name=x -c user.email=x@example.org -c commit.gpgsign=false commit -m x"):
            call("git", *step.split(), cwd=copy)
        package = f"git+{copy.as_uri()}"
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    call(sys.executable, "-m", "pip", "install", *offline, "--target", site, package, cwd=folder)
    shutil.rmtree(copy)
    return {
        "PYTHONPATH": site,
        "PATH": os.pathsep.join([str(site / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
    }


def run_examples(page, folder, **environment):
    """Saves each block whose first line names a file, and runs the other `sh` and `python` blocks in order.

    A page's Python blocks build on each other, so each is run after those before it.
    """
    script, count = "", 0
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        if name := re.match(r"# ([\w.]+\.(?:yaml|py))\n", text):
            (folder / name[1]).write_text(text, "utf-8")
        elif language == "sh":
            call("bash", "-euc", text, cwd=folder, **environment)
            count += 1
        elif language == "python":
            script += text
            call(sys.executable, "-c", script, cwd=folder, **environment)
            count += 1
    return count
