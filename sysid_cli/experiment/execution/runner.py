"""Runs a plan: tunes, scores and publishes."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sysid_cli.experiment.config.memory import affordable_jobs
from sysid_cli.experiment.config.method import Method
from sysid_cli.experiment.config.plan import Plan
from sysid_cli.experiment.execution.dispatch import Dispatcher, missing_tasks
from sysid_cli.experiment.execution.outline import outline
from sysid_cli.experiment.execution.trial import Task
from sysid_cli.experiment.execution.tuning import Search
from sysid_cli.experiment.storage.folder import claimed
from sysid_cli.experiment.storage.publish import publish
from sysid_cli.experiment.storage.store import BlockStore
from sysid_cli.experiment.storage.unfinished import mark_finished, mark_unfinished
from sysid_cli.results.format import PIECES
from sysid_cli.results.plotted import results_lock
from sysid_cli.runtime.progress import progress_bar, tell
from sysid_cli.runtime.quotas import available_cores
from sysid_cli.runtime.workers import Workers, local_workers


@dataclass(frozen=True)
class Finished:
    folder: Path
    manifest: dict[str, Any]
    computed: int  # trials that were not reused
    earlier: Path | None  # where different results that stood in the folder were kept


def run_plan(
    plan: Plan,
    out: Path,
    jobs: int | None = None,
    force: bool = False,
    progress: bool = True,
    scheduler: str | None = None,
) -> Finished:
    """Runs on `jobs` local processes or, given the address of its `scheduler`, on a Dask cluster."""
    folder = out / plan.name
    try:
        with _workers(plan, jobs, scheduler) as workers, claimed(folder, force):
            store = BlockStore(folder / PIECES)
            described, computed = _compute(plan, workers, store, folder, progress)
            with results_lock(folder):
                manifest, earlier = publish(described, store, folder, fresh=computed > 0)
                mark_finished(folder)
    except (OSError, KeyboardInterrupt) as error:
        if (folder / PIECES).is_dir():
            error.add_note(f"Finished work and earlier results are kept in {folder}: run the same command to go on.")
        raise
    return Finished(folder, manifest, computed, earlier)


def _workers(plan: Plan, jobs: int | None, scheduler: str | None) -> AbstractContextManager[Workers]:
    if scheduler is None:
        return local_workers(affordable_jobs(plan.name, plan.worker_memory(), jobs or available_cores()))
    from sysid_cli.runtime.cluster import cluster_workers

    return cluster_workers(scheduler)


def _compute(plan: Plan, workers: Workers, store: BlockStore, folder: Path, shown: bool) -> tuple[dict[str, Any], int]:
    """Fills the store. Returns the outline of the results, and how many trials were missing."""
    searches = [Search(point, label) for point in plan.points for label in point.grids]
    labels = {id(search.best.method): search.label for search in searches}
    told: set[str] = set()

    def failed(method: Method, message: str) -> None:
        if shown and (label := labels[id(method)]) not in told:
            told.add(label)
            tell(f"{plan.name}: a trial of {label} failed, and the run goes on. {message}")

    with progress_bar(plan.name, plan.tuning_trials() + plan.reported_trials(), shown) as bar:
        dispatcher = Dispatcher(workers, store, bar.update, failed)

        def complete(tasks: list[Task], planned: int) -> int:
            missing = sum(task.trials() for task in tasks)
            bar.total = (bar.total or 0) - planned + missing  # reused trials would distort the time left
            dispatcher.run(tasks)
            return missing

        computed, planned = 0, plan.tuning_trials()
        while active := [search for search in searches if search.pending]:
            labels |= {id(each.method): search.label for search in active for each in search.pending}
            wanted = [
                (search.point.tuning_of(each.method), each.method) for search in active for each in search.pending
            ]
            if (tasks := missing_tasks(wanted, store)) and not computed:
                mark_unfinished(outline(plan, []), folder)
            computed, planned = computed + complete(tasks, planned), 0
            for search in active:
                search.advance(store)

        choices = [search.choice() for search in searches]
        described = outline(plan, choices)
        if tasks := missing_tasks(((each.point.study, each.candidate.method) for each in choices), store):
            mark_unfinished(described, folder)
        return described, computed + complete(tasks, plan.reported_trials())
