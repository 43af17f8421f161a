"""Looking after an experiment's folder: nothing in it is destroyed unasked."""

import itertools
import json
import shutil
import zlib
from pathlib import Path
from typing import Any

from sysid_cli.results.format import EARLIER, MANIFEST, PIECES, PLOTTED


def stored_manifest(folder: Path) -> dict[str, Any]:
    """The manifest that stands in the folder; empty if there is none or it is damaged."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def checksum(file: Path) -> int | None:
    if not file.is_file():
        return None
    value = 0
    with file.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            value = zlib.crc32(chunk, value)
    return value


def keep_earlier(folder: Path) -> Path:
    """Copies the stored results to a numbered folder of their own, and moves what was plotted from them."""
    kept = next(path for n in itertools.count(1) if not (path := folder / EARLIER / str(n)).exists())
    kept.mkdir(parents=True)
    for file in [*_tables(folder), folder / MANIFEST]:
        shutil.copy2(file, kept)
    for name in PLOTTED:
        if (folder / name).exists():
            (folder / name).rename(kept / name)
    return kept


def clear(folder: Path) -> None:
    """Deletes the finished work and the tables."""
    for file in [*(folder / PIECES).glob("*.piece"), *_tables(folder)]:
        file.unlink()
    (folder / MANIFEST).unlink(missing_ok=True)


def _tables(folder: Path) -> list[Path]:
    names = stored_manifest(folder).get("tables", {})
    return [file for file in folder.glob("*.parquet") if file.stem in names]
