"""Runs that are killed, interrupted or lose a worker, as real processes."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from processes import PATIENCE, PLUGIN, assert_same, calls, is_gone, started, wait_for
from support import SMALL, finish, invoke, run, sysid, write

from sysid_cli.results.stored import Results

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

HELD = SMALL + "      Mine: {kind: ./mine.py, hold: 15}"
ENDLESS = """
    import os, pathlib
    import numpy as np
    from sysid_cli.core.compilation import kernel
    from sysid_cli.identifiers.adaptive import nlms

    @kernel
    def spin(x, steps):
        for _ in range(steps):
            x = 3.9 * x * (1 - x)
        return x

    class Endless(nlms.Nlms):
        def fit(self, train, rng):
            if os.path.exists("hold"):
                spin(0.3, 1)
                pathlib.Path("spinning").touch()
                spin(0.3, 10**15)
            return super().fit(train, rng)
"""


def held_run(folder, *arguments):
    """A run of `HELD`, which stands still at the 15th of its last 20 trials."""
    write(folder, PLUGIN, "mine.py")
    (folder / "hold").touch()
    return started("sysid_cli", "run", write(folder, HELD), "-j", 1, *arguments, cwd=folder)


def wait_until_saved(folder):
    wait_for(lambda: len(calls(folder)) >= 15)
    wait_for(lambda: len({file.name[:24] for file in folder.glob("results/trial/pieces/*.piece")}) >= 3)


@pytest.fixture
def clean(tmp_path, monkeypatch):
    write(tmp_path / "clean", PLUGIN, "mine.py")
    monkeypatch.chdir(tmp_path / "clean")
    return run(tmp_path / "clean", HELD)


def test_a_second_run_is_refused_and_a_dead_one_blocks_nothing_and_loses_little(tmp_path, clean):
    with held_run(tmp_path) as first:
        wait_until_saved(tmp_path)
        second = sysid("run", "trial.yaml", "--force", cwd=tmp_path)
        assert second.returncode == 2
        assert "another `sysid run` is using results/trial" in second.stderr
        workers = psutil.Process(first.pid).children()
        first.kill()
        resumed = finish(tmp_path, HELD)
    assert all(map(is_gone, workers))
    assert 0 < resumed.computed < 20
    assert_same(resumed.folder, clean)


def test_an_unfinished_run_is_plotted_from_its_folder_alone_and_marked(tmp_path, clean):
    folder = tmp_path / "results/trial"
    with held_run(tmp_path, "--set", "claims=[{says: RS wins, metric: ndei, lower: RS, than: Mine}]"):
        wait_until_saved(tmp_path)
        for name in ("trial.yaml", "mine.py"):
            (tmp_path / name).unlink()
        plotted = invoke("plot", "results", "--format", "svg", cwd=tmp_path)
    assert plotted.returncode == 0, plotted.stderr
    partial = Results(folder / "unfinished")
    assert 40 < len(partial.trials) < 55
    assert partial.trials.equals(clean.trials.head(len(partial.trials)))
    warning = f"Unfinished: {len(partial.trials)} of 60 trials"
    assert warning in plotted.stdout
    for name in ("report.html", "tables/summary.md", "figures/mse.svg"):
        assert warning in (partial.folder / name).read_text("utf-8")
    verified = invoke("verify", "results", cwd=tmp_path)
    assert (verified.returncode, "unfinished" in verified.stdout) == (1, True)

    write(tmp_path, PLUGIN, "mine.py")
    assert_same(finish(tmp_path, HELD).folder, clean)
    assert not partial.folder.exists()


@pytest.mark.parametrize(("stop", "send"), [("SIGINT", "killpg"), ("SIGTERM", "kill"), ("SIGTERM", "killpg")])
def test_an_interrupt_inside_a_long_kernel_stops_everything_at_once(tmp_path, stop, send):
    write(tmp_path, ENDLESS, "endless.py")
    text = SMALL + "      Endless: ./endless.py\n    evaluate: holdout"
    (tmp_path / "hold").touch()
    with started("sysid_cli", "run", write(tmp_path, text), "-j", 2, cwd=tmp_path, start_new_session=True) as process:
        wait_for((tmp_path / "spinning").exists)
        workers = psutil.Process(process.pid).children()
        # The time to stop is counted in CPU seconds, which other work on the machine does not add to. A worker
        # spins for as long as it lives, so any wait counts too.
        before = sum(os.times()[2:4]) + sum(
            sum(each.cpu_times()[:4]) for each in [psutil.Process(process.pid), *workers]
        )
        getattr(os, send)(process.pid, getattr(signal, stop))
        _, errors = process.communicate(timeout=60)
    assert -0.1 < sum(os.times()[2:4]) - before < 0.5
    assert process.returncode == 130
    assert "run the same command to go on" in errors
    assert "Traceback" not in errors
    assert len(workers) == 2
    assert all(map(is_gone, workers))
    assert not list(tmp_path.rglob("*.parquet"))
    resumed = finish(tmp_path, text)
    assert resumed.computed < 60
    assert (Results(resumed.folder).trials["status"] == "ok").sum() == 60


def test_a_failure_is_shown_once_and_while_the_run_goes_on(tmp_path):
    write(tmp_path, PLUGIN, "mine.py")
    (tmp_path / "hold").touch()
    mine = "{Broken: {kind: ./mine.py, fail: 1}, Slow: {kind: ./mine.py, hold: 1}}"
    arguments = ("run", write(tmp_path, SMALL), "-j", 1, "--set", f"identifiers={mine}")
    log = tmp_path / "log"
    with log.open("w") as errors, started("sysid_cli", *arguments, cwd=tmp_path, stderr=errors) as process:
        wait_for(lambda: "a trial of Broken failed, and the run goes on. RuntimeError: no luck" in log.read_text())
        assert process.poll() is None
        (tmp_path / "hold").unlink()
        assert process.wait(PATIENCE) == 1
    assert log.read_text().count("no luck") == 1


def test_a_worker_that_is_killed_is_replaced(tmp_path, clean):
    with held_run(tmp_path) as process:
        wait_for(lambda: len(calls(tmp_path)) >= 15)
        os.kill(calls(tmp_path)[-1], signal.SIGKILL)
        (tmp_path / "hold").unlink()
        assert process.wait(PATIENCE) == 0
    assert len(set(calls(tmp_path))) == 2
    assert_same(tmp_path / "results/trial", clean)


def test_trials_that_kill_their_workers_fail_alone(tmp_path):
    write(tmp_path, PLUGIN, "mine.py")
    mine = "{kind: ./mine.py, %s}"
    entries = {"Raises": "fail: 0.06", "Crashes": "crash: 0.06", "Always": "crash: 1"}
    results = run(tmp_path, SMALL, *(f"identifiers.{label}={mine % entry}" for label, entry in entries.items()), jobs=2)
    failed = {
        label: rows["run"].tolist() for label, rows in results.trials.query("status == 'failed'").groupby("identifier")
    }
    assert 0 < len(failed["Raises"]) < 3
    assert failed == {"Raises": failed["Raises"], "Crashes": failed["Raises"], "Always": list(range(20))}
    assert any("not tried" in message for message in results.manifest["cells"][-1]["failures"])


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_a_kill_at_any_moment_and_a_rerun_give_the_tables_of_a_clean_run(tmp_path, kills):
    write(tmp_path, PLUGIN, "mine.py")
    text = (
        SMALL.replace("rs_rls}", "rs_rls, tune: {forgetting: [0.9, 1]}}") + "      Mine: {kind: ./mine.py, wait: 0.02}"
    )
    finish(tmp_path, SMALL)  # compiles
    config = write(tmp_path, text + "\n    sweep: {runs: [37, 75], noise.snr_db: [10, 20]}")
    began = time.monotonic()
    assert sysid("run", config, "-j", 2, "--out", "clean", cwd=tmp_path).returncode == 0
    seconds, rng = time.monotonic() - began, random.Random(kills)
    for number in range(kills):
        arguments = ("run", config, "-j", 2, "--out", number)
        with started("sysid_cli", *arguments, cwd=tmp_path) as process, suppress(subprocess.TimeoutExpired):
            process.wait(seconds * (number + rng.random()) / kills)
        assert invoke(*arguments, cwd=tmp_path).returncode == 0
        assert_same(tmp_path / f"{number}/trial", tmp_path / "clean/trial")
        assert not list((tmp_path / str(number)).rglob("*.draft"))
