"""The processor time that learning takes."""

import threading
import time
from typing import Any, Self

from numba.core import event


class _Compiling(threading.local, event.Listener):
    """Counts the time that each thread spends compiling kernels or loading them."""

    seconds, depth, started = 0.0, 0, 0.0

    def on_start(self, _: Any) -> None:
        self.started = self.started if self.depth else time.thread_time()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        self.seconds += 0.0 if self.depth else time.thread_time() - self.started


event.register("numba:compiler_lock", _COMPILING := _Compiling())


class Stopwatch:
    """Adds up the time within its `with` blocks, less any compiling."""

    seconds = 0.0

    def __enter__(self) -> Self:
        self.seconds -= time.thread_time() - _COMPILING.seconds
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds += time.thread_time() - _COMPILING.seconds
