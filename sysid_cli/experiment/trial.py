"""What a worker does: some methods on one block of runs."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.lanes import WIDTH
from sysid_cli.experiment import holdout, prequential
from sysid_cli.experiment.batch import Batch
from sysid_cli.experiment.method import Method, Study
from sysid_cli.experiment.piece import CurveSums, Piece, blocks, merge

PROTOCOLS = {"prequential": prequential.score, "holdout": holdout.score}


@dataclass(frozen=True)
class Task:
    study: Study
    methods: dict[str, Method]  # by key; all of them run in lanes, or none does
    runs: range


class Outcome(NamedTuple):
    pieces: dict[str, Piece]  # by key
    seconds: float


def run_task(task: Task) -> Outcome:
    started = time.perf_counter()
    width = WIDTH if task.study.in_lanes(next(iter(task.methods.values()))) else 1
    tables: dict[str, list[Piece]] = {key: [] for key in task.methods}
    curves = {key: CurveSums() for key in task.methods}
    # Blowing up is detected and recorded, so NumPy need not warn of it.
    with np.errstate(all="ignore"):
        for runs in blocks(task.runs, width):
            batch = Batch(task.study, runs)
            for key, method in task.methods.items():
                piece = _attempt(batch, method)
                tables[key].append(Piece(runs, piece.tables))
                curves[key].add(runs, piece.sums)
    pieces = {key: Piece(task.runs, merge(tables[key]).tables, curves[key].total()) for key in task.methods}
    return Outcome(pieces, time.perf_counter() - started)


def _attempt(batch: Batch, method: Method) -> Piece:
    try:
        return PROTOCOLS[batch.study.scenario.evaluate.protocol](batch, method)
    except InputError:
        raise
    except Exception as error:
        if len(batch.runs) > 1:
            # One bad run must not take its neighbours with it.
            return merge(_attempt(Batch(batch.study, run), method) for run in blocks(batch.runs, 1))
        diverged = isinstance(error, Diverged)
        message = str(error) if diverged else f"{type(error).__name__}: {error}"
        trial = {"status": np.array(["diverged" if diverged else "failed"]), "message": np.array([message[:500]])}
        return Piece(batch.runs, batch.label({"trials": trial}))
