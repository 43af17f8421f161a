"""Puts an experiment's tables and manifest in place, all or none.

They are written to a hidden folder, and one rename makes that `INCOMING`. From then on they are the results:
readers look there first, and if this process dies before it has moved them out, the next run does.
"""

import itertools
from contextlib import suppress
from pathlib import Path
from typing import Any

from sysid_cli.experiment.storage.store import BlockStore
from sysid_cli.experiment.storage.tabulation import SUMMARY, tabulate
from sysid_cli.results.format import EARLIER, INCOMING, MANIFEST, Damaged, manifest_text, read_manifest
from sysid_cli.results.plotted import retire_plots
from sysid_cli.runtime.files import checksum, draft_folder, link_or_copy, sync


def publish(
    outline: dict[str, Any], store: BlockStore, folder: Path, fresh: bool
) -> tuple[dict[str, Any], Path | None]:
    """Returns the manifest, and where earlier results were kept if they differed. `fresh`: some pieces are new."""
    stored = stored_manifest(folder)
    intact = {name for name, value in stored.get("tables", {}).items() if checksum(_table(folder, name)) == value}
    same = stored.get("fingerprint") == outline["fingerprint"]
    reusable = same and not fresh and intact == set(stored["tables"]) and not _has_failures(stored)
    if reusable:
        cells = [cell | summary for cell, summary in zip(outline["cells"], _summaries(stored), strict=True)]
        manifest = outline | {"cells": cells, "tables": stored["tables"]}
        if manifest_text(manifest).encode() == (folder / MANIFEST).read_bytes():
            return manifest, None

    with draft_folder(folder) as draft:
        if not reusable:
            manifest = tabulate(outline, store, draft)
        write_manifest(manifest, draft)
        # Only a retry of failed trials, or the same results again, may take the place of what is there.
        replaceable = same and (_has_failures(stored) or _summaries(stored) == _summaries(manifest))
        names = {*stored.get("tables", {}), *manifest["tables"]}
        standing = [file for file in [folder / MANIFEST, *(_table(folder, name) for name in names)] if file.exists()]
        unknown = [file for file in standing if file.name != MANIFEST and file.stem not in intact]
        earlier = _keep(standing, folder) if unknown or (standing and not replaceable) else None
        retire_plots(folder, earlier)
        draft.rename(folder / INCOMING)
    move_in(folder)
    return manifest, earlier


def write_manifest(manifest: dict[str, Any], folder: Path) -> None:
    (folder / MANIFEST).write_bytes(manifest_text(manifest).encode())
    sync(folder / MANIFEST)
    sync(folder)


def move_in(folder: Path) -> None:
    """Moves incoming results to their place, if there are any. It can be cut short and called again."""
    incoming = folder / INCOMING
    if (incoming / MANIFEST).exists():
        sync(folder)
        tables = read_manifest(incoming / MANIFEST)["tables"]
        for name in stored_manifest(folder).get("tables", {}).keys() - tables.keys():
            _table(folder, name).unlink(missing_ok=True)
        for file in [*incoming.glob("*.parquet"), incoming / MANIFEST]:
            file.replace(folder / file.name)
        sync(folder)
    with suppress(FileNotFoundError):
        incoming.rmdir()


def stored_manifest(folder: Path) -> dict[str, Any]:
    """The manifest that stands in the folder; empty if there is none or it is damaged."""
    try:
        return read_manifest(folder / MANIFEST)
    except Damaged:
        return {}


def _keep(files: list[Path], folder: Path) -> Path:
    """Gives the files a second name in a numbered folder, which appears whole or not at all."""
    shelf = folder / EARLIER
    number = next(number for number in itertools.count(1) if not (shelf / str(number)).exists())
    last, kept = shelf / str(number - 1), shelf / str(number)
    if all(checksum(last / file.name) == checksum(file) for file in files):
        return last  # a run that was killed got this far
    with draft_folder(shelf) as draft:
        for file in files:
            link_or_copy(file, draft)
        sync(draft)
        draft.rename(kept)
    sync(shelf)
    return kept


def _table(folder: Path, name: str) -> Path:
    return folder / f"{name}.parquet"


def _summaries(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    return [{key: cell[key] for key in SUMMARY} for cell in manifest["cells"]]


def _has_failures(manifest: dict[str, Any]) -> bool:
    return any(cell["failed"] for cell in manifest["cells"])
