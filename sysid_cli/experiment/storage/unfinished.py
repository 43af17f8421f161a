"""Results of a run that has not finished, made from what it has stored. They need no config, data or plug-in."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from sysid_cli.experiment.storage.publish import move_in, stored_manifest, write_manifest
from sysid_cli.experiment.storage.store import BlockStore, piece_files
from sysid_cli.experiment.storage.tabulation import tabulate
from sysid_cli.results.format import (
    INCOMING,
    MANIFEST,
    PENDING,
    PIECES,
    STATUSES,
    UNFINISHED,
    manifest_text,
    read_manifest,
)
from sysid_cli.results.plotted import retire_plots
from sysid_cli.runtime.files import draft_folder, link_or_copy, replacing


def mark_unfinished(outline: dict[str, Any], folder: Path) -> None:
    with replacing(folder / PENDING) as draft:
        draft.write_bytes(manifest_text(outline).encode())


def mark_finished(folder: Path) -> None:
    _discard(folder / UNFINISHED)
    (folder / PENDING).unlink(missing_ok=True)


def snapshot(folder: Path) -> Path | None:
    """Writes the reported trials that are done as results of their own, and returns their folder if there are any.

    The caller holds the results lock. The run itself may still be going.
    """
    outline, target = read_manifest(folder / PENDING), folder / UNFINISHED
    counts = [(cell["key"], outline["points"][cell["point"]]["runs"]) for cell in outline["cells"]]
    keys = dict(counts)
    _discard(target)
    with draft_folder(folder) as draft:
        # A live run merges and deletes pieces, so they are read under second names.
        (draft / PIECES).mkdir()
        for file in piece_files(folder / PIECES):
            if file.name.partition("-")[0] in keys:
                with suppress(FileNotFoundError):
                    link_or_copy(file, draft / PIECES)
        store = BlockStore(draft / PIECES, retry_failures=False)
        store.want(counts)
        (draft / INCOMING).mkdir()
        manifest = _begun(tabulate(outline, store, draft / INCOMING))
        if not manifest["cells"]:
            return None
        done = sum(cell[status] for cell in manifest["cells"] for status in STATUSES)
        manifest["unfinished"] = {"done": done, "planned": sum(runs for _, runs in counts)}
        write_manifest(manifest, draft / INCOMING)
        target.mkdir(exist_ok=True)
        (draft / INCOMING).rename(target / INCOMING)
    move_in(target)
    return target


def _begun(manifest: dict[str, Any]) -> dict[str, Any]:
    """Without the cells and points that have no trial yet, and without the claims, which only all runs can settle."""
    cells = [cell for cell in manifest["cells"] if any(cell[status] for status in STATUSES)]
    numbers = {old: new for new, old in enumerate(dict.fromkeys(cell["point"] for cell in cells))}
    points = [manifest["points"][old] for old in numbers]
    return manifest | {
        "sweep": {key: list(dict.fromkeys(point["values"][key] for point in points)) for key in manifest["sweep"]},
        "claims": [],
        "points": points,
        "cells": [cell | {"point": numbers[cell["point"]]} for cell in cells],
    }


def _discard(target: Path) -> None:
    move_in(target)
    if "unfinished" in (manifest := stored_manifest(target)):
        retire_plots(target)
        for name in [*(f"{name}.parquet" for name in manifest["tables"]), ".results.lock", MANIFEST]:
            (target / name).unlink(missing_ok=True)
        with suppress(OSError):  # a user's file keeps the folder
            target.rmdir()
