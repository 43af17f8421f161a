"""Finished work on disk, so that a rerun does only what is missing."""

import json
import re
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sysid_cli.core.files import replacing
from sysid_cli.experiment.piece import MAX_BLOCK, Piece, block_at, merge, sibling

SAVE_EVERY = 1.0  # seconds: the most finished work that a crash can lose
FILE_NAME = re.compile(r"([0-9a-f]+)-(\d+)-(\d+)\.piece")


class PieceStore:
    """Pieces by the key of their method. Neighbours are merged, so there are few files however many runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.blocks: dict[str, set[range]] = {}
        self.unsaved: dict[tuple[str, range], Piece] = {}
        self.superseded: list[Path] = []
        self.failing: set[tuple[str, range]] = set()
        self.checked: set[str] = set()
        self.saved_at = time.monotonic()
        for file in folder.glob("*.piece"):
            if match := FILE_NAME.fullmatch(file.name):
                self.blocks.setdefault(match[1], set()).add(range(int(match[2]), int(match[3])))

    def missing(self, key: str, runs: int) -> tuple[range, ...]:
        """The stretches of the first `runs` runs that no piece covers."""
        covered = self._cover(key, runs)
        ends = zip([0, *(each.stop for each in covered)], [*(each.start for each in covered), runs], strict=True)
        return tuple(range(start, stop) for start, stop in ends if start < stop)

    def pieces(self, key: str, runs: int) -> Iterator[Piece]:
        """The pieces that there are of the first `runs` runs, in order."""
        return (self._get(key, block) for block in self._cover(key, runs))

    def add(self, key: str, piece: Piece) -> None:
        held = self.blocks.setdefault(key, set())
        if piece.has_failures():
            # It stays apart, so that the next run tries only these again.
            self.failing.add((key, piece.runs))
        else:
            while len(piece.runs) < MAX_BLOCK and (other := sibling(piece.runs)) in held:
                if (key, other) in self.failing:
                    break
                piece = merge(sorted([piece, self._get(key, other)], key=lambda each: each.runs.start))
                held.remove(other)
                self.unsaved.pop((key, other), None)
                self.superseded.append(self._file(key, other))
        held.add(piece.runs)
        self.unsaved[key, piece.runs] = piece
        if time.monotonic() - self.saved_at > SAVE_EVERY:
            self.save()

    def save(self) -> None:
        for (key, block), piece in self.unsaved.items():
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._file(key, block)) as draft:
                draft.write_bytes(_encode(piece))
        for file in self.superseded:
            file.unlink(missing_ok=True)
        self.unsaved, self.superseded, self.saved_at = {}, [], time.monotonic()

    def _cover(self, key: str, runs: int) -> list[range]:
        """Stored blocks within the first `runs` runs that do not overlap, the largest where some do."""
        held = self.blocks.setdefault(key, set())
        if key not in self.checked:
            self.checked.add(key)
            held -= {block for block in held if not self._is_reusable(key, block)}
        covered: list[range] = []
        for block in sorted(held, key=lambda block: (block.start, -block.stop)):
            if block.stop <= runs and (not covered or block.start >= covered[-1].stop):
                covered.append(block)
        return covered

    def _is_reusable(self, key: str, block: range) -> bool:
        try:
            reusable = block == block_at(block.start, block.stop) and not self._get(key, block).has_failures()
        except (OSError, ValueError):
            reusable = False
        return reusable

    def _get(self, key: str, block: range) -> Piece:
        return self.unsaved.get((key, block)) or _decode(self._file(key, block).read_bytes(), block)

    def _file(self, key: str, block: range) -> Path:
        return self.folder / f"{key}-{block.start}-{block.stop}.piece"


def _encode(piece: Piece) -> bytes:
    """A checksum, a line of JSON that lists the arrays, then their bytes. `np.savez` is ten times slower."""
    groups = {"": piece.sums} | piece.tables
    arrays = [(group, name, array) for group, columns in groups.items() for name, array in columns.items()]
    header = json.dumps([(group, name, array.dtype.str, array.shape) for group, name, array in arrays])
    body = b"".join([header.encode(), b"\n", *(array.tobytes() for _, _, array in arrays)])
    return zlib.crc32(body).to_bytes(4) + body


def _decode(content: bytes, runs: range) -> Piece:
    if zlib.crc32(content[4:]).to_bytes(4) != content[:4]:
        raise ValueError("damaged piece")
    offset = content.index(b"\n", 4) + 1
    groups: dict[str, dict[str, np.ndarray]] = {"": {}}
    for group, name, dtype, shape in json.loads(content[4:offset]):
        array = np.frombuffer(content, dtype, int(np.prod(shape)), offset)
        groups.setdefault(group, {})[name] = array.reshape(shape)
        offset += array.nbytes
    sums = groups.pop("")
    return Piece(runs, groups, sums)
