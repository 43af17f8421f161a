"""The workers of a Dask cluster. They need `sysid`, but none of the client's files."""

import asyncio
import functools
import inspect
import logging
import math
import pickle
import platform
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from sysid_cli.core.errors import InputError
from sysid_cli.runtime.fingerprints import numerical_environment
from sysid_cli.runtime.workers import WorkerDied, Workers

CONNECT_SECONDS = 3
COUNT_EVERY = 1.0  # seconds


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'sysid-cli[cluster]'") from error
    # Dask logs a traceback for each lost connection. What matters of those is raised here.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already has an event loop
            thread.submit(asyncio.run, _greet(address)).result()
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, MemoryError) as error:
        cause = "" if isinstance(error, OSError | MemoryError) else f" ({error})"
        raise InputError(
            f"no Dask scheduler answers at {address}{cause}. "
            "Start one with `dask scheduler`, and give the address that it prints, as tcp://HOST:8786."
        ) from error
    try:
        yield _Cluster(client, address)
    finally:
        with suppress(OSError):
            client.close(CONNECT_SECONDS)  # the scheduler then forgets this client's tasks


async def _greet(address: str) -> None:
    """Fails soon at a wrong address. Dask's client waits for ever on a port that is open but silent."""
    from distributed import Security
    from distributed.comm import connect

    async with asyncio.timeout(CONNECT_SECONDS):
        connection = await connect(address, **Security().get_connection_args("client"))
        connection.abort()


class _Cluster(Workers):
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self.scope = {"source": inspect.getsource(_checked_call), "expected": numerical_environment()}
        self.threads, self.counted_at = -1, -math.inf

    def slots(self) -> int:
        if time.monotonic() - self.counted_at > COUNT_EVERY:
            with self._connected():
                threads = sum(self.client.nthreads().values())
            if not threads and self.threads:
                print(f"Waiting for a worker to join: dask worker {self.address} --nthreads 1", file=sys.stderr)
            self.threads, self.counted_at = threads, time.monotonic()
        return self.threads

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        # The call travels as bytes, so that the scheduler need not import our code. The check travels as text, so
        # that it runs where sysid is missing, and on another Python, which our bytecode would crash.
        call = pickle.dumps(functools.partial(fn, *args, **kwargs))
        scope = self.scope | {"python": platform.python_version_tuple()[:2], "call": call}
        checked = functools.partial(eval, "exec(source) or _checked_call(python, expected, call)", scope)
        with self._connected():
            task = self.client.submit(checked, key=f"sysid-{uuid.uuid4().hex}")
        return asyncio.run_coroutine_threadsafe(self._result(task), self.client.loop.asyncio_loop)

    async def _result(self, task: Any) -> Any:
        from distributed import KilledWorker

        try:
            with self._connected():
                refusal, reply = await self.client.gather(task, asynchronous=True)
        except KilledWorker as error:
            raise WorkerDied(f"a worker crashed or ran out of memory, {error.allowed_failures + 1} times") from error
        finally:
            task.release()
        if refusal:
            raise InputError(f"{refusal} Install the same there and restart it, or stop it. Finished work is kept.")
        return pickle.loads(reply)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if self.client.status != "running":
                raise ConnectionError
            yield
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise ConnectionError(f"the connection to the scheduler at {self.address} was lost") from error


def _checked_call(python: tuple[str, ...], expected: dict[str, str], call: bytes) -> tuple[str, bytes]:
    """Runs a call on a worker that has the client's code. Any other says how it differs.

    Each call is checked, since workers come and go. Only this function's text is sent, so it has its own imports.
    """
    import pickle
    import platform

    from distributed import get_worker

    worker = get_worker()
    name = f"the worker '{worker.name}'" + (f" at {worker.address}" if worker.name != worker.address else "")
    if (theirs := platform.python_version_tuple()[:2]) != python:
        return f"{name} runs Python {'.'.join(theirs)}, and this command runs {'.'.join(python)}.", b""
    try:
        from sysid_cli.runtime.fingerprints import numerical_environment
        from sysid_cli.runtime.workers import prepare_worker
    except ImportError as error:
        return f"{name} lacks sysid {expected['sysid']}: {error}.", b""
    found = numerical_environment()
    if other := [f"{key} {found.get(key)}, not {ours}" for key, ours in expected.items() if found.get(key) != ours]:
        return f"{name} has other code than this command: {'; '.join(other)}.", b""
    prepare_worker()
    return "", pickle.dumps(pickle.loads(call)())
