"""Tables in each format that users bring, behind one interface."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.record import Indices
from sysid_cli.data.files.arrays import named_columns, read_variables
from sysid_cli.data.files.arrow import text_cells
from sysid_cli.data.files.cells import Cells
from sysid_cli.data.files.delimited import MAX_PREAMBLE, find_body, head_lines, read_columns, read_plain_columns
from sysid_cli.data.files.layout import CELL_END, find_layout
from sysid_cli.data.files.text import read_utf8

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
FIRST_ROWS, FIRST_COLUMNS = 500, 30  # within which a column of times is looked for, as well as in the last column


@dataclass(frozen=True)
class DataTable:
    name: str  # for messages
    width: int
    headers: list[list[str]]  # the rows that could name the columns, likeliest first
    # Reads these columns alone, as they are written if asked. Text and workbooks also give the line of each row.
    take: Callable[[list[int], bool], tuple[list[Cells], Indices | None]]
    start_of: Callable[[int], Cells]  # the first rows of a column
    decimal: str | None = None
    points_may_group: bool = False
    closing_lines: Indices = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def header(self) -> list[str]:
        return self.headers[0] if self.headers else [""] * self.width

    def first_rows(self) -> Iterator[tuple[int, Cells]]:
        for position in sorted({*range(min(self.width, FIRST_COLUMNS)), self.width - 1}):
            yield position, self.start_of(position)


def open_tables(source: Any) -> list[DataTable]:
    """The tables in a file, a DataFrame, a mapping or an array. Only a workbook has more than one."""
    if not isinstance(source, str | os.PathLike):
        return [_from_memory(source)]
    path, tab = split_tab(Path(source))
    if not path.is_file():
        raise InputError(f"{path} is a folder. Name a file in it." if path.is_dir() else f"there is no file {path}.")
    suffix = path.suffix.lower()
    try:
        if suffix in WORKBOOKS:
            tables = list(_from_workbook(path, tab))
        elif suffix in (".parquet", ".pq"):
            tables = [_from_parquet(path)]
        elif (variables := read_variables(path)) is not None:
            tables = [_from_variables(str(path), variables)]
        else:
            tables = list(_from_text(str(path), read_utf8(path)))
    except InputError, MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"cannot read {path} as a {suffix or 'text'} file: {error}") from error
    if not tables:
        raise InputError(f"{path} has no row of numbers in its first {MAX_PREAMBLE} lines.")
    return tables


def split_tab(path: Path) -> tuple[Path, str | None]:
    """`book.xlsx#Run 2` names a sheet of a workbook."""
    for suffix in WORKBOOKS:
        if (at := path.name.lower().find(f"{suffix}#")) >= 0 and not path.exists():
            return path.with_name(path.name[: at + len(suffix)]), path.name[at + len(suffix) + 1 :]
    return path, None


def _from_text(name: str, text: bytes, separator: str | None = None) -> Iterator[DataTable]:
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if layout := find_layout(head_lines(name, text), separator):
        body, closing = find_body(text, layout)

        def take(which: list[int], as_written: bool) -> tuple[list[Cells], Indices]:
            if not as_written and (plain := read_plain_columns(text, body, layout, which)):
                return plain, np.arange(layout.start + 1, layout.start + 1 + len(plain[0]))
            return read_columns(name, text[body].decode(), layout, which)

        yield DataTable(
            name,
            layout.width,
            layout.headers,
            take,
            lambda at: text_cells([row[at] for row in layout.first_rows[: -len(closing) or None] if at < len(row)]),
            layout.decimal,
            layout.points_may_group,
            closing,
        )


def _from_workbook(path: Path, tab: str | None) -> Iterator[DataTable]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        if tab is not None and tab not in book.sheet_names:
            raise InputError(f"{path} has no sheet '{tab}'. {suggest(tab, book.sheet_names)}")
        for name in book.sheet_names if tab is None else [tab]:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            # A sheet has titles, units and numbers typed as text, just as a text file has.
            lines = (CELL_END.join(map(str, row)).replace("\n", " ").replace("\r", "") for row in rows)
            yield from _from_text(f"{path}#{name}", "\n".join(lines).encode(), CELL_END)


def _from_parquet(path: Path) -> DataTable:
    import pyarrow.parquet as pq

    names = pq.read_schema(path).names

    def start_of(index: int) -> Cells:
        with pq.ParquetFile(path) as file:
            batch = next(file.iter_batches(FIRST_ROWS, columns=[names[index]]), None)
        return _cells([] if batch is None else pa.chunked_array([batch[0]]))

    table = _from_columns(str(path), names, lambda index: pq.read_table(path, columns=[names[index]])[0])
    return replace(table, start_of=start_of)


def _from_variables(name: str, variables: Any) -> DataTable:
    columns = list(named_columns(variables))
    if not columns:
        raise InputError(f"{name} holds no numeric vector or matrix. Save a table's columns as variables.")
    table = _from_columns(name, [each for each, _ in columns], lambda index: columns[index][1]())
    is_bare = isinstance(variables, np.ndarray) and variables.ndim <= 2 and not variables.dtype.names
    return replace(table, headers=[]) if is_bare else table


def _from_memory(data: Any) -> DataTable:
    if hasattr(data, "to_frame"):
        data = data.to_frame("y" if data.name is None else data.name)
    if hasattr(data, "iloc"):
        columns = [data.iloc[:, index] for index in range(data.shape[1])]
        names = [str(name) for name in data.columns]
        if data.index.name is not None or data.index.dtype.kind in "Mm" or hasattr(data.index, "to_timestamp"):
            columns, names = [*columns, data.index], [*names, str(data.index.name or "index")]
        return _from_columns("the DataFrame", names, columns.__getitem__)
    if isinstance(data, Mapping):
        return _from_columns("the data", [str(name) for name in data], list(data.values()).__getitem__)
    array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    if array.dtype.names:
        return _from_memory({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2) or not array.size:
        raise InputError("the data must be a file, a DataFrame, a dict of columns, or an array with a row a sample.")
    array = array.reshape(len(array), -1)
    return replace(_from_columns("the array", [""] * array.shape[1], lambda index: array[:, index]), headers=[])


def _from_columns(name: str, names: list[str], column: Callable[[int], Any]) -> DataTable:
    def take(which: list[int], as_written: bool) -> tuple[list[Cells], None]:
        cells = [_cells(column(index)) for index in which]
        if len(set(map(len, cells))) > 1:
            sizes = ", ".join(f"'{names[index]}' has {len(each)}" for index, each in zip(which, cells, strict=True))
            raise InputError(f"{name}: the columns must have equally many rows, but {sizes}.")
        return cells, None

    def start_of(index: int) -> Cells:
        values = column(index)
        is_sequence = hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0 and not isinstance(values, Mapping)
        return _cells(getattr(values, "iloc", values)[:FIRST_ROWS] if is_sequence else [])

    return DataTable(name, len(names), [names], take, start_of)


def _cells(values: Any) -> Cells:
    if isinstance(values, pa.ChunkedArray) and isinstance(values.type, pa.BaseExtensionType):
        values = values.to_pandas()
    if str(getattr(values, "dtype", "")).startswith("period"):
        values = values.array.to_timestamp().to_numpy()
    if not isinstance(values, pa.ChunkedArray):
        if isinstance(values, np.ndarray):
            values = values[:, 0] if values.shape[1:] == (1,) else values
            values = values.astype(values.dtype.newbyteorder("="), copy=False)
        try:
            values = pa.array(values, from_pandas=True)
        except pa.ArrowException, TypeError:  # numbers mixed with text
            values = pa.array([str(value) for value in (values if np.ndim(values) else [values])])
    plain = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    # Few of pyarrow's functions take string views, and in older releases not even `cast` does.
    return pa.array(values.to_pylist(), pa.string()) if pa.types.is_string_view(plain) else values.cast(plain)
