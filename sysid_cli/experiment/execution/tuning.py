"""Choosing each identifier's settings from its tuning runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.evaluation.outcome import concatenate
from sysid_cli.experiment.config.plan import Point, Setting
from sysid_cli.experiment.storage.store import BlockStore


@dataclass(frozen=True)
class Choice:
    """What is reported for one label at one sweep point."""

    point: Point
    label: str
    candidate: Setting
    scores: list[dict[str, Any]]  # of every candidate, if there was a choice

    @cached_property
    def key(self) -> str:
        return self.point.study.key(self.candidate.method)


def choose(point: Point, label: str, store: BlockStore) -> Choice:
    """The candidate that lost the fewest runs and, among those, has the lowest mean."""
    candidates = point.candidates[label]
    if len(candidates) == 1:
        return Choice(point, label, candidates[0], [])
    scores = [_score(point, candidate, store) for candidate in candidates]
    best = min(range(len(scores)), key=lambda index: (scores[index]["lost"], scores[index]["mean"] or 0.0))
    return Choice(point, label, candidates[best], scores)


def _score(point: Point, candidate: Setting, store: BlockStore) -> dict[str, Any]:
    pieces = store.pieces(point.tuning.key(candidate.method), point.tuning.runs)
    trials = concatenate([piece.tables["trials"] for piece in pieces])
    metric, ok = point.tuning_metric, trials["status"] == "ok"
    if metric not in trials and ok.any():
        offered = [name for name, column in trials.items() if column.dtype.kind == "f"]
        raise InputError(f"tuning.metric: the tuning runs do not give {metric}. {suggest(metric, offered)}")
    values = trials.get(metric, np.full(len(ok), np.nan))
    # A run that diverged in a way that this metric does not see is lost all the same.
    kept = values[ok & np.isfinite(values)]
    failures = trials["message"][trials["status"] == "failed"].tolist() if "message" in trials else []
    return {
        "settings": candidate.tuned,
        "mean": float(kept.mean()) if len(kept) else None,
        "lost": len(values) - len(kept),
        "failure": failures[0] if failures else None,
    }
