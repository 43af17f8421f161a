"""Real processes for the tests and benchmarks of durability. Every server listens on 127.0.0.1 alone."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import pandas as pd
import psutil

from sysid_cli.results.stored import Results

PATIENCE = 300  # seconds. Only a failing test waits so long, and a busy machine may first have to compile.

# Given `hold`, it notes each trial in the file `calls`. While there is a file `hold`, it is slow, and stands still
# from that trial on.
PLUGIN = """
    import os, pathlib, time
    import numpy as np
    from sysid_cli.core.interfaces import StreamingIdentifier, StreamingModel

    class Constant(StreamingModel):
        def __init__(self, level):
            self.level = level
        def predict(self, x):
            return np.full(len(x), self.level)
        def learn(self, x, y):
            return self.predict(x)
        def state(self):
            return {}

    class Mine(StreamingIdentifier):
        fail: float = 0
        crash: float = 0
        wait: float = 0
        hold: int = 0
        def start(self, columns, rng):
            time.sleep(self.wait)
            if self.hold:
                with open("calls", "a") as calls:
                    print(os.getpid(), file=calls)
                time.sleep(0.1 * os.path.exists("hold"))
                while os.path.exists("hold") and len(pathlib.Path("calls").read_text().split()) >= self.hold:
                    time.sleep(0.02)
            luck = rng.random()
            if luck < self.crash:
                os._exit(9)
            if luck < self.fail:
                raise RuntimeError("no luck")
            return Constant(0.25 * luck)
"""


def assert_same(first, second):
    first, second = (each if isinstance(each, Results) else Results(each) for each in (first, second))
    assert list(first.manifest["tables"]) == list(second.manifest["tables"])
    for table in first.manifest["tables"].keys() - {"timing"}:
        pd.testing.assert_frame_equal(first.table(table), second.table(table), check_exact=True)
    assert [cell["means"] for cell in first.manifest["cells"]] == [cell["means"] for cell in second.manifest["cells"]]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def calls(folder):
    """The process of each trial that `PLUGIN` has begun in this folder."""
    return [int(pid) for pid in (folder / "calls").read_text().split()] if (folder / "calls").exists() else []


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def started(module, *arguments, cwd, **settings):
    """A Python module that runs in the background, and is killed if the block ends first."""
    cwd.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", module, *map(str, arguments)]
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
    with subprocess.Popen(command, cwd=cwd, text=True, **settings) as process:
        try:
            yield process
        finally:
            process.kill()


class Cluster(ExitStack):
    """A Dask scheduler, and workers that each have an empty folder of their own."""

    LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def __enter__(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", file, cwd=self.folder)
        try:
            wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        except BaseException:
            self.close()
            raise
        self.address = json.loads(file.read_text())["address"]
        return self

    def worker(self, name, **settings):
        own = ("--name", name, "--nthreads", 1, "--no-nanny", "--local-directory", self.folder / name)
        return self._start("worker", self.address, *own, cwd=self.folder / name, **settings)

    def _start(self, *arguments, **settings):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return self.enter_context(started("dask", *arguments, *self.LOCAL, **quiet, **settings))
