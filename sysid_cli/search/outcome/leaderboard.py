"""The outcome of a search as plain data, which `model.json` keeps and the terminal and the report show."""

import itertools
from collections import Counter
from typing import Any

import numpy as np

from sysid_cli.core.lags import Regressors, complete_rows
from sysid_cli.core.record import Record
from sysid_cli.search.choice import BASELINES, beats
from sysid_cli.search.racing import Entry
from sysid_cli.search.stages import Findings
from sysid_cli.search.trials import Family

# Rows for each family, if more than one.
SHOWN = {Family.NAIVE: 3, Family.SPARSE: 3, Family.PERIODIC: 2, Family.NETWORK: 2, Family.STATE_SPACE: 2}
CLEARLY = 0.03  # the best of many candidates gains about so much on a baseline by luck alone


def ranked_by(horizon: int | None) -> str:
    return "free-run" if horizon is None else "one-step" if horizon == 1 else f"{horizon}-step"


def summarise(findings: Findings, record: Record) -> dict[str, Any]:
    race = findings.race
    diverged, finished = sum(entry.diverged for entry in race.entries), len(race.finishers())
    return {
        "ranked_by": ranked_by(race.folds.horizon),
        "rows": len(record),
        "folds": len(race.folds),
        "rmse": findings.ensemble.error,
        "candidates": {"tried": len(race.entries), "diverged": diverged, "finished": finished},
        "notes": _verdict(findings) + _remarks(findings, record),
        "leaderboard": _rows(findings, record),
    }


def linear_baseline(findings: Findings) -> Entry | None:
    """The best ARX model by plain least squares."""
    return next(iter(findings.race.finishers(Family.ARX)), None)


def _rows(findings: Findings, record: Record) -> list[dict[str, Any]]:
    race, ensemble, linear = findings.race, findings.ensemble, linear_baseline(findings)
    spread = float(np.mean(race.folds.record.y[np.concatenate(race.folds.scored)].std(axis=0) / race.folds.units))

    def row(model: str, family: str, lags: str, size: int, errors: list[float], roles: list[str]) -> dict[str, Any]:
        rmse = float(np.mean(errors)) if errors else np.nan
        scores = {"rmse": rmse, "ndei": rmse / (spread or np.nan), "worst_fold": max(errors, default=np.nan)}
        return {"model": model, "family": str(family), "lags": lags, "size": size, **scores, "role": ", ".join(roles)}

    rows = []
    if len(ensemble.entries) > 1:
        size = sum(entry.candidate.size for entry in ensemble.entries)
        rows.append(
            row(
                f"median of {len(ensemble.entries)}",
                "median",
                _make_up(ensemble.entries),
                size,
                ensemble.errors,
                ["saved"],
            )
        )
    families = dict.fromkeys(entry.candidate.family for entry in race.entries)
    best = (race.finishers(family)[: SHOWN.get(family, 1)] for family in families)
    entries = [*ensemble.entries[: len(ensemble.entries) == 1], findings.equation_entry, *filter(None, [linear])]
    entries += itertools.chain(*best)
    if not linear:  # the baseline stays in sight, even if every ARX model diverged
        entries.append(next(entry for entry in race.entries if entry.candidate.family == Family.ARX))
    seen = set()
    for entry in entries:
        candidate = entry.candidate
        roles = {
            "saved": ensemble.entries == [entry],
            "equation": entry is findings.equation_entry,
            "baseline": candidate.family in BASELINES or entry is linear or entry.diverged,
            "diverged": entry.diverged,
        }
        name = (candidate.family, f"{entry.error:.7g}")
        if name not in seen or (any(roles.values()) and entry not in seen):
            lags = describe_lags(candidate.method.regressors, record) * (candidate.family != Family.MEAN)
            errors, held = entry.errors * (not entry.diverged), [role for role in roles if roles[role]]
            rows.append(row(candidate.label, candidate.family, lags, candidate.size, errors, held))
        seen |= {name, entry}
    return sorted(rows, key=lambda each: np.nan_to_num(each["rmse"], nan=np.inf))


def describe_lags(lags: Regressors, record: Record) -> str:
    signals: dict[str, list[int]] = {}
    for column in lags.columns(record):
        if column.role != "calendar":
            signals.setdefault(column.signal, []).append(column.lag)
    return "; ".join([*(f"{name} {_runs(each)}" for name, each in signals.items()), *lags.calendar])


def _runs(lags: list[int]) -> str:
    groups = [[lag for _, lag in run] for _, run in itertools.groupby(enumerate(lags), lambda at: at[1] - at[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in groups)


def _make_up(entries: list[Entry]) -> str:
    counts = Counter(entry.candidate.family for entry in entries)
    return ", ".join(f"{count} {family}" for family, count in counts.most_common())


def _verdict(findings: Findings) -> list[str]:
    race, error = findings.race, findings.ensemble.error
    naive = race.finishers(*BASELINES)[0]
    if not beats(error, naive.error, race, CLEARLY):
        advice = "Check the columns" + (", or that the inputs vary enough." if race.folds.record.inputs else ".")
        return [f"Nothing clearly beats the naive baseline ({naive.candidate.label}). {advice}"]
    linear = [entry for entry in race.finishers() if entry.candidate.is_linear]
    if linear and not beats(error, min(entry.error for entry in linear), race, CLEARLY):
        return ["Nothing clearly beats a linear model on these data."]
    return []


def _remarks(findings: Findings, record: Record) -> list[str]:
    notes, learnt, seen = [], findings.learnt, findings.race.folds.record
    if len(seen) < len(record):
        final = "all" if learnt is record else f"{len(learnt):,}"
        notes.append(
            f"Candidates were compared on {len(seen):,} of the {len(record):,} rows, taken from all over the record, "
            f"and the chosen ones were fitted on {final}."
        )
    missing = int(np.isnan(sum(record.signals.values())).sum())
    if missing or record.breaks:
        longest = max(findings.members, key=lambda member: max(column.lag for column in member.system.columns))
        dropped = len(learnt) - int(complete_rows(learnt, longest.system.columns).sum())
        notes.append(
            f"Breaks in the record: {len(record.breaks):,}. Rows with a missing value: {missing:,}. No lag spans "
            f"either, so {dropped:,} of {len(learnt):,} rows were dropped as targets."
        )
    for name, values in record.inputs.items():
        if np.nanmin(values) == np.nanmax(values):
            notes.append(f"'{name}' never changes, so the model knows nothing of its effect.")
    return notes
