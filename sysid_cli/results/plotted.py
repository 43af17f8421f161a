"""The files that `sysid plot` made. They are listed, since a user's own may stand among them."""

import itertools
import json
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from sysid_cli.results.format import EARLIER, FIGURES, REPORT, TABLES
from sysid_cli.runtime.files import checksum, replacing
from sysid_cli.runtime.locks import locked

LISTING = ".plotted.json"


def results_lock(folder: Path) -> AbstractContextManager[object]:
    """Held to plot a folder's results or to replace them, so that no figure shows results that have gone."""
    return locked(folder / ".results.lock")


def install_plots(draft: Path, folder: Path) -> list[Path]:
    """Moves what was plotted into `draft` to its place in `folder`.

    A file in the way that the user wrote or edited goes to a new folder of `earlier/`. Returns where each now is.
    """
    made = {file.relative_to(draft).as_posix(): checksum(file) for file in sorted(draft.rglob("*")) if file.is_file()}
    ours = {*_listed(folder), *made.items()}
    theirs = [name for name in made if (folder / name).exists() and (name, checksum(folder / name)) not in ours]
    numbered = (folder / EARLIER / str(number) for number in itertools.count(1))
    kept = next(path for path in numbered if not path.exists())
    _move(theirs, folder, kept)
    _write_listing(ours, folder)  # first, so that a kill leaves no file unaccounted for
    _move(made, draft, folder)
    return [kept / name for name in theirs]


def retire_plots(folder: Path, kept: Path | None = None) -> None:
    """Moves the plotted files to `kept`, or deletes them. One that the user has edited stays."""
    unedited = {name: value for name, value in _listed(folder) if checksum(folder / name) == value}
    if kept is None:
        for name in unedited:
            (folder / name).unlink()
    elif unedited:
        _write_listing({*_listed(kept), *unedited.items()}, kept)
        _move(unedited, folder, kept)
    (folder / LISTING).unlink(missing_ok=True)
    for name in (FIGURES, TABLES):
        with suppress(OSError):
            (folder / name).rmdir()


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)


def _write_listing(checksums: Iterable[tuple[str, int | None]], folder: Path) -> None:
    with replacing(folder / LISTING) as listing:
        listing.write_text(json.dumps(list(checksums)), encoding="utf-8")


def _listed(folder: Path) -> list[tuple[str, int]]:
    try:
        pairs = [(Path(name), int(value)) for name, value in json.loads((folder / LISTING).read_bytes())]
    except OSError, ValueError, TypeError:
        return []
    # These files may be deleted, so a listing that was edited must not reach beyond the plots.
    return [
        (path.as_posix(), value)
        for path, value in pairs
        if str(path) == REPORT or str(path.parent) in (FIGURES, TABLES)
    ]
