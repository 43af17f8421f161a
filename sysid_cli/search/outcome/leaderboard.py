"""The outcome of a search as plain data, which `model.json` keeps and the terminal and the report show."""

import itertools
import json
import re
from collections import Counter
from typing import Any

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.options import Options, plain
from sysid_cli.core.record import Record
from sysid_cli.search.choice import BASELINES
from sysid_cli.search.finishing import Findings
from sysid_cli.search.outcome import verdict
from sysid_cli.search.racing import Entry
from sysid_cli.search.trials import Candidate, Family

# Rows for each family, if more than one.
SHOWN = {Family.NAIVE: 3, Family.GIVEN: 3, Family.LINEAR: 2, Family.SPARSE: 2, Family.NETWORK: 2, Family.STATE_SPACE: 2}


def summarise(findings: Findings, record: Record) -> dict[str, Any]:
    race, rows = findings.race, _rows(findings)
    diverged, finished = sum(entry.diverged for entry in race.entries), len(race.finishers())
    fit_percent = 100 * (1 - next(row["ndei"] for row in rows if "saved" in row["role"]))
    return {
        "verdict": verdict.headline(findings, fit_percent),
        "ranked_by": verdict.ranked_by(race.folds.horizon),
        "rows": len(record),
        "folds": len(race.folds) if race.folds.held_out else 0,
        "rmse": findings.ensemble.error,
        "fit_percent": fit_percent,
        "candidates": {"tried": len(race.entries), "diverged": diverged, "finished": finished},
        "notes": verdict.notes(findings, record),
        "leaderboard": rows,
    }


def linear_baseline(findings: Findings) -> Entry | None:
    """The best ARX model by plain least squares."""
    return next(iter(findings.race.finishers(Family.ARX)), None)


def _rows(findings: Findings) -> list[dict[str, Any]]:
    """The best first, each under a name of its own."""
    ensemble, folds = findings.ensemble, findings.race.folds
    measured = folds.record.y[np.concatenate(folds.scored)]
    spread = float(np.mean(np.nanstd(measured, axis=0) / folds.units))

    def scores(errors: list[float]) -> dict[str, float]:
        rmse = float(np.mean(errors)) if errors else np.nan
        return {"rmse": rmse, "ndei": rmse / (spread or np.nan), "worst_fold": max(errors, default=np.nan)}

    rows: list[dict[str, Any]] = []
    if len(ensemble.entries) > 1:
        rows.append(
            {
                "model": f"median of {len(ensemble.entries)}",
                "family": "median",
                "lags": verdict.make_up(ensemble.entries),
                "size": sum(entry.size for entry in ensemble.entries),
                **scores(ensemble.errors),
                "role": "saved",
                "spec": "ensemble",
            }
        )
    seen = set()
    for entry in _shown(findings):
        candidate, role = entry.candidate, _role(entry, findings)
        outcome = (candidate.family, f"{entry.error:.7g}")  # different settings often give the very same model
        if role or outcome not in seen:
            columns = entry.columns or candidate.method.regressors.columns(folds.record)
            rows.append(
                {
                    "model": candidate.label,
                    "family": str(candidate.family),
                    "lags": "" if candidate.family == Family.MEAN else describe_lags(columns),
                    "size": len(folds.record.outputs) if candidate.family == Family.MEAN else entry.size,
                    **scores([] if entry.diverged else entry.errors),
                    "role": role,
                    "spec": spec_of(candidate),
                }
            )
        seen.add(outcome)
    rows.sort(key=lambda row: np.nan_to_num(row["rmse"], nan=np.inf))
    labels: Counter[str] = Counter()
    for row in rows:
        labels[row["model"]] += 1
        if labels[row["model"]] > 1:
            row["model"] += f" ({labels[row['model']]})"
    return rows


def _shown(findings: Findings) -> list[Entry]:
    """Those with a role, the best of each family, and two that failed their probes."""
    race, saved, linear = findings.race, findings.ensemble.entries, linear_baseline(findings)
    entries = list(saved) if len(saved) == 1 else []
    entries += filter(None, [findings.equation_entry, linear])
    for family in dict.fromkeys(entry.candidate.family for entry in race.entries):
        entries += race.finishers(family)[: SHOWN.get(family, 1)]
    entries += [entry for entry in race.entries if entry.fault and not entry.diverged][:2]
    if not linear:  # the baseline stays in sight, even if every ARX model diverged
        entries.append(next(entry for entry in race.entries if entry.candidate.family == Family.ARX))
    return list(dict.fromkeys(entries))


def _role(entry: Entry, findings: Findings) -> str:
    roles = {
        "saved": findings.ensemble.entries == [entry],
        "equation": entry is findings.equation_entry,
        "baseline": entry.candidate.family in BASELINES or entry is linear_baseline(findings) or entry.diverged,
        "diverged": entry.diverged,
        "failed its probes": bool(entry.fault) and not entry.diverged,
    }
    return ", ".join(role for role, applies in roles.items() if applies)


def spec_of(candidate: Candidate) -> str:
    """The text that makes `--model` fit it."""
    method = candidate.final().method
    regressors = _changes(method.regressors)
    for key in regressors.keys() & {"y", "u"}:
        lags = regressors[key]
        regressors[key] = (
            {name: _ranges(own) for name, own in lags.items()} if isinstance(lags, dict) else _ranges(lags)
        )
    return _flow({"kind": method.identifier.kind(), **_changes(method.identifier), "regressors": regressors})


def describe_lags(columns: tuple[Column, ...]) -> str:
    signals: dict[str, list[int]] = {}
    for column in sorted(set(columns), key=lambda each: (each.role != "output", each.lag)):
        if column.role in ("output", "input"):
            signals.setdefault(column.signal, []).append(column.lag)
    cycles = dict.fromkeys(column.signal.partition("_")[0] for column in columns if column.role == "calendar")
    words = {
        name: [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in _runs(each)]
        for name, each in signals.items()
    }
    return "; ".join([*(f"{name} {','.join(each)}" for name, each in words.items()), *cycles])


def _changes(options: Options) -> dict[str, Any]:
    """The settings that differ from the defaults."""
    fields = type(options).model_fields
    changed = {name: value for name, value in options if value != fields[name].get_default(call_default_factory=True)}
    return {
        name: {"kind": value.kind(), **_changes(value)} if hasattr(value, "kind") else plain(value)
        for name, value in changed.items()
    }


def _runs(lags: list[int]) -> list[list[int]]:
    return [[lag for _, lag in run] for _, run in itertools.groupby(enumerate(lags), lambda at: at[1] - at[0])]


def _ranges(lags: list[int]) -> list[int | str]:
    return [item for run in _runs(lags) for item in ([f"{run[0]}:{run[-1] + 1}"] if len(run) > 3 else run)]


def _flow(value: Any) -> str:
    """YAML on one line. Only plain words go without quotes."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, float) and abs(value) >= 1e6:
        return np.format_float_scientific(value, trim="-")
    is_word = isinstance(value, str) and re.fullmatch(r"(?!(null|true|false)$)[a-z][a-z0-9_]*", value)
    return value if is_word else json.dumps(value, ensure_ascii=False)
