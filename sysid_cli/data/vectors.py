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
    positions = [position]
    if column is None:
        positions = list(range(table.width))
        while len(positions) > 1 and set(table.start_of(positions[-1]).to_pylist()) <= {""}:
            positions.pop()  # each line ends with a separator
        if len(positions) > 1 and len(table.start_of(0)) > 1:
            raise InputError(f"{path} has {len(positions)} columns, and one is needed. Name it, or save it by itself.")
    columns, lines = table.take(positions, False)

    def place(index: int) -> str:
        return f"{path}, value {index + 1}" if lines is None or len(positions) > 1 else f"{path}, row {lines[index]}"

    parts: list[Array] = []
    for cells in columns:
        try:
            parts.append(numbers(cells, cell_format(table, ReadOptions())))
        except BadCell as error:
            cause = str(error).partition(" Correct it")[0]  # its advice is for a log, where a value may be missing
            raise InputError(f"{place(len(parts) + error.index)}: {cause}") from error
    values = np.concatenate(parts)
    if not np.isfinite(values).all():
        index = int(np.isfinite(values).argmin())
        raise InputError(f"{place(index)}: the value is missing or infinite. Fill it in, or remove it.")
    return values
