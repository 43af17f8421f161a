"""The cores and memory that this process may use. A container or a batch job gets less than its machine has."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PROCESS = 200_000_000  # bytes: Python, its libraries and compiled code
MEMBERSHIPS, CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available_cores() -> int:
    """How many workers to start by default: one for each core that may be used, if the memory holds them."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quotas = [*_limits("cpu.max"), *_limits("cpu.cfs_quota_us", "cpu.cfs_period_us")]
    processes = available_memory() / PROCESS - 1  # this one counts too
    return max(1, int(min(cores, processes, *(math.ceil(quota / period) for quota, period in quotas))))


def available_memory() -> float:
    """In bytes. Infinite where the system does not tell."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    quotas = [*_limits("memory.max"), *_limits("memory.limit_in_bytes")]
    return min([installed, *(size for [size] in quotas)])


def _limits(*files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each of our Linux control groups and each group above it that sets them."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, name = line.split(":", 2)  # version 2 names no controllers
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # no limit is written as `max` or -1
                folder = CONTROL_GROUPS / controllers / level
                numbers = [int(word) for file in files for word in (folder / file).read_text().split()]
                if min(numbers) > 0:
                    yield numbers
