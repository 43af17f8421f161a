"""Taking an experiment's folder for one run. Nothing in it is deleted unless sysid wrote it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sysid_cli.core.errors import InputError
from sysid_cli.experiment.storage.publish import move_in, stored_manifest
from sysid_cli.experiment.storage.store import piece_files
from sysid_cli.results.format import EARLIER, MANIFEST, PENDING, PIECES
from sysid_cli.results.plotted import results_lock
from sysid_cli.runtime.files import DRAFT
from sysid_cli.runtime.locks import locked

LOCK_SECONDS = 1.0  # the workers of a killed run share its lock, and take a moment to follow it


@contextmanager
def claimed(folder: Path, force: bool = False) -> Iterator[None]:
    """Locks the folder, and tidies up after a killed run."""
    check_usable(folder)
    (folder / PIECES).mkdir(parents=True, exist_ok=True)
    refusal = f"another `sysid run` is using {folder}. Wait for it, or give another --out."
    with locked(folder / ".run.lock", LOCK_SECONDS, refusal):
        with results_lock(folder):
            move_in(folder)
            for parent in (folder, folder / EARLIER):
                shutil.rmtree(parent / DRAFT, ignore_errors=True)
        leftovers = list((folder / PIECES).glob(f".{Path(PENDING).name}.*{DRAFT}"))
        for file in leftovers + (piece_files(folder / PIECES) if force else []):
            file.unlink()
        yield


def check_usable(folder: Path) -> None:
    """Refuses results of a newer format, and a folder in which files of our names are someone else's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the results need a folder of that name. Give another --out.")
    if not stored_manifest(folder) and not (folder / PIECES).is_dir():
        for name in (MANIFEST, "trials.parquet", "curves.parquet"):
            if (folder / name).exists():
                raise InputError(f"{folder / name} is not part of any sysid results. Move it, or give another --out.")
