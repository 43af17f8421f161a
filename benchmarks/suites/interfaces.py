"""What the command and the Python API add to the numerical work, for every identifier.

No other tool does these jobs, so each is set beside its own trials (making data, fitting and scoring), done in
this process with no planning, workers or files.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

import sysid_cli
from benchmarks.measuring import Row, fastest, python, sysid
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.experiment.config.plan import load_plan
from sysid_cli.experiment.execution.batch import Batch
from sysid_cli.experiment.execution.trial import PROTOCOLS
from sysid_cli.experiment.storage.blocks import blocks
from sysid_cli.runtime.simd import WIDTH

EQUATION = "0.6*y[k-1] - 0.2*y[k-3]*u[k-1] + tanh(u[k-2] + 0.5*v[k]) + 0.2*v[k-2]^2"
ODE = {"states": {"x": "gain*u - rate*x"}, "outputs": {"y": "x"}, "parameters": {"gain": 1, "rate": 1}, "starts": 1}
REQUIRED = {"seasonal_naive": {"period": 7}, "ode": ODE}
SHARE = 0.8


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from (through_python(kind, folder) for kind in SystemIdentifier.kinds())
        yield long_command(folder, "filters on 20 taps", ["rs_rls", "nlms"], {"kind": "sigmoid_fir", "taps": 20}, 3000)
        yield long_command(folder, "the other three families", ["two_stage", "mlp", "evolving_ts"], None, 1500)
        yield from start_up(folder)


def write_config(folder: Path, kinds: list[str], samples: int, runs: int, plant: dict | None = None) -> Path:
    identifiers = {kind: {"kind": kind, **REQUIRED.get(kind, {})} for kind in kinds}
    config = {"runs": runs, "samples": samples, "noise": {"snr_db": 25}, "identifiers": identifiers}
    config["plant"] = plant or {"kind": "equation", "equation": EQUATION}
    if not all(SystemIdentifier.model_validate(each).streams() for each in identifiers.values()):
        config["evaluate"] = "holdout"
    (folder / "wide.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    return folder / "wide.yaml"


def trials_alone(config: Path) -> float:
    [point] = load_plan(config).points
    study, methods = point.study, [candidates[0].method for candidates in point.candidates.values()]
    started = time.perf_counter()
    for runs in blocks(range(study.runs), WIDTH if all(map(study.in_lanes, methods)) else 1):
        batch = Batch(study, runs)
        for method in methods:
            PROTOCOLS[study.scenario.evaluate.protocol](batch, method)
    return time.perf_counter() - started


def lasting(seconds: float, folder: Path, kinds: list[str], samples: int, plant: dict | None = None) -> Path:
    """A config with as many runs as take about so long."""
    trials_alone(write_config(folder, kinds, 300, 2, plant))  # loads the kernels
    runs = 2
    while (taken := trials_alone(write_config(folder, kinds, samples, runs, plant))) < seconds / 8:
        runs *= 4
    return write_config(folder, kinds, samples, max(2, round(runs * seconds / taken)), plant)


def through_python(kind: str, folder: Path, samples: int = 30_000) -> Row:
    def run(config: Path) -> float:
        started = time.perf_counter()
        trials = sysid_cli.run(config, out=folder / "out", jobs=1, force=True, progress=False).trials
        assert (trials["status"] != "failed").all()
        return time.perf_counter() - started

    small = write_config(folder, [kind], 300, 1)
    trials_alone(small)
    small_time = min(run(small) for _ in range(2))
    large = lasting(1.5, folder, [kind], samples)
    work = f"`run()` of `{kind}`: {load_plan(large).reported_trials()} runs of {samples:,} samples"
    check = f"one run of 300 samples takes {small_time * 1000:.0f} ms"
    return Row(work, "its trials alone", run(large), trials_alone(large), SHARE, check)


def long_command(folder: Path, what: str, kinds: list[str], plant: dict | None, samples: int) -> Row:
    config = lasting(10, folder, kinds, samples, plant)
    seconds = sysid("run", config, "--out", folder / "out", "--force", "-j", 1).seconds
    return Row(f"`sysid run`, warm: {what}", "its trials alone", seconds, trials_alone(config), SHARE, "")


def start_up(folder: Path) -> Iterator[Row]:
    """The least that a command could take is the import of the libraries that it needs."""
    run = ("run", write_config(folder, ["rs_rls"], 300, 8), "--out", folder / "small", "--force")
    cold = sysid(*run, environment={"SYSID_CACHE": str(folder / "empty")}).seconds
    jobs = {
        ("--help",): "click",
        ("list",): "numba, pydantic.main",
        run: "numba, pydantic.main, pyarrow.parquet",
        ("verify", folder / "small"): "pandas, pydantic.main, pyarrow.parquet",
        ("plot", folder / "small"): "pandas, pydantic.main, pyarrow.parquet, matplotlib.figure",
    }
    for command, libraries in jobs.items():
        pair = (lambda each=command: sysid(*each), lambda each=libraries: python("-c", f"import {each}"))
        check = f"{cold:.1f} s at first use, with compiling" if command is run else ""
        yield Row(f"`sysid {command[0]}`, tiny job", "importing its libraries", *fastest(*pair, repeats=2), 0, check)
