"""Finished work on disk, so that a rerun does only what is missing."""

import json
import math
import os
import re
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sysid_cli.experiment.storage.blocks import MAX_BLOCK, RunBlock, block_at, merge, sibling
from sysid_cli.runtime.files import sync

SAVE_EVERY = 1.0  # seconds
FILE_NAME = re.compile(r"([0-9a-f]+)-(\d+)-(\d+)\.piece")
WHOLE, FAILING = b"+", b"-"


class BlockStore:
    """Pieces by the key of their method. Neighbours are merged, so there are few files however many runs.

    A piece is written in place: its checksum tells if a kill or a power cut left only a part.
    """

    def __init__(self, folder: Path, retry_failures: bool = True) -> None:
        self.folder = folder
        self.reusable = (WHOLE,) if retry_failures else (WHOLE, FAILING)
        self.unchecked: dict[str, list[range]] = {}
        self.blocks: dict[str, set[range]] = {}
        self.ends: dict[str, set[int]] = {}
        self.unsaved: dict[tuple[str, range], RunBlock] = {}
        self.superseded: dict[str, set[range]] = {}
        self.failing: set[tuple[str, range]] = set()
        self.saved_at = time.monotonic()
        for file in piece_files(folder):
            key, start, stop = file.stem.split("-")
            self.unchecked.setdefault(key, []).append(range(int(start), int(stop)))

    def want(self, counts: Iterable[tuple[str, int]]) -> None:
        """Says how many runs of each key will be read. A method can stand at sweep points with different counts."""
        for key, runs in counts:
            self.ends.setdefault(key, set()).add(runs)

    def missing(self, key: str) -> tuple[range, ...]:
        """The stretches of wanted runs that no piece covers. None reaches across a wanted count."""
        stretches, start = [], 0
        covered = self._cover(key, max(self.ends[key]))
        for stop, resume in sorted([(b.start, b.stop) for b in covered] + [(end, end) for end in self.ends[key]]):
            if start < stop:
                stretches.append(range(start, stop))
            start = resume
        return tuple(stretches)

    def pieces(self, key: str, runs: int) -> Iterator[RunBlock]:
        """The pieces that there are of the first `runs` runs, in order."""
        return (self._get(key, block) for block in self._cover(key, runs))

    def add(self, key: str, piece: RunBlock) -> None:
        held, parts = self._held(key), []
        if piece.has_failures():
            # It stays apart, so that the next run tries only these again.
            self.failing.add((key, piece.runs))
        else:
            block = piece.runs
            while len(block) < MAX_BLOCK and (other := sibling(block)) in held and (key, other) not in self.failing:
                block = range(min(block.start, other.start), max(block.stop, other.stop))
                if not self._fits(key, block):
                    break
                parts.append(other)
        if parts:
            piece = merge(sorted([piece, *(self._get(key, part) for part in parts)], key=lambda each: each.runs.start))
        self.unsaved[key, piece.runs] = piece
        held.add(piece.runs)
        for part in parts:
            held.remove(part)
            if self.unsaved.pop((key, part), None) is None:
                self.superseded.setdefault(key, set()).add(part)

    def save_if_due(self) -> None:
        if time.monotonic() - self.saved_at > SAVE_EVERY:
            self.save()

    def save(self) -> None:
        for (key, block), piece in list(self.unsaved.items()):
            file = self._file(key, block)
            file.write_bytes(_encode(piece, file.name))
            if parts := [part for part in self.superseded.get(key, ()) if part.start in block]:
                sync(file)  # older work is about to be deleted
                for part in parts:
                    self._file(key, part).unlink(missing_ok=True)
                    self.superseded[key].remove(part)
            del self.unsaved[key, block]
        self.saved_at = time.monotonic()

    def _fits(self, key: str, block: range) -> bool:
        """Sums over a block cannot be taken apart, so one that reaches across a wanted count is of no use."""
        return not any(block.start < end < block.stop for end in self.ends[key])

    def _cover(self, key: str, runs: int) -> list[range]:
        """Stored blocks within the first `runs` runs that do not overlap, the largest where some do."""
        covered: list[range] = []
        for block in sorted(self._held(key), key=lambda block: (block.start, -block.stop)):
            if block.stop <= runs and (not covered or block.start >= covered[-1].stop) and self._fits(key, block):
                covered.append(block)
        return covered

    def _held(self, key: str) -> set[range]:
        held = self.blocks.setdefault(key, set())
        for block in self.unchecked.pop(key, ()):
            file = self._file(key, block)
            content = file.read_bytes()
            aligned = block and block == block_at(block.start, block.stop)
            if aligned and _is_intact(content, file.name) and content[4:5] in self.reusable:
                held.add(block)
            else:
                file.unlink()
        return held

    def _get(self, key: str, block: range) -> RunBlock:
        if (key, block) in self.unsaved:
            return self.unsaved[key, block]
        file = self._file(key, block)
        content = file.read_bytes()
        if not _is_intact(content, file.name):
            raise OSError(f"{file} was damaged during the run")
        return _decode(content, block)

    def _file(self, key: str, block: range) -> Path:
        return self.folder / f"{key}-{block.start}-{block.stop}.piece"


def piece_files(folder: Path) -> list[Path]:
    return [folder / name for name in os.listdir(folder) if FILE_NAME.fullmatch(name)]  # noqa: PTH208


def _encode(piece: RunBlock, name: str) -> bytes:
    """A checksum, a mark, a line of JSON that lists the arrays, then their bytes. `np.savez` is ten times slower."""
    groups = {"": piece.sums} | piece.tables
    arrays = [(group, name, array) for group, columns in groups.items() for name, array in columns.items()]
    header = json.dumps([(group, name, array.dtype.str, array.shape) for group, name, array in arrays])
    mark = FAILING if piece.has_failures() else WHOLE
    body = b"".join([mark, header.encode(), b"\n", *(array.tobytes() for _, _, array in arrays)])
    return _checksum(body, name) + body


def _checksum(body: bytes | memoryview, name: str) -> bytes:
    """It covers the name too, so that a piece cannot pass for another."""
    return zlib.crc32(body, zlib.crc32(name.encode())).to_bytes(4)


def _is_intact(content: bytes, name: str) -> bool:
    return _checksum(memoryview(content)[4:], name) == content[:4]


def _decode(content: bytes, runs: range) -> RunBlock:
    offset = content.index(b"\n", 5) + 1
    groups: dict[str, dict[str, np.ndarray]] = {"": {}}
    for group, name, dtype, shape in json.loads(content[5:offset]):
        array = np.frombuffer(content, dtype, math.prod(shape), offset)
        groups.setdefault(group, {})[name] = array.reshape(shape).copy()  # a view would keep all of `content`
        offset += array.nbytes
    sums = groups.pop("")
    return RunBlock(runs, groups, sums)
