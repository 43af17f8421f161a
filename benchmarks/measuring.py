"""What every suite uses to time work and to report it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    """`theirs / ours` should be at least `goal`. A limit on growth is a goal below 1."""

    work: str
    peer: str
    ours: float
    theirs: float
    goal: float
    check: str  # how the results compare, as measured
    unit: str = "s"


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process
    output: str
    processor_seconds: float  # of all its processes


def named(package: str, what: str = "") -> str:
    return f"{package} {version(package)} {what}".strip()


def fastest(*jobs: Callable[[], object], seconds: float = 1.0, repeats: int = 3) -> list[float]:
    """The best time of each job, after a warm-up. They take turns, so that a busy spell slows all alike."""
    best = [_timed(job) for job in jobs]
    started, rounds = time.perf_counter(), 0
    while rounds < repeats or time.perf_counter() - started < seconds:
        best, rounds = [min(old, _timed(job)) for old, job in zip(best, jobs, strict=True)], rounds + 1
    return best


def python(*arguments: object, environment: dict[str, str] | None = None) -> Usage:
    """Runs a new interpreter to its end."""
    with tempfile.NamedTemporaryFile("r") as usage:
        command = [sys.executable, str(Path(__file__).with_name("launcher.py")), usage.name, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (environment or {}))
        if done.returncode:
            raise RuntimeError(f"python {' '.join(command[3:])} failed:\n{done.stderr[-2000:]}")
        seconds, megabytes, processor = json.load(usage)
    return Usage(seconds, megabytes, done.stdout, processor)


def sysid(*arguments: object, environment: dict[str, str] | None = None) -> Usage:
    return python("-m", "sysid_cli", *arguments, environment=environment)


def _timed(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started
