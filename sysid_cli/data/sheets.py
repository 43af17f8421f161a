"""Tables in each format that users bring, behind one interface."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.record import Indices
from sysid_cli.data.cells import Cells
from sysid_cli.data.delimited import MAX_PREAMBLE, head_lines, read_columns
from sysid_cli.data.layout import CELL_END, find_layout
from sysid_cli.data.text import read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class Sheet:
    name: str  # for messages
    width: int
    headers: list[list[str]]  # the rows that could name the columns, likeliest first
    # Reads these columns alone. From a text file or a workbook, it also gives the line of each row.
    take: Callable[[list[int]], tuple[list[Cells], Indices | None]]
    decimal: str | None = None


def open_sheets(source: Any) -> list[Sheet]:
    """The tables in a file, a DataFrame, a mapping or an array. Only a workbook has more than one."""
    if not isinstance(source, str | os.PathLike):
        return [_from_memory(source)]
    path, tab = split_tab(Path(source))
    if not path.is_file():
        raise InputError(f"{path} is a folder. Name a file in it." if path.is_dir() else f"there is no file {path}.")
    suffix = path.suffix.lower()
    try:
        if suffix in WORKBOOKS:
            sheets = list(_from_workbook(path, tab))
        elif suffix in (".parquet", ".pq"):
            sheets = [_from_parquet(path)]
        elif suffix == ".mat":
            sheets = [_from_matlab(path)]
        else:
            sheets = list(_from_text(str(path), read_text(path)))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"cannot read {path} as a {suffix or 'text'} file: {error}") from error
    if not sheets:
        raise InputError(f"{path} has no row of numbers in its first {MAX_PREAMBLE} lines.")
    return sheets


def split_tab(path: Path) -> tuple[Path, str | None]:
    """`book.xlsx#Run 2` names a sheet of a workbook."""
    for suffix in WORKBOOKS:
        if (at := path.name.lower().find(f"{suffix}#")) >= 0 and not path.exists():
            return path.with_name(path.name[: at + len(suffix)]), path.name[at + len(suffix) + 1 :]
    return path, None


def _from_text(name: str, text: str, separator: str | None = None) -> Iterator[Sheet]:
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if layout := find_layout(head_lines(name, text), separator):
        yield Sheet(
            name, layout.width, layout.headers, lambda which: read_columns(name, text, layout, which), layout.decimal
        )


def _from_workbook(path: Path, tab: str | None) -> Iterator[Sheet]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        if tab is not None and tab not in book.sheet_names:
            raise InputError(f"{path} has no sheet '{tab}'. {suggest(tab, book.sheet_names)}")
        for name in book.sheet_names if tab is None else [tab]:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            # A sheet has titles, units and numbers typed as text, just as a text file has.
            lines = (CELL_END.join(map(str, row)).replace("\n", " ").replace("\r", "") for row in rows)
            yield from _from_text(f"{path}#{name}", "\n".join(lines), CELL_END)


def _from_parquet(path: Path) -> Sheet:
    import pyarrow.parquet as pq

    names = pq.read_schema(path).names
    return _from_columns(str(path), names, lambda index: pq.read_table(path, columns=[names[index]])[0])


def _from_matlab(path: Path) -> Sheet:
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True)
    except NotImplementedError as error:
        raise InputError(f"{path} is in MATLAB's 7.3 format. Save it again with save(..., '-v7').") from error
    columns = dict(_vectors(variables))
    if not columns:
        raise InputError(f"{path} holds no numeric vector or matrix. Save a table's columns as variables.")
    return _from_columns(str(path), list(columns), list(columns.values()).__getitem__)


def _vectors(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _vectors(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1 and name[:2] != "__":
            if value.ndim == 1:
                yield prefix + name, value
            elif value.ndim == 2:
                signals = value.T if len(value) >= value.shape[1] else value
                yield from ((f"{prefix}{name}_{number}", signal) for number, signal in enumerate(signals, 1))


def _from_memory(data: Any) -> Sheet:
    if hasattr(data, "to_frame"):
        data = data.to_frame("y" if data.name is None else data.name)
    if hasattr(data, "iloc"):
        columns = [data.iloc[:, index] for index in range(data.shape[1])]
        names = [str(name) for name in data.columns]
        if data.index.name is not None or data.index.dtype.kind == "M":
            columns, names = [*columns, data.index], [*names, str(data.index.name or "index")]
        return _from_columns("the DataFrame", names, columns.__getitem__)
    if isinstance(data, Mapping):
        return _from_columns("the data", [str(name) for name in data], list(data.values()).__getitem__)
    array = np.asarray(data)
    if array.ndim not in (1, 2) or not array.size:
        raise InputError("the data must be a file, a DataFrame, a dict of columns, or an array with a row a sample.")
    array = array.reshape(len(array), -1)
    return Sheet("the array", array.shape[1], [], lambda which: ([_cells(array[:, index]) for index in which], None))


def _from_columns(name: str, names: list[str], column: Callable[[int], Any]) -> Sheet:
    def take(which: list[int]) -> tuple[list[Cells], None]:
        cells = [_cells(column(index)) for index in which]
        if len(set(map(len, cells))) > 1:
            sizes = ", ".join(f"'{names[index]}' has {len(each)}" for index, each in zip(which, cells, strict=True))
            raise InputError(f"{name}: the columns must have equally many rows, but {sizes}.")
        return cells, None

    return Sheet(name, len(names), [names], take)


def _cells(values: Any) -> Cells:
    if not isinstance(values, pa.ChunkedArray):
        if isinstance(values, np.ndarray):
            values = values[:, 0] if values.shape[1:] == (1,) else values
            values = values.astype(values.dtype.newbyteorder("="), copy=False)
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, TypeError):  # numbers mixed with text
            values = pa.array([str(value) for value in (values if np.ndim(values) else [values])])
    plain = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    # Few of pyarrow's functions take string views, and in older releases not even `cast` does.
    return pa.array(values.to_pylist(), pa.string()) if pa.types.is_string_view(plain) else values.cast(plain)
