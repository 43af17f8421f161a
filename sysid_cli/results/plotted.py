"""The files that `sysid plot` made. They are listed, since a user's own may stand among them."""

import json
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import filelock

from sysid_cli.core.files import checksum, replacing
from sysid_cli.results.format import FIGURES, REPORT, TABLES

LISTING = ".plotted.json"


def results_lock(folder: Path) -> AbstractContextManager[object]:
    """Held to plot a folder's results or to replace them, so that no figure shows results that have gone."""
    return filelock.FileLock(folder / ".results.lock")


def install_plots(draft: Path, folder: Path) -> None:
    """Moves what was plotted into `draft` to its place in `folder`."""
    made = {file.relative_to(draft).as_posix(): checksum(file) for file in sorted(draft.rglob("*")) if file.is_file()}
    listed = _listed(folder)
    # Listed first, so that a kill leaves no file unaccounted for.
    with replacing(folder / LISTING) as listing:
        listing.write_text(json.dumps(list({*listed, *made.items()})), encoding="utf-8")
    for name in made:
        (folder / name).parent.mkdir(exist_ok=True)
        (draft / name).replace(folder / name)


def retire_plots(folder: Path, kept: Path | None = None) -> None:
    """Moves the plotted files to `kept`, or deletes them. One that the user has edited stays."""
    for name, value in _listed(folder):
        if checksum(folder / name) != value:
            continue
        if kept is None:
            (folder / name).unlink()
        else:
            (kept / name).parent.mkdir(exist_ok=True)
            (folder / name).replace(kept / name)
    (folder / LISTING).unlink(missing_ok=True)
    for name in (FIGURES, TABLES):
        with suppress(OSError):
            (folder / name).rmdir()


def _listed(folder: Path) -> list[tuple[str, int]]:
    try:
        pairs = [(Path(name), int(value)) for name, value in json.loads((folder / LISTING).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []
    return [
        (path.as_posix(), value)
        for path, value in pairs
        if str(path) == REPORT or str(path.parent) in (FIGURES, TABLES)
    ]
