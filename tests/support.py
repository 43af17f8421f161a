"""What many tests need."""

import contextlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from sysid_cli.cli.main import cli
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors, regressions
from sysid_cli.core.narx import Narx
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import Simulation, simulate
from sysid_cli.experiment.config.plan import load_plan
from sysid_cli.experiment.execution.runner import run_plan
from sysid_cli.results.stored import Results

ROOT = Path(__file__).parent.parent
P_LAGS = Regressors(y=[1, 2], u=[1, 2])

SMALL = """
    runs: 20
    samples: 200
    plant: {kind: sigmoid_fir, taps: 4}
    noise: {snr_db: 30}
    identifiers:
      RS: {kind: rs_rls}
      NLMS: {kind: nlms, output: tanh}
"""


def write(folder, text, name="trial.yaml"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return folder / name


def finish(folder, text, *overrides, jobs=1):
    """Runs a config in this process, and returns what the runner does."""
    return run_plan(load_plan(write(folder, text), overrides), folder / "results", jobs, progress=False)


def run(folder, text, *overrides, jobs=1):
    return Results(finish(folder, text, *overrides, jobs=jobs).folder)


def sysid(*arguments, cwd, **environment):
    """Runs the command as a user would, in a process of its own."""
    command = [sys.executable, "-m", "sysid_cli", *map(str, arguments)]
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, check=False)


def invoke(*arguments, cwd):
    """Like `sysid`, but in this process, which spares a second of imports. A traceback is raised."""
    with contextlib.chdir(cwd):
        done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False, prog_name="sysid")
    return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)


def plant_p(samples=1000, noise=0.01, seed=0, u=None):
    """y[k] = 0.5y[k−1] + 0.8u[k−2] + 0.3u[k−1]y[k−1] + noise, with u uniform in ±1."""
    rng = np.random.default_rng(seed)
    u = rng.uniform(-1, 1, samples) if u is None else u
    y = noise * rng.standard_normal(len(u))
    for k in range(2, len(u)):
        y[k] += 0.5 * y[k - 1] + 0.8 * u[k - 2] + 0.3 * u[k - 1] * y[k - 1]
    return Record(y, {"u": u})


def coupled(samples=1000, noise=0.01, seed=0):
    """Two outputs that feed each other, one of them through a product."""
    rng = np.random.default_rng(seed)
    (u, v), y = rng.uniform(-1, 1, (2, samples)), noise * rng.standard_normal((samples, 2))
    for k in range(2, samples):
        a, b = y[k - 1]
        y[k] += 0.5 * a - 0.3 * b + 0.8 * u[k - 1], 0.4 * b + 0.3 * a * u[k - 1] + 0.6 * v[k - 2]
    return Record(y, {"u": u, "v": v}, ("a", "b"))


def rows_of(record, lags=P_LAGS):
    return regressions(record, lags.columns(record))[0]


def fit(settings, rows, seed=0):
    return SystemIdentifier.model_validate(settings).fit(rows, np.random.default_rng(seed))


def identify(settings, record, lags=P_LAGS, seed=0):
    return SystemIdentifier.model_validate(settings).identify(record, lags.columns(record), np.random.default_rng(seed))


def run_row_model(model, record, columns, rows, horizon=None):
    """The predictions of the record's only output, and the row at which they blew up."""
    y, diverged_at = simulate(Narx(columns, record.outputs, (model,)), record, rows, horizon)
    return Simulation(y[:, 0], diverged_at)


def mse(prediction, target):
    return float(np.mean(np.square(prediction - target)))


def decibels(value):
    return 10 * np.log10(value)
