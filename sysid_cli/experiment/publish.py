"""Turns finished pieces into an experiment's tables and manifest."""

import importlib.metadata
import json
import platform
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import sysid_cli
from sysid_cli.core.files import replacing
from sysid_cli.core.fingerprints import fingerprint, numerical_code
from sysid_cli.core.record import Table
from sysid_cli.experiment.curves import mean_curves
from sysid_cli.experiment.folder import checksum, keep_earlier, stored_manifest
from sysid_cli.experiment.piece import CurveSums
from sysid_cli.experiment.plan import Plan
from sysid_cli.experiment.store import PieceStore
from sysid_cli.experiment.tuning import Choice
from sysid_cli.results.format import FORMAT_VERSION, MANIFEST, STATUSES
from sysid_cli.results.parquet import TableWriter

BLANK_TABLES: dict[str, Table] = {
    "trials": {"run": np.zeros(0, int), "status": np.zeros(0, str), "message": np.zeros(0, str)},
    "curves": {"step": np.zeros(0, int), "runs": np.zeros(0, int)}
    | {f"{name}{suffix}": np.zeros(0) for name in ("mse", "emse", "msd") for suffix in ("", "_se")},
}


def publish(plan: Plan, choices: list[Choice], store: PieceStore, folder: Path) -> tuple[dict[str, Any], Path | None]:
    """Returns the manifest, and where earlier results were kept if they differed."""
    manifest, stored = _describe(plan, choices, store), stored_manifest(folder)
    same = stored.get("fingerprint") == manifest["fingerprint"]
    sums = stored.get("tables", {})
    intact = same and all(checksum(folder / f"{name}.parquet") == sums[name] for name in sums)
    earlier = None
    # Every draft is complete before any file is replaced, and the manifest goes last.
    with replacing(folder / MANIFEST) as manifest_draft, ExitStack() as drafts:
        if intact and not any(cell["failed"] for cell in stored["cells"] + manifest["cells"]):
            manifest["tables"] = sums
        else:
            layouts = _layouts(choices, store)
            files = {name: drafts.enter_context(replacing(folder / f"{name}.parquet")) for name in layouts}
            _write_tables(plan, choices, store, files, layouts)
            manifest["tables"] = {name: checksum(file) for name, file in files.items()}
        manifest_draft.write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
        if stored and not same:
            earlier = keep_earlier(folder)
    for file in folder.glob("*.parquet"):
        if file.stem in sums and file.stem not in manifest["tables"]:
            file.unlink()
    return manifest, earlier


def _tables_of(choice: Choice, store: PieceStore) -> Iterator[tuple[str, Table]]:
    curves = CurveSums()
    for piece in store.pieces(choice.key, choice.point.study.runs):
        curves.add(piece.runs, piece.sums)
        yield from piece.tables.items()
    if sums := curves.total():
        yield "curves", mean_curves(sums)


def _layouts(choices: list[Choice], store: PieceStore) -> dict[str, dict[str, np.dtype]]:
    """The columns of each table, over all identifiers."""
    layouts = {name: {key: column.dtype for key, column in table.items()} for name, table in BLANK_TABLES.items()}
    for choice in choices:
        for name, table in _tables_of(choice, store):
            layout = layouts.setdefault(name, {})
            for key, column in table.items():
                layout[key] = np.result_type(column.dtype, layout.get(key, column.dtype))
    return layouts


def _write_tables(
    plan: Plan,
    choices: list[Choice],
    store: PieceStore,
    files: dict[str, Path],
    layouts: dict[str, dict[str, np.dtype]],
) -> None:
    labels = {key: np.array(values).dtype for key, values in plan.sweep.items()} | {"identifier": np.dtype(str)}
    with ExitStack() as stack:
        writers = {name: stack.enter_context(TableWriter(files[name], labels | layouts[name])) for name in files}
        for choice in choices:
            for name, table in _tables_of(choice, store):
                writers[name].write(choice.point.values | {"identifier": choice.label}, table)


def _describe(plan: Plan, choices: list[Choice], store: PieceStore) -> dict[str, Any]:
    index = {id(point): number for number, point in enumerate(plan.points)}
    packages = {name: importlib.metadata.version(name) for name in ("numpy", "numba", "scipy", "pyarrow")}
    return {
        "format": FORMAT_VERSION,
        "name": plan.name,
        "title": plan.title,
        "fingerprint": fingerprint([(c.point.values, c.label, c.key, c.point.study.runs) for c in choices]),
        "versions": {"sysid": sysid_cli.__version__, "code": numerical_code(), "python": platform.python_version()}
        | packages,
        "config_text": plan.document.text,
        "overrides": list(dict.fromkeys(origin for _, origin in plan.document.edits if isinstance(origin, str))),
        "sweep": plan.sweep,
        "claims": [claim.plain() for claim in plan.claims],
        "points": [
            {"values": point.values, "runs": point.study.runs, **point.study.scenario.facts()}
            | {"tuning": {"metric": point.tuning_metric, "runs": point.tuning.runs}}
            | {"config": point.study.scenario.plain()}
            for point in plan.points
        ],
        "cells": [
            {"point": index[id(choice.point)], "identifier": choice.label}
            | {"settings": choice.candidate.method.plain(), "tuned": choice.candidate.tuned, "tuning": choice.scores}
            | _summarise(choice, store)
            for choice in choices
        ],
    }


def _summarise(choice: Choice, store: PieceStore) -> dict[str, Any]:
    """How many trials ended in each way, why, and the mean of each metric."""
    statuses: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    columns: dict[str, list[np.ndarray]] = {}
    for piece in store.pieces(choice.key, choice.point.study.runs):
        trials = piece.tables["trials"]
        statuses.update({status: int((trials["status"] == status).sum()) for status in STATUSES})
        if piece.has_failures():
            failures.update(trials["message"][trials["status"] == "failed"].tolist())
        for name, column in trials.items():
            if column.dtype.kind == "f" and name != "diverged_at":
                columns.setdefault(name, []).append(column[np.isfinite(column)])
    means = {}
    for name, parts in columns.items():
        if len(values := np.concatenate(parts)):
            means[name] = {"mean": float(values.mean()), "runs": len(values)}
    return {status: statuses[status] for status in STATUSES} | {
        "failures": dict(failures.most_common(3)),
        "means": means,
    }
