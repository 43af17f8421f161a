"""Writing a parquet table part by part, in bounded memory."""

from pathlib import Path
from typing import Any, Self

import numpy as np

from sysid_cli.core.record import Table

ROW_GROUP = 65_536


class TableWriter:
    """Columns that a part lacks, and NaN, are stored as null."""

    def __init__(self, file: Path, layout: dict[str, np.dtype]) -> None:
        # Imported here: a rerun with nothing to write should not wait for it.
        import pyarrow as pa
        import pyarrow.parquet as pq

        self.pa = pa
        self.layout = {name: np.dtype(_STORED[dtype.kind]) for name, dtype in layout.items()}
        self.schema = pa.schema([(name, pa.from_numpy_dtype(dtype)) for name, dtype in self.layout.items()])
        repetitive = [name for name, dtype in self.layout.items() if dtype.kind != "f"]
        self.writer = pq.ParquetWriter(file, self.schema, use_dictionary=repetitive)
        self.batches: list[Any] = []
        self.rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with self.writer:
            if error is None:
                self._flush()

    def write(self, constants: dict[str, Any], table: Table) -> None:
        """Appends the rows of `table`, each with the `constants` beside it."""
        length = len(next(iter(table.values())))
        arrays = [self._column(name, table.get(name, constants.get(name)), length) for name in self.layout]
        self.batches.append(self.pa.RecordBatch.from_arrays(arrays, schema=self.schema))
        self.rows += length
        if self.rows >= ROW_GROUP:
            self._flush()

    def _flush(self) -> None:
        if self.batches:
            self.writer.write_table(self.pa.Table.from_batches(self.batches).combine_chunks())
        self.batches, self.rows = [], 0

    def _column(self, name: str, values: Any, length: int) -> Any:
        """Built from buffers, because `pyarrow.array` imports pandas, which takes longer than a small run."""
        kind, dtype = self.schema.field(name).type, self.layout[name]
        if values is None and dtype.kind != "U":
            return self.pa.nulls(length, kind)
        if dtype.kind == "U":
            if isinstance(values, np.ndarray):
                items = [text.encode(errors="replace") for text in values.tolist()]
                ends, content = np.cumsum([0, *map(len, items)]), b"".join(items)
            else:
                item = (values or "").encode(errors="replace")
                ends, content = np.arange(length + 1) * len(item), item * length
            buffers: list[Any] = [None, ends.astype(np.int32), content]
        else:
            data: Any = np.ascontiguousarray(np.broadcast_to(values, length), dtype)
            known = np.packbits(data == data, bitorder="little")
            buffers = [known, np.packbits(data, bitorder="little") if dtype.kind == "b" else data]
        return self.pa.Array.from_buffers(
            kind, length, [each if each is None else self.pa.py_buffer(each) for each in buffers]
        )


_STORED = {"f": np.float64, "i": np.int64, "u": np.int64, "b": np.bool_, "U": np.str_}
