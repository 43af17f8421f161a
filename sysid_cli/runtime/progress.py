"""Progress on stderr: a bar in a terminal, and now and then a line in a log."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

LOG_EVERY = 60  # seconds
TICK = 1.0  # seconds, after which a bar is drawn again though nothing has finished

_announced, _drawing = threading.Lock(), threading.Lock()
if sys.platform != "win32":  # a worker that forked during a tick would find stderr locked for ever
    os.register_at_fork(before=_drawing.acquire, after_in_parent=_drawing.release, after_in_child=_drawing.release)


class _Bar(tqdm):
    monitor_interval = 0  # its thread could be drawing when the workers fork


_Bar.set_lock(threading.RLock())  # its own lock is shared between processes, which starts another to track it


class _Log(_Bar):
    printed_at = 0.0

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        if msg is None:
            print(self, file=sys.stderr, flush=True)
            self.printed_at = time.monotonic()

    def set_description_str(self, desc: str | None = None, refresh: bool | None = True) -> None:
        """Steps that follow each other quickly get no line each."""
        super().set_description_str(desc, refresh=time.monotonic() - self.printed_at > TICK)


def tell(line: str) -> None:
    """Prints a line that stays, above the bar if there is one."""
    if sys.stderr.isatty():
        _Bar.write(line, file=sys.stderr)
    else:
        print(line, file=sys.stderr, flush=True)


def _announce_once() -> None:
    if _announced.acquire(blocking=False):
        tell("Compiling for this machine. Later runs will start sooner.")


announce_compiling: Callable[[], None] = _announce_once  # a worker replaces it, to tell its parent


@contextmanager
def progress_bar(name: str, total: int, shown: bool, counts_trials: bool = True) -> Iterator[tqdm]:
    """Unless it counts trials, it shows only the share that is done: uneven steps have no rate and no time left."""
    settings: dict[str, Any] = {"desc": name, "total": total, "unit": " trials", "leave": False, "disable": not shown}
    figures = " {n_fmt}/{total_fmt} [{elapsed}<{remaining}, {rate_fmt}]" if counts_trials else " [{elapsed}]"
    settings["bar_format"] = "{desc}: {percentage:3.0f}%" + "|{bar}|" * sys.stderr.isatty() + figures
    if sys.stderr.isatty():
        bar = _Bar(smoothing=0.05, miniters=1, **settings)
    else:
        bar = _Log(mininterval=LOG_EVERY, miniters=1, **settings)
    with bar, _ticking(bar):
        yield bar


@contextmanager
def working(name: str, shown: bool = True) -> Iterator[tqdm]:
    """In a terminal, shows the name of a step and how long it has taken."""
    hidden = not (shown and sys.stderr.isatty())
    with _Bar(desc=name, bar_format="{desc} [{elapsed}]", leave=False, disable=hidden) as bar, _ticking(bar):
        yield bar


@contextmanager
def _ticking(bar: tqdm) -> Iterator[None]:
    if bar.disable or not sys.stderr.isatty():
        yield
        return

    def tick() -> None:
        while not over.wait(TICK):
            with _drawing:
                bar.refresh()

    over, thread = threading.Event(), threading.Thread(target=tick, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
