"""Locks between processes, also on network disks that have no `flock`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from sysid_cli.core.errors import InputError

MARKER_SECONDS = 60.0  # the longest wait for a marker file, whose owner may have died on another machine


@contextmanager
def locked(file: Path, seconds: float | None = None, refusal: str = "") -> Iterator[None]:
    """Holds the lock called `file`. If `seconds` pass before it is free, raises an `InputError` with the `refusal`.

    The system frees a lock when its owner dies. Where it has no locks, a marker file stands in, which is
    cleared by the next process on the dead owner's machine.
    """
    refusal = refusal or f"another sysid command is using {file.parent}. Wait for it."
    if has_system_locks(file):
        lock: filelock.BaseFileLock = filelock.FileLock(file, timeout=-1 if seconds is None else seconds)
    else:
        marker = file.with_name(f"{file.name}.held")
        lock = filelock.SoftFileLock(marker, timeout=MARKER_SECONDS if seconds is None else seconds)
        refusal += f" If it was killed on another machine, delete {marker}."
    with ExitStack() as stack:
        try:
            stack.enter_context(lock)
        except filelock.Timeout as error:
            raise InputError(refusal) from error
        yield


def has_system_locks(file: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    with file.open("ab") as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)  # held by another; each file system has its own way to say no
    return True
