"""What a worker does: some methods on some runs."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.experiment.config.method import Method, Study
from sysid_cli.experiment.execution.batch import Batch, Schedules
from sysid_cli.experiment.storage.blocks import CurveSums, RunBlock, blocks, join_tables, lost, merge
from sysid_cli.runtime.shared_arrays import Message
from sysid_cli.runtime.simd import WIDTH


@dataclass(frozen=True)
class Task:
    study: Study
    methods: dict[str, Method]  # by key; all of them run in lanes, or none does
    runs: range

    def trials(self) -> int:
        return len(self.methods) * len(self.runs)

    def width(self) -> int:
        """How many runs are done at once."""
        return WIDTH if self.study.in_lanes(next(iter(self.methods.values()))) else 1

    def after(self, runs: int) -> Self:
        return replace(self, runs=self.runs[runs:])


class Done(NamedTuple):
    pieces: list[tuple[str, RunBlock]]  # each with its key
    done: list[int]  # how many runs of each task
    seconds: float


def run_tasks(message: Message, seconds: float) -> Done:
    """Works through a message of tasks for about so long. The rest goes back, to be shared out again."""
    tasks: list[Task] = message.open()
    started, done = time.perf_counter(), [0] * len(tasks)
    pieces: list[tuple[str, RunBlock]] = []
    # Blowing up is detected and recorded, so NumPy need not warn of it.
    with np.errstate(all="ignore"):
        for index, task in enumerate(tasks):
            found, done[index] = _run_task(task, started + seconds)
            pieces += found
            # A failure goes back at once, to be shown.
            if time.perf_counter() > started + seconds or any(piece.has_failures() for _, piece in found):
                break
    return Done(pieces, done, time.perf_counter() - started)


def _run_task(task: Task, deadline: float) -> tuple[list[tuple[str, RunBlock]], int]:
    parts: dict[str, list[RunBlock]] = {key: [] for key in task.methods}
    curves = {key: CurveSums() for key in task.methods}
    schedules = Schedules()
    for runs in blocks(task.runs, task.width()):
        batch = Batch(task.study, runs, schedules)
        for key, method in task.methods.items():
            piece = _attempt(batch, method)
            parts[key].append(RunBlock(runs, piece.tables))
            curves[key].add(runs, piece.sums)
        if time.perf_counter() > deadline:
            break
    pieces = [
        (key, RunBlock(block, join_tables(part for part in parts[key] if part.runs.start in block), sums))
        for key in task.methods
        for block, sums in curves[key].stack
    ]
    return pieces, runs.stop - task.runs.start


def _attempt(batch: Batch, method: Method) -> RunBlock:
    try:
        return _storable(batch.score(method))
    except InputError as error:
        raise InputError(f"{method.identifier.kind()}: {error}") from error
    except (Exception, SystemExit) as error:
        if len(batch.runs) > 1:
            # One bad run must not take its neighbours with it.
            return merge(_attempt(Batch(batch.study, run, batch.schedules), method) for run in blocks(batch.runs, 1))
        if isinstance(error, Diverged):
            return lost(batch.runs, "diverged", str(error))
        return lost(batch.runs, "failed", f"{type(error).__name__}: {error}")


def _storable(piece: RunBlock) -> RunBlock:
    """A user's model can give any table. A bad one should fail its own trial, not the publishing of all."""
    for name, table in piece.tables.items():
        shape = table["run"].shape
        if not (name.isascii() and name.isidentifier()) or name == "curves":
            raise ValueError(f"a table cannot be called '{name}': use another name, of letters, digits and _")
        for key, column in table.items():
            if column.shape != shape or column.dtype.kind not in "fiubU":
                raise ValueError(f"column '{key}' of table '{name}' must hold one number or text for each row")
    return piece
