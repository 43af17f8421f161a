"""Worker processes on this machine.

`ProcessPoolExecutor` gives up all its work when one process dies, and hangs if that happens half-way through a
reply. Here each process has a pipe of its own, and one that dies is replaced.
"""

import ctypes
import functools
import multiprocessing
import multiprocessing.connection
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from sysid_cli.core.errors import InputError
from sysid_cli.runtime import progress

WORKER_NAME = "sysid-worker"
COMPILING = b""  # a worker sends this ahead of its reply, so that the user is told once and not by each
TRIES = 3  # of a call whose process dies
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # as in malloc.h


class WorkerDied(ChildProcessError):
    """Every worker that took this call died."""


class Workers(Executor):
    """An executor that outlives the loss of a worker."""

    @abstractmethod
    def slots(self) -> int:
        """How many calls can run at once, just now."""


@functools.cache
def prepare_worker() -> None:
    # BLAS sums depend on the number of threads. The variables reach libraries that are loaded later.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1")
    threadpool_limits(1)
    # Dask tells glibc to hand freed memory back at once, and every trial would then fault its arrays in again.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_TRIM_THRESHOLD, 64 << 20)
        mallopt(M_MMAP_THRESHOLD, 32 << 20)


def local_workers(jobs: int) -> Workers:
    """Processes, even for one job: a kernel cannot be interrupted, but its process can be killed. Use it in `with`."""
    if multiprocessing.current_process().name == WORKER_NAME and multiprocessing.parent_process() is None:
        os._exit(1)  # a new worker is importing a script that has no main guard, which its parent will report
    return _Pool(jobs)


@dataclass
class _Worker:
    process: Any
    pipe: Any
    ready: bool = False

    def ask(self, request: bytes) -> Any:
        if not self.ready:
            self._await_start()
        self.pipe.send_bytes(request)
        while (reply := self.pipe.recv_bytes()) == COMPILING:
            progress.announce_compiling()
        return reply

    def _await_start(self) -> None:
        """A worker that fails before it has any work would do so every time, so it is not replaced."""
        multiprocessing.connection.wait([self.pipe, self.process.sentinel])
        with suppress(EOFError, OSError):
            self.ready = self.pipe.poll() and self.pipe.recv()
        if not self.ready:
            self.process.join()
            if (self.process.exitcode or 0) > 0:
                raise InputError(
                    "a worker process could not start. On this system each worker imports your script, so save it "
                    'as a file and put its calls to sysid under `if __name__ == "__main__":`.'
                )
            raise EOFError  # it was killed


class _Pool(Workers):
    """A thread waits on each busy process."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self.threads = ThreadPoolExecutor(jobs)
        self.started: list[_Worker] = []
        self.idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        self.starting = threading.Lock()
        self.killed = False

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if error is None:
                self.shutdown()
        finally:
            self.kill()

    def slots(self) -> int:
        return self.jobs

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        while len(self.started) < self.jobs:  # all at once, so that they fork before there are threads
            self.idle.put(self._start())
        return self.threads.submit(self._call, functools.partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.threads.shutdown(wait, cancel_futures=cancel_futures)

    def kill(self) -> None:
        with self.starting:
            self.killed = True
            for worker in self.started:
                worker.process.kill()
        self.shutdown(cancel_futures=True)
        for worker in self.started:
            worker.process.join()
            worker.pipe.close()

    def _start(self) -> _Worker:
        # A fork starts at once, with everything imported. Only on Linux is it safe.
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        with self.starting:
            if self.killed:
                raise WorkerDied("the workers were stopped")
            ours, theirs = context.Pipe()
            # A daemon, such as a worker of `multiprocessing.Pool`, may have no children lest they outlive it.
            # Ours end with their parent.
            parent = multiprocessing.current_process()
            daemon, parent.daemon = parent.daemon, False
            try:
                worker = _Worker(context.Process(target=_serve, args=(theirs,), name=WORKER_NAME), ours)
                worker.process.start()
                self.started.append(worker)
            finally:
                parent.daemon = daemon
                theirs.close()
        return worker

    def _call(self, call: Callable[[], Any]) -> Any:
        request, worker = pickle.dumps(call), self.idle.get()
        try:
            for _ in range(TRIES):
                try:
                    reply = worker.ask(request)
                    break
                except EOFError, OSError:
                    worker.pipe.close()
                    worker = self._start()
            else:
                raise WorkerDied(f"a worker process crashed or ran out of memory, {TRIES} times in a row")
        finally:
            self.idle.put(worker)
        value, error = pickle.loads(reply)
        if error is not None:
            raise error
        return value


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt means
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    prepare_worker()
    progress.announce_compiling = functools.partial(pipe.send_bytes, COMPILING)
    try:
        pipe.send(True)
        while True:
            pipe.send_bytes(_answer(pipe.recv_bytes()))
    except EOFError, OSError:
        return  # the parent has gone


def _answer(request: bytes) -> Any:
    try:
        return pickle.dumps((pickle.loads(request)(), None))
    except Exception as error:
        error.add_note(f"In a worker: {traceback.format_exc()}")
        return pickle.dumps((None, error))
    finally:
        sys.stdout.flush()  # the process will be killed, not asked to end


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
