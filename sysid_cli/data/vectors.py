"""One series of numbers from a user's file: an input signal or an impulse response."""

import functools
from pathlib import Path

import numpy as np

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array
from sysid_cli.data.options import ReadOptions
from sysid_cli.data.source import KEPT, file_version


def read_vector(folder: Path, name: str, column: str | int | None = None) -> Array:
    """Without a `column`, the file must hold one column or one row. No value may be missing."""
    path = folder / Path(name).expanduser()
    return _read(path, column, file_version(path))


@functools.lru_cache(KEPT)
def _read(path: Path, column: str | int | None, version: tuple[int, ...]) -> Array:
    """`version` serves the cache alone: a file that has changed is read again."""
    # Imported here, because pyarrow would slow the start of every run.
    from sysid_cli.data.files.cells import BadCell, numbers
    from sysid_cli.data.files.columns import locate
    from sysid_cli.data.files.tables import open_tables
    from sysid_cli.data.recording import cell_format

    table, [position], _ = locate(open_tables(path), [1 if column is None else column], None)
    if column is None and table.width > 1 and len(table.start_of(0)) > 1:
        raise InputError(f"{path} has {table.width} columns, and one is needed. Name it, or save it by itself.")
    columns, lines = table.take(list(range(table.width)) if column is None else [position], False)
    try:
        values = np.concatenate([numbers(cells, cell_format(table, ReadOptions())) for cells in columns])
    except BadCell as error:
        raise InputError(f"{path}{'' if lines is None else f', row {lines[error.index]}'}: {error}") from error
    if not np.isfinite(values).all():
        raise InputError(f"{path}: value {np.isfinite(values).argmin() + 1} is missing or infinite. Fill it in.")
    return values
