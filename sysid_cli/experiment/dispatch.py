"""Cuts missing work into tasks and keeps an executor busy with them."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass

from sysid_cli.core.lanes import WIDTH
from sysid_cli.experiment.method import Method, Study
from sysid_cli.experiment.piece import MAX_BLOCK, block_at
from sysid_cli.experiment.store import SAVE_EVERY, PieceStore
from sysid_cli.experiment.trial import Outcome, Task, run_task

TASK_SECONDS = 0.25  # long enough to hide the cost of sending a task, short enough to share work evenly


@dataclass
class Job:
    """Methods that lack the same runs of a study. Its tasks grow until each takes `TASK_SECONDS`."""

    study: Study
    methods: dict[str, Method]  # by key
    missing: tuple[range, ...]
    smallest: int
    seconds_per_run: float = float("inf")

    def trials(self) -> int:
        return len(self.methods) * sum(map(len, self.missing))

    def tasks(self) -> Iterator[Task]:
        for stretch in self.missing:
            start = stretch.start
            while start < stretch.stop:
                size = min(max(int(TASK_SECONDS / self.seconds_per_run), self.smallest), MAX_BLOCK)
                runs = block_at(start, stretch.stop, size)
                yield Task(self.study, self.methods, runs)
                start = runs.stop


def missing_jobs(work: Iterable[tuple[Study, Method]], store: PieceStore) -> list[Job]:
    jobs: dict[object, Job] = {}
    seen = set()
    for study, method in work:
        key = study.key(method)
        # The same method can stand at several sweep points, with more runs at some.
        if (key, study.runs) not in seen and (missing := store.missing(key, study.runs)):
            seen.add((key, study.runs))
            # Filters are so quick that they share their data. Other methods are spread over the workers.
            lanes = study.in_lanes(method)
            group = (id(study), missing) if lanes else (key, study.runs)
            jobs.setdefault(group, Job(study, {}, missing, WIDTH if lanes else 1)).methods[key] = method
    return list(jobs.values())


def dispatch(
    jobs: list[Job], executor: Executor, in_flight: int, store: PieceStore, advance: Callable[[int], object]
) -> None:
    """Runs the jobs into the store, and tells `advance` how many trials each finished task held."""
    waiting = ((job, task) for job in jobs for task in job.tasks())
    running: dict[Future[Outcome], tuple[Job, Task]] = {}
    try:
        while True:
            for job, task in itertools.islice(waiting, in_flight - len(running)):
                running[executor.submit(run_task, task)] = job, task
            if not running:
                return
            finished, _ = wait(running, SAVE_EVERY, FIRST_COMPLETED)
            if not finished:
                store.save()
            for future in finished:
                job, task = running.pop(future)
                outcome = future.result()
                job.seconds_per_run = outcome.seconds / len(task.runs)
                for key, piece in outcome.pieces.items():
                    store.add(key, piece)
                advance(len(task.runs) * len(task.methods))
    finally:
        store.save()
