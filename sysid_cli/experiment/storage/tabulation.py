"""Turns pieces into tables, and into each cell's counts and means. Memory does not grow with the runs."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from sysid_cli.core.record import Array, Table
from sysid_cli.experiment.storage.blocks import CurveSums, RunBlock
from sysid_cli.experiment.storage.curves import mean_curves
from sysid_cli.experiment.storage.store import BlockStore
from sysid_cli.results.format import STATUSES, sweep_column
from sysid_cli.results.parquet import TableWriter
from sysid_cli.runtime.files import checksum, sync

Layouts = dict[str, dict[str, np.dtype]]  # the columns of each table

SUMMARY = (*STATUSES, "failures", "remarks", "means")  # the keys of a cell that come from its trials
MAX_MESSAGES = 1000  # different messages that are counted in a cell
_INT, _FLOAT, _TEXT = np.dtype(int), np.dtype(float), np.dtype(str)


def tabulate(outline: dict[str, Any], store: BlockStore, folder: Path) -> dict[str, Any]:
    """Writes the tables into an empty folder, and returns their manifest."""
    curves = {f"{name}{suffix}": _FLOAT for name in ("mse", "emse", "msd", "nmsd") for suffix in ("", "_se")}
    layouts: Layouts = {
        "trials": {"run": _INT, "status": _TEXT, "message": _TEXT},
        "curves": {"step": _INT, "runs": _INT} | curves,
    }

    def pieces(cell: dict[str, Any]) -> Iterable[RunBlock]:
        return store.pieces(cell["key"], outline["points"][cell["point"]]["runs"])

    # A file's columns must be known before its first row, so the pieces are read twice.
    cells = [cell | _summarise(pieces(cell), layouts) for cell in outline["cells"]]
    files = {name: folder / f"{name}.parquet" for name in layouts}
    types = {key: np.array(values).dtype for key, values in outline["sweep"].items()}
    with ExitStack() as stack:
        writers, names = {}, {}
        for name, layout in layouts.items():
            names[name] = [*(sweep_column(key, layout) for key in types), "identifier"]
            labels = dict(zip(names[name], [*types.values(), _TEXT], strict=True))
            writers[name] = stack.enter_context(TableWriter(files[name], labels | layout))
        for cell in cells:
            values = [*outline["points"][cell["point"]]["values"].values(), cell["identifier"]]
            for name, table in _tables(pieces(cell)):
                writers[name].write(dict(zip(names[name], values, strict=True)), table)
    for file in files.values():
        sync(file)
    return outline | {"cells": cells, "tables": {name: checksum(file) for name, file in files.items()}}


def _tables(pieces: Iterable[RunBlock]) -> Iterable[tuple[str, Table]]:
    curves = CurveSums()
    for piece in pieces:
        curves.add(piece.runs, piece.sums)
        yield from piece.tables.items()
    if sums := curves.total():
        yield "curves", mean_curves(sums)


def _summarise(pieces: Iterable[RunBlock], layouts: Layouts) -> dict[str, Any]:
    """How many trials ended in each way, why, and the mean of each metric. Adds their columns to `layouts`."""
    statuses: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    remarks: Counter[str] = Counter()
    metrics = CurveSums()
    for piece in pieces:
        _add_columns(piece, layouts)
        trials = piece.tables["trials"]
        statuses.update(trials["status"].tolist())
        if "message" in trials:
            told = trials["message"] != ""
            for status, message in zip(trials["status"][told].tolist(), trials["message"][told].tolist(), strict=True):
                counts = failures if status == "failed" else remarks
                if message in counts or len(counts) < MAX_MESSAGES:
                    counts[message] += 1
        metrics.add(piece.runs, _metric_sums(trials))
    totals = {name: sums.tolist() for name, sums in metrics.total().items()}
    return {status: statuses[status] for status in STATUSES} | {
        "failures": dict(failures.most_common(3)),
        "remarks": dict(remarks.most_common(3)),
        "means": {name: {"mean": total / runs, "runs": int(runs)} for name, (total, runs) in totals.items() if runs},
    }


def _add_columns(piece: RunBlock, layouts: Layouts) -> None:
    for name, table in piece.tables.items():
        layout = layouts.setdefault(name, {})
        for key, column in table.items():
            if layout.setdefault(key, column.dtype).kind != column.dtype.kind:
                layout[key] = np.result_type(column.dtype, layout[key])
    for name in piece.sums:
        if name not in layouts["curves"]:
            layouts["curves"] |= {name: _FLOAT, f"{name}_se": _FLOAT}


def _metric_sums(trials: Table) -> dict[str, Array]:
    """The sum and the count of each metric's values, added along the same tree as the curves."""
    names = [name for name, column in trials.items() if column.dtype.kind == "f" and name != "diverged_at"]
    values = np.array([trials[name] for name in names]).reshape(len(names), len(trials["run"]))
    known = np.isfinite(values)
    sums = np.where(known, values, 0.0)
    while sums.shape[1] > 1:
        sums = sums[:, 0::2] + sums[:, 1::2]
    return dict(zip(names, np.column_stack([sums, known.sum(axis=1)]), strict=True))
