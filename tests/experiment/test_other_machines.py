"""Machines unlike the developer's: other ways to start processes, quotas, network disks and personal settings."""

import errno
import os
import subprocess
import sys

import pytest
from processes import PATIENCE
from support import SMALL, finish, run, sysid, write

import sysid_cli
from sysid_cli.core.errors import InputError
from sysid_cli.experiment.storage.folder import claimed
from sysid_cli.runtime import quotas

SPAWNING = """
    import multiprocessing
    import numpy as np
    import sysid_cli

    spawn = multiprocessing.get_context("spawn")
    multiprocessing.get_context = lambda method=None: spawn  # as on Windows and macOS
    with open("starts", "a") as starts:
        starts.write(".")
    u = np.random.default_rng(0).normal(size=200)
"""
IN_A_POOL = """
    import multiprocessing
    import sysid_cli

    def trials(seed):
        return len(sysid_cli.run("trial.yaml", {"seed": seed}, out=str(seed), jobs=1).trials)

    if __name__ == "__main__":
        with multiprocessing.Pool(1) as pool:
            print(pool.map(trials, [1, 2]))
"""


def script(folder, text):
    write(folder, SMALL)
    command = [sys.executable, write(folder, text, "script.py")]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE, check=False)


@pytest.mark.parametrize("call", ["run('trial.yaml', jobs=1)", "fit({'u': u, 'y': u.cumsum()}, 'y', 'u', jobs=1)"])
def test_a_script_without_a_main_guard_is_told_so_once(tmp_path, call):
    done = script(tmp_path, f"{SPAWNING}    sysid_cli.{call}")
    assert 'under `if __name__ == "__main__":`' in done.stderr.partition("InputError: ")[2]
    assert done.stderr.count("Traceback") == 1
    assert (tmp_path / "starts").read_text() == ".."


def test_a_script_with_a_main_guard_runs_on_spawned_workers(tmp_path):
    guarded = "if __name__ == '__main__': print(set(sysid_cli.run('trial.yaml', jobs=1).trials['status']))"
    assert script(tmp_path, f"{SPAWNING}    {guarded}").stdout == "{'ok'}\n"


def test_it_runs_inside_a_worker_of_the_users_own_pool(tmp_path):
    done = script(tmp_path, IN_A_POOL)
    assert done.stdout == "[40, 40]\n", done.stderr


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    """Makes this a host of 64 cores and 256 GB, with the given control groups."""

    def install(memberships, files):
        monkeypatch.setattr(quotas, "MEMBERSHIPS", write(tmp_path, memberships, "memberships"))
        monkeypatch.setattr(quotas, "CONTROL_GROUPS", tmp_path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
        monkeypatch.setattr(os, "cpu_count", lambda: 64)
        monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 64e6, "SC_PAGE_SIZE": 4000}.get, raising=False)
        for name, text in files.items():
            write((tmp_path / name).parent, f"{text}\n", (tmp_path / name).name)

    return install


@pytest.mark.parametrize(
    ("memberships", "files", "workers"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/job/step", {"job/cpu.max": "300000 100000", "job/step/cpu.max": "800000 100000"}, 3),
        ("0::/job/step", {"job/memory.max": 10**9}, 4),
        ("2:cpu,cpuacct:/docker/a", {"cpu,cpuacct/cpu.cfs_quota_us": 400, "cpu,cpuacct/cpu.cfs_period_us": 100}, 4),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64),
        ("4:memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": 6 * 10**8}, 2),
    ],
)
def test_the_default_count_of_workers_keeps_to_the_quotas(control_groups, memberships, files, workers):
    control_groups(memberships, files)
    assert quotas.available_cores() == workers


def test_a_trial_that_outgrows_the_memory_quota_is_refused(tmp_path, control_groups):
    control_groups("0::/", {"memory.max": 300_000_000})
    with pytest.raises(InputError, match="this machine has 300 MB"):
        finish(tmp_path, SMALL, "samples=200000")


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_disk_without_flock_runs_and_still_keeps_two_runs_apart(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    folder = tmp_path / "results/trial"
    if not (killed := os.fork()):
        try:
            with claimed(folder):
                os._exit(9)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(killed, 0)[1]) == 9
    assert len(run(tmp_path, SMALL).trials) == 40
    with claimed(folder), pytest.raises(InputError, match="another `sysid run` is using"):
        finish(tmp_path, SMALL)
    assert not list(folder.glob("*.held"))


def test_a_matplotlibrc_breaks_no_figure(tmp_path):
    folder = run(tmp_path, SMALL).folder
    sysid_cli.plot(folder)
    usual = (folder / "figures/mse.png").read_bytes()
    write(tmp_path, "text.usetex: True\ntext.color: white\nsavefig.bbox: tight", "matplotlibrc")
    done = sysid("plot", folder, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (folder / "figures/mse.png").read_bytes() == usual
