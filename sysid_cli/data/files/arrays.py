"""The numeric variables of MATLAB, Octave, NumPy, HDF5 and WAV files, as named columns."""

import functools
import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sysid_cli.core.errors import InputError

MAX_COLUMNS = 100_000
MAX_DEPTH = 32
NamedColumn = tuple[str, Callable[[], Any]]  # its values are read only if it is chosen


def read_variables(path: Path) -> Any:
    """An array or a mapping of variables, or None if the file's content is of another kind."""
    with path.open("rb") as file:
        start = file.read(520)
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        return np.load(path, allow_pickle=False)
    if suffix == ".wav":
        return _sound(path)
    if b"\x89HDF" in (start[:4], start[512:516]):  # MATLAB 7.3 puts a header of its own first
        import h5py

        return h5py.File(path, "r")
    if suffix == ".mat" and b"\0" in start:
        from scipy.io import loadmat

        return loadmat(path, simplify_cells=True)
    if re.search(rb"(?m)^# name: .*\n# type: ", start):
        blocks = re.findall(
            r"(?m)^# name: (.*)\n# type: matrix\n# rows.*\n# columns.*\n([^#]+)", path.read_text("utf-8")
        )
        return {name: np.loadtxt(io.StringIO(rows.replace("NA", "NaN"))) for name, rows in blocks}
    return None


def _sound(path: Path) -> Any:
    """A column for each channel, with full scale at ±1."""
    from scipy.io import wavfile

    with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # about tags that it skips
        samples = wavfile.read(path)[1]
    if samples.dtype.kind == "f":
        return samples.astype(float)
    return samples / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")


def named_columns(value: Any, name: str = "", depth: int = 0) -> Iterator[NamedColumn]:
    """A vector keeps its name, a matrix `m` gives `m_1`, `m_2`, ..., and a struct or a group `s` gives `s.field`."""
    if depth > MAX_DEPTH:
        raise InputError(f"variables are nested more than {MAX_DEPTH} levels deep, or a group holds itself.")
    fields = value if isinstance(value, Mapping) else getattr(getattr(value, "dtype", None), "names", None)
    if fields is not None:
        for field in fields:
            # What another file holds would escape the checksum of this one.
            is_link = hasattr(value, "visit") and hasattr(value.get(field, getlink=True), "filename")
            if not field.startswith(("__", "#")) and not is_link:
                yield from named_columns(value[field], f"{name}.{field}".lstrip("."), depth + 1)
    elif (items := _items(value)) is not None:
        if items and all(isinstance(item, dict) for item in items):  # a struct array
            for field in items[0]:
                yield from named_columns([item.get(field) for item in items], f"{name}.{field}", depth + 1)
        elif all(getattr(item, "size", 0) == 1 or np.isscalar(item) for item in items):
            yield from named_columns(np.array([np.ravel(item)[0] for item in items]), name, depth + 1)
        else:
            for number, item in enumerate(items, 1):
                yield from named_columns(item, f"{name}_{number}", depth + 1)
    elif hasattr(value, "dtype") and value.dtype.kind in "biufMm" and (value.size or 0) > 1:
        matlab_class = getattr(value, "attrs", {}).get("MATLAB_class")
        if matlab_class is None or (matlab_class != b"char" and "MATLAB_object_decode" not in value.attrs):
            yield from _signals(value, name, reverse=matlab_class is not None)


def _items(value: Any) -> list[Any] | None:
    """The elements of a cell array or a struct array. MATLAB 7.3 stores references to them."""
    if isinstance(value, list):
        return value
    if getattr(value, "dtype", None) != np.dtype(object):
        return None
    items = list(np.ravel(value[()]))
    return [value.file[item] for item in items if not isinstance(item, bytes)] if hasattr(value, "file") else items


def _signals(array: Any, name: str, reverse: bool) -> Iterator[NamedColumn]:
    """Time runs along the longest axis. Of the others, the first varies fastest."""
    shape = [size for size in array.shape[:: -1 if reverse else 1] if size > 1]
    axis = int(np.argmax(shape))
    channels = shape[:axis] + shape[axis + 1 :]
    if np.prod(channels) > MAX_COLUMNS:
        return

    @functools.cache
    def by_channel() -> Any:
        values = np.squeeze(array[()])
        return np.moveaxis(values.T if reverse else values, axis, -1)

    def column(index: tuple[int, ...]) -> Any:
        return by_channel()[index]

    for backwards in np.ndindex(*channels[::-1]):
        index = backwards[::-1]
        yield "_".join(filter(None, [name, *(str(each + 1) for each in index)])), functools.partial(column, index)
