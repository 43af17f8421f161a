"""How a rule base grew, and where its rules ended."""

from typing import NamedTuple

import numpy as np

from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers.kernel._clusters import shapes
from sysid_cli.identifiers.kernel._dictionary import Structs
from sysid_cli.identifiers.kernel._moments import COUNT
from sysid_cli.identifiers.kernel._rules import RuleBase

MAX_NOTES = 500


class GrowthHistory(NamedTuple):
    """An entry for each note and rule."""

    seen: Indices  # how many rows had been learnt
    rule: Indices
    centres: Indices
    width: Array


class Ellipsoids(NamedTuple):
    """In the user's units, with an entry for each rule."""

    rule: Indices
    centres: Array
    covariances: Array


class Note(NamedTuple):
    seen: int
    heads: Structs


class History:
    """Notes of the rules, ever further apart, so that a long stream takes no more memory than a short one."""

    def __init__(self) -> None:
        self.notes: list[Note] = []
        self.spacing = 1

    def note(self, rules: RuleBase) -> None:
        if not self.notes or rules.moments[COUNT, 0] >= self.notes[-1].seen + self.spacing:
            self.notes.append(_note(rules))
        if len(self.notes) > MAX_NOTES:
            self.notes = self.notes[::2]
            self.spacing = 2 * self.notes[-1].seen // MAX_NOTES

    def growth(self, rules: RuleBase) -> GrowthHistory:
        last = _note(rules)
        seen, heads = zip(*(note for note in self.notes if note.seen < last.seen), last, strict=True)
        head = np.concatenate(heads)
        width = head["width"] if rules.structure.kernels else np.full(len(head), np.nan)
        counts = np.repeat(seen, [len(each) for each in heads])
        return GrowthHistory(counts, head["name"], head["terms"] - rules.inputs - 1, width)


def _note(rules: RuleBase) -> Note:
    return Note(int(rules.moments[COUNT, 0]), rules.models.head[: len(rules)].copy())


def clusters_of(rules: RuleBase) -> Ellipsoids:
    count = len(rules)
    centres = rules.shift + rules.clusters.centres[:count] * rules.spreads()
    axes = shapes(rules.clusters, count) * rules.spreads()
    return Ellipsoids(rules.models.head["name"][:count], centres, axes.swapaxes(1, 2) @ axes)
