"""Writing a parquet table part by part, in bounded memory."""

from pathlib import Path
from typing import Any, Self

import numpy as np

from sysid_cli.core.record import Table

ROW_GROUP = 32_768
MAX_PARTS = 2048  # in one row group


class TableWriter:
    """Numbers that a part lacks, and NaN, are stored as null. Text that it lacks is empty."""

    def __init__(self, file: Path, layout: dict[str, np.dtype]) -> None:
        # Imported here: a rerun with nothing to write should not wait for it.
        import pyarrow as pa
        import pyarrow.parquet as pq

        self.pa = pa
        self.layout = {name: np.dtype(_STORED[dtype.kind]) for name, dtype in layout.items()}
        self.schema = pa.schema([(name, pa.from_numpy_dtype(dtype)) for name, dtype in self.layout.items()])
        repetitive = [name for name, dtype in self.layout.items() if dtype.kind != "f"]
        # Opened by Python, because pyarrow takes some names for addresses and cannot open others.
        self.stream = file.open("wb")
        self.writer = pq.ParquetWriter(self.stream, self.schema, use_dictionary=repetitive)
        self.parts: list[tuple[slice, dict[str, Any]]] = []
        self.rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with self.stream, self.writer:
            if error is None:
                self._flush()

    def write(self, constants: dict[str, Any], table: Table) -> None:
        """Appends the rows of `table`, each with the `constants` beside it."""
        length = len(next(iter(table.values())))
        self.parts.append((slice(self.rows, self.rows + length), constants | table))
        self.rows += length
        if self.rows >= ROW_GROUP or len(self.parts) >= MAX_PARTS:
            self._flush()

    def _flush(self) -> None:
        if self.rows:
            self.writer.write_batch(
                self.pa.RecordBatch.from_arrays([*map(self._column, self.layout)], schema=self.schema)
            )
        self.parts, self.rows = [], 0

    def _column(self, name: str) -> Any:
        """Built from buffers, because `pyarrow.array` imports pandas, which takes longer than a small run."""
        buffers = self._texts(name) if self.layout[name].kind == "U" else self._numbers(name)
        wrapped = [each if each is None else self.pa.py_buffer(each) for each in buffers]
        return self.pa.Array.from_buffers(self.schema.field(name).type, self.rows, wrapped)

    def _numbers(self, name: str) -> list[Any]:
        data, known = np.zeros(self.rows, self.layout[name]), np.zeros(self.rows, bool)
        for rows, part in self.parts:
            if name in part:
                data[rows], known[rows] = part[name], True
        validity = np.packbits(known & ~np.isnan(data), bitorder="little")
        return [validity, np.packbits(data != 0, bitorder="little") if data.dtype.kind == "b" else data]

    def _texts(self, name: str) -> list[Any]:
        sizes, contents = np.zeros(self.rows + 1, np.int32), []
        for rows, part in self.parts:
            values = part.get(name, "")
            if isinstance(values, np.ndarray):
                items = [str(text).encode(errors="replace") for text in values.tolist()]
                sizes[1:][rows] = list(map(len, items))
                contents += items
            else:
                item = values.encode(errors="replace")
                sizes[1:][rows] = len(item)
                contents.append(item * (rows.stop - rows.start))
        return [None, np.cumsum(sizes, dtype=np.int32), b"".join(contents)]


_STORED = {"f": np.float64, "i": np.int64, "u": np.int64, "b": np.bool_, "U": np.str_}
