"""Scoring candidates fold by fold, and dropping those that fall behind."""

import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array, Record
from sysid_cli.search.folds import Folds
from sysid_cli.search.trials import Candidate, Family, Fitted, Trial, Validated, finish, validate

TASK_WORK = 3e7  # quick trials travel to a worker together, up to this much work
THINNING = 4  # the first fold gets so many times the work of the last


@dataclass(eq=False)
class Entry:
    """A candidate with its results on the folds that it has run, in their order."""

    candidate: Candidate
    work: float  # of its trial, for each fold
    predictions: list[Array] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    diverged: bool = False
    fault: str | None = None  # why it cannot be saved
    size: int = 0
    columns: tuple[Column, ...] = ()  # of its latest fit

    @property
    def error(self) -> float:
        """The mean of the folds' RMSEs. A pooled RMSE would let one unusual fold decide alone."""
        return np.inf if self.diverged else float(np.mean(self.errors))


@dataclass
class Race:
    folds: Folds
    seed: int
    workers: Executor
    advance: Callable[[float], object]  # is told each share of a stage that is done
    entries: list[Entry] = field(default_factory=list)
    unrefuted: Entry | None = None  # the leader that ended the search, since nothing explained its errors
    _fits: dict[tuple[str, int], Fitted | None] = field(default_factory=dict)

    def finishers(self, *families: Family) -> list[Entry]:
        """Those of these families, or of all, that ran every fold; the best first."""
        done = [entry for entry in self.entries if len(entry.errors) == len(self.folds) and not entry.fault]
        return sorted((e for e in done if not families or e.candidate.family in families), key=lambda e: e.error)

    def fitted(self, candidate: Candidate, record: Record) -> Fitted | None:
        """On all the rows of a record. It is fitted once, however often it is asked for."""
        if (key := (repr(candidate.method), id(record))) not in self._fits:
            self._fits[key] = self.workers.submit(finish, candidate, record, self.folds.horizon, self.seed).result()
        return self._fits[key]

    def run(self, trials: Iterable[Trial], work: float, patient: bool) -> None:
        """Runs as many of the trials, from the first, as about this much work allows.

        Each fold gets less of it, for the trials that have done best so far. If `patient`, all get every fold.
        """
        shares = np.linspace(1, 1 if patient else 1 / THINNING, len(self.folds))
        shares /= shares.sum()
        new: dict[str, Trial] = {}
        for trial in trials:
            new.setdefault(repr(trial.candidates[-1].method), trial)
        for entry in self.entries:
            if (again := new.pop(repr(entry.candidate.method), None)) and again.candidates[-1].wanted:
                entry.candidate = replace(entry.candidate, wanted=True)
        chosen = self._afford((trial for trial in new.values() if trial.work <= work / 2), work * shares[0])
        live = {trial: [Entry(each, trial.work) for each in trial.candidates] for trial in chosen}
        self.entries += itertools.chain(*live.values())
        if patient:
            self._run_folds(live, range(len(self.folds)), 1.0)
        else:
            for fold, share in enumerate(shares.tolist()):
                if fold:
                    live = {trial: live[trial] for trial in self._afford(self._promising(live, fold), work * share)}
                self._run_folds(live, [fold], share)
        for entry in self.entries:
            if len(entry.errors) < len(self.folds):
                entry.predictions.clear()

    def _afford(self, trials: Iterable[Trial], work: float) -> list[Trial]:
        kept: list[Trial] = []
        for trial in trials:
            if not kept or trial.work <= work:
                work -= trial.work
                kept.append(trial)
        return kept

    def _promising(self, live: dict[Trial, list[Entry]], folds_run: int) -> list[Trial]:
        """In order of merit. One fold is a weak guide, so at first only those far behind are left out."""
        errors = {trial: min(entry.error for entry in entries) for trial, entries in live.items()}
        ranked = sorted((trial for trial in live if np.isfinite(errors[trial])), key=errors.__getitem__)
        best = min(
            [*errors.values(), *(sum(e.errors[:folds_run]) / folds_run for e in self.finishers()[:1])], default=0.0
        )
        return ranked[:2] + [trial for trial in ranked[2:] if errors[trial] <= best * (1.5 + 3 / folds_run)]

    def _run_folds(self, live: dict[Trial, list[Entry]], folds: Iterable[int], share: float) -> None:
        batches: list[list[Trial]] = []
        for trial in live:
            if not batches or sum(each.work for each in batches[-1]) > TASK_WORK:
                batches.append([])
            batches[-1].append(trial)
        tasks = list(itertools.product(batches, folds))
        futures = [self.workers.submit(_validate_all, batch, self.folds, fold, self.seed) for batch, fold in tasks]
        for (batch, fold), future in zip(tasks, futures, strict=True):
            entries = itertools.chain(*(live[trial] for trial in batch))
            for entry, (predictions, size, columns, fault) in zip(entries, future.result(), strict=True):
                if predictions is None or np.isnan(predictions).all():
                    entry.diverged, entry.fault = True, entry.fault or fault
                elif not entry.diverged:
                    entry.predictions.append(predictions)
                    entry.errors.append(self.folds.error(fold, predictions))
                    entry.size, entry.columns = entry.candidate.size or size, columns
            self.advance(share / len(tasks))
        if not tasks:
            self.advance(share)


def _validate_all(trials: list[Trial], folds: Folds, fold: int, seed: int) -> list[Validated]:
    return [each for trial in trials for each in validate(trial, folds, fold, seed)]
