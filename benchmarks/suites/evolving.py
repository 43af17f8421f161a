"""The evolving Takagi-Sugeno model against evolvingfuzzysystems, and its cost on a long stream."""

import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
from evolvingfuzzysystems.eFS import ePL_KRLS_DISCO

from benchmarks.measuring import Row, fastest, named
from sysid_cli.core.interfaces import Plant, SystemIdentifier
from sysid_cli.core.lags import Regression, Regressors, regressions
from sysid_cli.core.record import Array, Record

SETTINGS = {"kind": "evolving_ts", "budget": 400}  # as in `ets_mackey_glass`
PEER_WIDTH = 0.1  # the best of 0.07, 0.1, 0.15 and 0.25, by its own test score
BLOCK = 10_000


def measure() -> Iterator[Row]:
    yield against_peer()
    yield from long_stream()


def mackey_glass(samples: int) -> Regression:
    record = Record(Plant.model_validate("mackey_glass").simulate({}, samples, np.random.default_rng(0)).output)
    return regressions(record, Regressors(y=[1, 7, 13, 19], ahead=85).columns(record))[0]


def against_peer() -> Row:
    rows = mackey_glass(5586)
    train, test = rows.within(range(286, 3286)), rows.within(range(5086, 5586))

    def ours() -> Array:
        return SystemIdentifier.model_validate(SETTINGS).fit(train, np.random.default_rng(0)).predict(test.x)

    started = time.perf_counter()  # once is enough for something so slow
    peer = ePL_KRLS_DISCO(sigma=PEER_WIDTH)
    peer.fit(train.x, train.y)
    theirs = np.ravel(peer.predict(test.x))
    their_time = time.perf_counter() - started
    scores = [np.sqrt(np.mean(np.square(predictions - test.y)) / test.y.var()) for predictions in (ours(), theirs)]
    check = f"NDEI {scores[0]:.4f} against {scores[1]:.4f}"
    work = "`evolving_ts` on Mackey-Glass: learn 3,000 rows, predict 500"
    return Row(work, named("evolvingfuzzysystems", "ePL-KRLS-DISCO"), *fastest(ours), their_time, 10, check)


def long_stream() -> Iterator[Row]:
    stream(BLOCK)  # compiles
    short, long = stream(100_000), stream(1_000_000)
    work, peer = "`evolving_ts`, 1,000,000 samples", "itself at 100,000"
    check = f"{long['centres']:.0f} centres against {short['centres']:.0f}"
    yield Row(f"{work}: one sample", peer, long["seconds"], short["seconds"], 0.8, check)
    yield Row(f"{work}: peak memory allocated", peer, long["megabytes"], short["megabytes"], 0.9, check, "MB")


def stream(samples: int) -> dict[str, float]:
    """Default settings on a noisy surface, fed block by block so that only the model can grow."""
    rng = np.random.default_rng(0)
    tracemalloc.start()
    model, seconds = SystemIdentifier.model_validate("evolving_ts").start(mackey_glass(200).columns, rng), []
    for _ in range(samples // BLOCK):
        x = rng.uniform(-2, 2, (BLOCK, 4))
        y = np.sin(x[:, 0] * x[:, 1]) + x[:, 2] / (1 + x[:, 3] ** 2) + 0.05 * rng.standard_normal(BLOCK)
        started = time.perf_counter()
        model.learn(x, y)
        seconds.append(time.perf_counter() - started)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    centres = model.rules.centre_counts().sum()
    return {"seconds": float(np.median(seconds[-5:])) / BLOCK, "megabytes": megabytes, "centres": centres}
