"""Column types that some releases of pyarrow can hold but not compute with."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from sysid_cli.data.files.arrow import as_numpy, number_cells, text_cells
from sysid_cli.data.measured import read_record

STAMPS = pd.date_range("2024-03-01 10:00", periods=30, freq="h")
Y = np.random.default_rng(0).normal(size=30).round(3)


def test_stamps_with_a_fixed_offset_keep_their_wall_clock(monkeypatch):
    monkeypatch.delattr(pc, "local_timestamp")  # in pyarrow 16 it knows named zones alone
    record = read_record([pd.DataFrame({"t": STAMPS.tz_localize("+05:30"), "y": Y})], "y", [], time="t")
    assert np.array_equal(record.time, STAMPS.to_numpy())


@pytest.mark.parametrize("encoded", [False, True])
def test_string_views_are_read_as_text(encoded):
    def views(values):
        texts = pa.array(list(map(str, values)), pa.string_view())
        return pa.chunked_array([pa.DictionaryArray.from_arrays(np.arange(30), texts) if encoded else texts])

    record = read_record([{"t": views(STAMPS), "y": views(Y)}], "y", [], time="t")
    assert np.array_equal(record.y[:, 0], Y)
    assert np.array_equal(record.time, STAMPS.to_numpy())


@pytest.mark.parametrize("missing", [np.float64("nan"), np.datetime64("NaT", "ns")])
def test_buffers_convert_as_pyarrow_does(missing):
    values = np.arange(40).astype(missing.dtype)
    values[[0, 9, 17, 39]] = missing
    assert number_cells(values[::3]).equals(pa.array(values[::3], from_pandas=True))
    cells = pa.array(values, from_pandas=True)
    np.testing.assert_array_equal(as_numpy(pa.chunked_array([cells[3:11], cells[:0], cells[11:]]), missing), values[3:])
    assert text_cells(["", "1,5", "°C"]).to_pylist() == ["", "1,5", "°C"]
