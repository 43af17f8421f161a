"""Runs a plan: tunes, scores and publishes."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from sysid_cli.core.workers import available_cores, local_workers
from sysid_cli.experiment.dispatch import dispatch, missing_jobs
from sysid_cli.experiment.folder import clear
from sysid_cli.experiment.method import Method, Study
from sysid_cli.experiment.plan import Plan
from sysid_cli.experiment.publish import publish
from sysid_cli.experiment.store import PieceStore
from sysid_cli.experiment.tuning import choose
from sysid_cli.results.format import PIECES


@dataclass(frozen=True)
class Finished:
    folder: Path
    manifest: dict[str, Any]
    computed: int  # trials that were not reused
    earlier: Path | None  # where different results that stood in the folder were kept


class _Bar(tqdm):
    monitor_interval = 0  # its thread would be running when the workers fork


def run_plan(plan: Plan, out: Path, jobs: int | None = None, force: bool = False, progress: bool = True) -> Finished:
    folder, jobs = out / plan.name, jobs or available_cores()
    folder.mkdir(parents=True, exist_ok=True)
    if force:
        clear(folder)
    store = PieceStore(folder / PIECES)
    total = plan.tuning_trials() + plan.reported_trials()
    bar = _Bar(total=total, desc=plan.name, unit=" trials", leave=False, smoothing=0.05, disable=not progress)
    with local_workers(jobs) as executor, bar:

        def complete(work: Iterable[tuple[Study, Method]], planned: int) -> int:
            todo = missing_jobs(work, store)
            missing = sum(job.trials() for job in todo)
            bar.total = (bar.total or 0) - planned + missing  # reused trials would distort the time left
            dispatch(todo, executor, 2 * jobs, store, bar.update)
            return missing

        tuned = [(point, each) for point in plan.points for each in point.candidates.values() if len(each) > 1]
        computed = complete(((point.tuning, c.method) for point, each in tuned for c in each), plan.tuning_trials())
        choices = [choose(point, label, store) for point in plan.points for label in point.candidates]
        computed += complete(((each.point.study, each.candidate.method) for each in choices), plan.reported_trials())
    manifest, earlier = publish(plan, choices, store, folder)
    return Finished(folder, manifest, computed, earlier)
