"""How a rule base grew, as tables for the figures."""

from typing import Any

import numpy as np

from sysid_cli.core.lags import Regression
from sysid_cli.core.record import Table
from sysid_cli.identifiers._kernel.clusters import shapes
from sysid_cli.identifiers._kernel.moments import COUNT
from sysid_cli.identifiers._kernel.rules import RuleBase

MAX_NOTES = 500
MAX_POINTS = 3000


class History:
    """Notes of the rules, ever further apart, so that a long stream takes no more memory than a short one."""

    def __init__(self) -> None:
        self.notes: list[tuple[int, Any]] = []
        self.spacing = 1

    def note(self, rules: RuleBase) -> None:
        if not self.notes or rules.moments[COUNT, 0] >= self.notes[-1][0] + self.spacing:
            self.notes.append(_note(rules))
        if len(self.notes) > MAX_NOTES:
            self.notes = self.notes[::2]
            self.spacing = 2 * self.notes[-1][0] // MAX_NOTES

    def table(self, rules: RuleBase, train: Regression) -> Table:
        """A row for each note and rule."""
        last = _note(rules)
        seen, heads = zip(*(note for note in self.notes if note[0] < last[0]), last, strict=True)
        head = np.concatenate(heads)
        return {
            "step": np.repeat(train.rows[np.array(seen) - 1], [len(each) for each in heads]),
            "rule": head["name"],
            "centres": head["terms"] - rules.inputs - 1,
            "width": head["width"] if rules.structure.kernels else np.full(len(head), np.nan),
        }


def _note(rules: RuleBase) -> tuple[int, Any]:
    return int(rules.moments[COUNT, 0]), rules.models.head[: len(rules)].copy()


def cluster_tables(rules: RuleBase, train: Regression) -> dict[str, Table]:
    """The final clusters and some of the rows, in the user's units, seen along two regressors."""
    if rules.inputs < 2:
        return {}
    points = train.x[:: -(-len(train) // MAX_POINTS)]
    # The first regressor, and the one that is least like it.
    likeness = np.abs(np.atleast_2d(np.corrcoef(points.T))[0, 1:])
    pair = [0, 1 + int(np.nan_to_num(likeness, nan=2.0).argmin())]
    count = len(rules)
    centres = (rules.shift + rules.clusters.centres[:count] * rules.spreads())[:, pair]
    axes = (shapes(rules.clusters, count) * rules.spreads())[:, :, pair]
    covariances = axes.swapaxes(1, 2) @ axes
    clusters = {
        "rule": rules.models.head["name"][:count],
        "x_name": np.full(count, train.columns[pair[0]].name),
        "y_name": np.full(count, train.columns[pair[1]].name),
        "x": centres[:, 0],
        "y": centres[:, 1],
        "xx": covariances[:, 0, 0],
        "xy": covariances[:, 0, 1],
        "yy": covariances[:, 1, 1],
    }
    return {"clusters": clusters, "cluster_points": {"x": points[:, pair[0]], "y": points[:, pair[1]]}}
