"""Choosing each identifier's settings from its tuning runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.evaluation.outcome import concatenate
from sysid_cli.experiment.config.plan import Point
from sysid_cli.experiment.config.tune import Setting
from sysid_cli.experiment.storage.store import BlockStore

EDGE_GAIN = 0.002  # the end of a range must win by this share, or an option that hardly matters would land there


class CandidateScore(NamedTuple):
    settings: dict[str, Any]
    mean: float | None
    lost: int
    failure: str | None


@dataclass(frozen=True)
class TuningResult:
    """What is reported for one label at one sweep point."""

    point: Point
    label: str
    candidate: Setting
    scores: list[CandidateScore]  # of every candidate, if there was a choice
    edges: list[str]  # the options for which a value beyond those offered might do better

    @cached_property
    def key(self) -> str:
        return self.point.study.key(self.candidate.method)


class Search:
    """Tunes one label at one sweep point: on a first grid, and then along the ranges by pattern search."""

    def __init__(self, point: Point, label: str) -> None:
        self.point, self.label, self.grid = point, label, point.grids[label]
        self.pending = self.grid.first if len(self.grid.first) > 1 else []  # their tuning runs are wanted next
        self.best, self.refinement = self.grid.first[0], 1
        self.scores: dict[str, CandidateScore] = {}
        self._best_rank = (np.inf, np.inf)

    def advance(self, store: BlockStore) -> None:
        """Scores the pending settings, whose runs are in the store now, and proposes the next."""
        for setting in self.pending:
            score = self.scores[repr(setting.tuned)] = _score(self.point, setting, store)
            if (rank := self._rank(setting, score)) < self._best_rank:
                self.best, self._best_rank = setting, rank
        self.pending = []
        while not self.pending and self.refinement <= self.grid.refinements:
            # Where two options trade off, the way down is along a valley that neither can follow alone.
            self.pending = self._untried(1) or self._untried(2)
            self.refinement += not self.pending

    def choice(self) -> TuningResult:
        edges = [key for key in self.best.tuned if self.grid.is_on_edge(self.best, key)]
        return TuningResult(self.point, self.label, self.best, list(self.scores.values()), edges)

    def _untried(self, together: int) -> list[Setting]:
        near = {repr(each.tuned): each for each in self.grid.around(self.best, self.refinement, together)}
        return [each for name, each in near.items() if name not in self.scores]

    def _rank(self, setting: Setting, score: CandidateScore) -> tuple[float, float]:
        """The best lost the fewest runs and, among those, has the lowest mean."""
        ends = sum(self.grid.is_on_edge(setting, key) for key, axis in self.grid.axes.items() if axis.is_range)
        mean = score.mean or 0.0
        return score.lost, mean + EDGE_GAIN * ends * abs(mean)


def _score(point: Point, candidate: Setting, store: BlockStore) -> CandidateScore:
    study = point.tuning_of(candidate.method)
    pieces = store.pieces(study.key(candidate.method), study.runs)
    trials = concatenate([piece.tables["trials"] for piece in pieces])
    metric, ok = point.tuning_metric, trials["status"] == "ok"
    if metric not in trials and ok.any():
        offered = [name for name, column in trials.items() if column.dtype.kind == "f"]
        raise InputError(f"tuning.metric: the tuning runs do not give {metric}. {suggest(metric, offered)}")
    values = trials.get(metric, np.full(len(ok), np.nan))
    # A run that diverged in a way that this metric does not see is lost all the same.
    kept = values[ok & np.isfinite(values)]
    failures = trials["message"][trials["status"] == "failed"].tolist() if "message" in trials else []
    mean = float(kept.mean()) if len(kept) else None
    lost = (len(values) - len(kept)) * (point.tuning.runs // study.runs)
    return CandidateScore(candidate.tuned, mean, lost, failures[0] if failures else None)
