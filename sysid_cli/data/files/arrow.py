"""Into and out of Arrow arrays, through their buffers.

pyarrow's own conversions import pandas, which takes longer than reading and predicting a small file.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def text_cells(texts: Sequence[str]) -> pa.Array:
    items = [text.encode(errors="replace") for text in texts]
    ends = np.cumsum([0, *map(len, items)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(items), pa.py_buffer(ends), pa.py_buffer(b"".join(items)))


def number_cells(values: NDArray[Any]) -> pa.Array:
    """Of numbers or dates, with null for NaN and NaT."""
    buffers = np.packbits(values == values, bitorder="little"), np.ascontiguousarray(values).view(np.uint8)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [*map(pa.py_buffer, buffers)])


def as_numpy(cells: pa.Array | pa.ChunkedArray, missing: np.generic) -> NDArray[Any]:
    """A copy, with `missing` for each null. The cells must have its type."""
    values, start = np.empty(len(cells), missing.dtype), 0
    for chunk in filter(len, getattr(cells, "chunks", [cells])):
        (validity, data), part = chunk.buffers(), values[start : (start := start + len(chunk))]
        part[:] = np.frombuffer(data, missing.dtype, len(chunk), chunk.offset * missing.itemsize)
        if chunk.null_count:
            known = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[chunk.offset :]
            part[known[: len(chunk)] == 0] = missing
    return values
