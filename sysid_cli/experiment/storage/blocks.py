"""The results of one method over a block of runs, and how blocks add up.

Curves are summed over runs along one fixed binary tree: (0 + 1) + (2 + 3), and so on. A block is a node of
that tree, so its length is a power of two and its start a multiple of that. Blocks can then be of any size,
from any worker or an earlier day, and the sums are the same to the last bit.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from sysid_cli.core.record import Array, Table
from sysid_cli.evaluation.outcome import concatenate

MAX_BLOCK = 8192  # runs
MAX_MESSAGE = 300  # characters


@dataclass(frozen=True)
class RunBlock:
    runs: range
    tables: dict[str, Table]  # "trials", and any that the model adds; each has a `run` column
    # `step`, `runs` (how many are summed) and, for each curve, its sum over its sum of squares.
    # Empty if no run gave a curve.
    sums: dict[str, Array] = field(default_factory=dict)

    def has_failures(self) -> bool:
        return bool((self.tables["trials"]["status"] == "failed").any())


def block_at(start: int, stop: int, largest: int = MAX_BLOCK) -> range:
    """The longest block that begins at `start` and ends by `stop`."""
    size = 1 << (min(stop - start, largest).bit_length() - 1)
    return range(start, start + min(size, start & -start or size))


def blocks(runs: range, largest: int) -> Iterator[range]:
    start = runs.start
    while start < runs.stop:
        yield (block := block_at(start, runs.stop, largest))
        start = block.stop


def sibling(block: range) -> range:
    start = block.start ^ len(block)
    return range(start, start + len(block))


class CurveSums:
    """Adds up the sums of consecutive blocks, holding no more than one for each level of the tree."""

    def __init__(self) -> None:
        self.stack: list[tuple[range, dict[str, Array]]] = []

    def add(self, runs: range, sums: dict[str, Array]) -> None:
        while self.stack and self.stack[-1][0] == sibling(runs):
            left, left_sums = self.stack.pop()
            runs, sums = range(left.start, runs.stop), _add(left_sums, sums)
        self.stack.append((runs, sums))

    def total(self) -> dict[str, Array]:
        total: dict[str, Array] = {}
        for _, sums in self.stack:
            total = _add(total, sums)
        return total


def merge(pieces: Iterable[RunBlock]) -> RunBlock:
    """Consecutive pieces that fill a block, as one."""
    curves, parts = CurveSums(), list(pieces)
    for piece in parts:
        curves.add(piece.runs, piece.sums)
    [(runs, sums)] = curves.stack
    return RunBlock(runs, join_tables(parts), sums)


def join_tables(pieces: Iterable[RunBlock]) -> dict[str, Table]:
    tables: dict[str, list[Table]] = {}
    for piece in pieces:
        for name, table in piece.tables.items():
            tables.setdefault(name, []).append(table)
    return {name: concatenate(parts) if parts[1:] else parts[0] for name, parts in tables.items()}


def lost(runs: range, status: str, message: str) -> RunBlock:
    """Trials that gave no result."""
    columns = {"status": status, "message": message[:MAX_MESSAGE]}
    trials = {name: np.full(len(runs), text) for name, text in columns.items()}
    return RunBlock(runs, {"trials": {"run": np.array(runs)} | trials})


def _add(left: dict[str, Array], right: dict[str, Array]) -> dict[str, Array]:
    if not left or not right:
        return left or right
    return left | right | {name: left[name] + right[name] for name in left if name in right and name != "step"}
