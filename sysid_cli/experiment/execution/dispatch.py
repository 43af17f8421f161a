"""Cuts missing work into bundles of tasks and keeps workers busy with them."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace

from sysid_cli.experiment.config.method import Method, Study
from sysid_cli.experiment.execution.trial import Done, Task, run_tasks
from sysid_cli.experiment.storage.blocks import MAX_BLOCK, block_at, blocks, lost
from sysid_cli.experiment.storage.store import SAVE_EVERY, BlockStore
from sysid_cli.runtime.shared_arrays import ArraysNeeded, Packer
from sysid_cli.runtime.workers import WorkerDied, Workers

BUNDLE_SECONDS = 0.4  # long enough to hide the cost of sending a bundle, short enough to lose little in a crash
SECONDS_PER_SLOT = 0.02  # on a large cluster bundles are longer, so that one client can keep up
IN_FLIGHT = 2  # bundles for each slot: one runs and one waits
MAX_SHARING = 64  # methods in one task
MAX_DEATHS = 3  # trials of one method that may kill their workers before its other trials are given up


def missing_tasks(work: Iterable[tuple[Study, Method]], store: BlockStore) -> list[Task]:
    keyed = [(study.key(method), study, method) for study, method in work]
    store.want((key, study.runs) for key, study, _ in keyed)
    groups: dict[object, list[tuple[str, Method]]] = {}
    places: dict[object, tuple[Study, tuple[range, ...]]] = {}
    # The same method can stand at several sweep points.
    for key, study, method in {each[0]: each for each in keyed}.values():
        if missing := store.missing(key):
            # Filters are so quick that they share their data. Other methods are spread over the workers.
            group = (id(study), missing) if study.in_lanes(method) else key
            groups.setdefault(group, []).append((key, method))
            places[group] = study, missing
    return [
        Task(places[group][0], dict(methods[first : first + MAX_SHARING]), runs)
        for group, methods in groups.items()
        for first in range(0, len(methods), MAX_SHARING)
        for runs in places[group][1]
    ]


class Dispatcher:
    """Runs tasks into the store.

    It tells `advance` how many trials have finished since it last did, and `failed` why a method's trial has.
    """

    def __init__(
        self,
        workers: Workers,
        store: BlockStore,
        advance: Callable[[int], object],
        failed: Callable[[Method, str], object],
    ) -> None:
        self.workers, self.store, self.advance, self.failed = workers, store, advance, failed
        self.packer = Packer()
        self.waiting: deque[Task] = deque()
        self.suspects: deque[Task] = deque()  # single trials, of bundles whose workers died
        self.running: dict[Future[Done], list[Task]] = {}
        self.deaths: Counter[str] = Counter()
        self.left = 0  # trials
        self.rate = 0.0  # trials a second, in the last bundle
        self.seconds = BUNDLE_SECONDS

    def run(self, tasks: list[Task]) -> None:
        self.waiting.extend(tasks)
        self.left = sum(task.trials() for task in tasks)
        try:
            while self.left:
                self._fill()
                finished, _ = wait(self.running, SAVE_EVERY / 2, FIRST_COMPLETED)
                for future in finished:
                    self._collect(future, self.running.pop(future))
                self.store.save_if_due()
        finally:
            self.store.save()

    def _fill(self) -> None:
        slots = max(self.workers.slots(), 1)
        self.seconds = max(BUNDLE_SECONDS, SECONDS_PER_SLOT * slots)
        while (self.waiting or self.suspects) and len(self.running) < IN_FLIGHT * slots:
            # Towards the end bundles shrink, so that all workers finish together.
            quota = min(self.rate * self.seconds, self.left / (IN_FLIGHT * slots))
            tasks = [self.suspects.popleft()] if self.suspects else self._take(quota)
            if bundle := [task for task in map(self._without_given_up, tasks) if task.methods]:
                self._submit(bundle)

    def _take(self, quota: float) -> list[Task]:
        """Whole blocks from the front of the queue, with about so many trials in all."""
        bundle: list[Task] = []
        taken = 0
        while self.waiting and taken <= quota / 2:
            task = self.waiting.popleft()
            largest = min(max(int(quota / len(task.methods)), task.width()), MAX_BLOCK)
            bundle.append(replace(task, runs=block_at(task.runs.start, task.runs.stop, largest)))
            taken += bundle[-1].trials()
            if (rest := task.after(len(bundle[-1].runs))).runs:
                self.waiting.appendleft(rest)
        return bundle

    def _submit(self, bundle: list[Task], with_arrays: bool = False) -> None:
        message = self.packer.pack(bundle, with_arrays)
        self.running[self.workers.submit(run_tasks, message, 3 * self.seconds)] = bundle

    def _collect(self, future: Future[Done], bundle: list[Task]) -> None:
        try:
            outcome = future.result()
        except ArraysNeeded:
            self._submit(bundle, with_arrays=True)
        except WorkerDied as error:
            self._suspect(bundle, str(error))
        else:
            for key, piece in outcome.pieces:
                self.store.add(key, piece)
                if piece.has_failures():
                    method = next(task.methods[key] for task in bundle if key in task.methods)
                    table = piece.tables["trials"]
                    self.failed(method, str(table["message"][table["status"] == "failed"][0]))
            rests = [task.after(done) for task, done in zip(bundle, outcome.done, strict=True)]
            self.waiting.extendleft(rest for rest in reversed(rests) if rest.runs)
            trials = sum(len(piece.runs) for _, piece in outcome.pieces)
            self.rate = trials / max(outcome.seconds, 1e-6)
            self._count(trials)

    def _suspect(self, bundle: list[Task], cause: str) -> None:
        """Tries each trial by itself. One that kills its workers even then has failed."""
        singles = [
            Task(task.study, {key: method}, run)
            for task in bundle
            for key, method in task.methods.items()
            for run in blocks(task.runs, 1)
        ]
        if len(singles) > 1:
            self.suspects.extend(singles)
        else:
            [(key, method)] = singles[0].methods.items()
            self.failed(method, cause)
            self.deaths[key] += 1
            self._fail(key, singles[0].runs, cause)

    def _without_given_up(self, task: Task) -> Task:
        given_up = [key for key in task.methods if self.deaths[key] >= MAX_DEATHS]
        for key in given_up:
            self._fail(key, task.runs, f"not tried, since {MAX_DEATHS} other runs killed their workers")
        return replace(task, methods={key: method for key, method in task.methods.items() if key not in given_up})

    def _fail(self, key: str, runs: range, message: str) -> None:
        self.store.add(key, lost(runs, "failed", message))
        self._count(len(runs))

    def _count(self, trials: int) -> None:
        self.left -= trials
        self.advance(trials)
