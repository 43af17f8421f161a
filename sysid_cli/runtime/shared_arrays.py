"""Sending a value to workers without its large arrays, such as a measured record, which each worker gets once."""

import hashlib
import io
import pickle
from typing import Any, NamedTuple

import numpy as np

LARGE = 1 << 15  # bytes

_held: dict[str, np.ndarray] = {}  # on a worker: the arrays of the last message that brought any


class ArraysNeeded(Exception):
    """The worker does not hold the message's arrays yet: send it again, with them."""


class Message(NamedTuple):
    pickled: bytes
    arrays: dict[str, np.ndarray]  # by digest

    def open(self) -> Any:
        global _held
        arrays = _held = self.arrays or _held  # another thread of a Dask worker may replace `_held` meanwhile
        return _Unpickler(self.pickled, arrays).load()


class Packer:
    def __init__(self) -> None:
        # By id. Holding the array keeps its id from being used again.
        self.digests: dict[int, tuple[str, np.ndarray]] = {}

    def pack(self, value: Any, with_arrays: bool) -> Message:
        stream = io.BytesIO()
        pickler = _Pickler(stream, self.digests)
        pickler.dump(value)
        return Message(stream.getvalue(), pickler.arrays if with_arrays else {})


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, digests: dict[int, tuple[str, np.ndarray]]) -> None:
        super().__init__(stream)
        self.digests = digests
        self.arrays: dict[str, np.ndarray] = {}

    def persistent_id(self, value: Any) -> str | None:
        if type(value) is not np.ndarray or value.nbytes < LARGE:
            return None
        if id(value) not in self.digests:
            self.digests[id(value)] = hashlib.sha256(pickle.dumps(value)).hexdigest(), value
        digest, _ = self.digests[id(value)]
        self.arrays[digest] = value
        return digest


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, arrays: dict[str, np.ndarray]) -> None:
        super().__init__(io.BytesIO(pickled))
        self.arrays = arrays

    def persistent_load(self, digest: str) -> np.ndarray:
        if digest not in self.arrays:
            raise ArraysNeeded
        return self.arrays[digest]
