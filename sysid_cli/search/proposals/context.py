"""What each stage of the search knows when it proposes trials, and how much work it expects of one."""

from dataclasses import dataclass
from typing import Any

from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Column, Regressors
from sysid_cli.core.record import Record
from sysid_cli.experiment.config.method import Method
from sysid_cli.search.racing import Entry, Race
from sysid_cli.search.settings import Budget
from sysid_cli.search.survey.structure import lags_of
from sysid_cli.search.survey.survey import Survey
from sysid_cli.search.trials import Candidate, Family, Trial, used_by

CALL, TRAINING = 5e5, 1.2e7  # the work of a fit and of a training, however few their rows


@dataclass(frozen=True)
class Context:
    race: Race
    survey: Survey
    budget: Budget

    @property
    def lags(self) -> list[Regressors]:
        return self.survey.structure.lags

    @property
    def record(self) -> Record:
        return self.race.folds.record

    @property
    def outputs(self) -> int:
        return len(self.record.outputs)

    @property
    def rows(self) -> int:
        """That a fold's model learns from."""
        return sum(map(len, self.race.folds.scored[self.race.folds.held_out :]))

    @property
    def trained_rows(self) -> float:
        """Training thins a long record for all but its last few epochs."""
        return min(self.rows, 3000 + self.rows / 12)

    @property
    def horizon(self) -> int | str:
        return self.race.folds.horizon or "free"

    def width(self, lags: Regressors) -> int:
        return len(lags.columns(self.record))

    def standings(self, *families: Family) -> list[Entry]:
        """Finishers, and then those that were dropped, by how far they came."""
        entries = [e for e in self.race.entries if e.candidate.family in families and not e.diverged]
        return sorted(entries, key=lambda entry: (-len(entry.errors), entry.error))

    def best_lags(self, *families: Family) -> list[Regressors]:
        return unique([entry.candidate.method.regressors for entry in self.standings(*families)] + self.lags)

    def used_lags(self, count: int) -> list[Regressors]:
        """The lags that the best polynomials really use. With several inputs, they are far fewer than those offered."""
        # They are chosen with all folds in view, which flatters them. So they are tried only where they are needed.
        if len(self.record.inputs) < 2:
            return []
        best = [entry.candidate for entry in self.race.finishers(Family.SPARSE, Family.SPARSE_LINEAR)[:count]]
        futures = [self.race.workers.submit(used_by, candidate, self.record) for candidate in best]
        last = Column(self.record.outputs[0], 1, "output")
        return [
            lags_of([last, *used.result()], each.method.regressors) for each, used in zip(best, futures, strict=True)
        ]


def single(family: Family, label: str, lags: Regressors, size: int, work: float, /, **settings: Any) -> Trial:
    method = Method(SystemIdentifier.model_validate(settings), lags)
    return Trial((Candidate(family, label, method, size),), work + CALL)


def unique(choices: list[Regressors]) -> list[Regressors]:
    return list({repr(lags): lags for lags in choices}.values())
