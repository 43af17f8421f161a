"""What a protocol gives back."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.record import Table
from sysid_cli.evaluation.model_tables import Subject, details_of, metrics_of, tables_of
from sysid_cli.evaluation.scoring import by_output

MAX_PREDICTIONS = 50_000  # rows of the first run's predictions that are stored


class Detail(IntEnum):
    """How much is kept of a run."""

    METRICS = 0
    TABLES = 1  # and the model's small tables
    ALL = 2  # and its predictions and large tables


class Curves(NamedTuple):
    names: tuple[str, ...]
    values: Any  # a row for each name: floats for a single run, or `LANES` for several


class Outcome(NamedTuple):
    trials: Table  # a row for each run
    tables: dict[str, Table]  # of the first of these runs
    seconds_per_sample: float  # that learning took, for each run
    curves: Curves | None = None


def described(subjects: Sequence[Subject], detail: Detail) -> tuple[dict[str, float], dict[str, Table]]:
    """The metrics and tables of each output's model, together."""
    outputs, metrics = [subject.test.output for subject in subjects], [metrics_of(subject) for subject in subjects]
    names = [name for name in metrics[0] if all(name in each for each in metrics)] if metrics else []
    tables = [
        (tables_of(subject) if detail >= Detail.TABLES else {}) | (details_of(subject) if detail == Detail.ALL else {})
        for subject in subjects
    ]
    return by_output({name: [each[name] for each in metrics] for name in names}, outputs), stacked(tables, outputs)


def stacked(tables: Sequence[dict[str, Table]], outputs: Sequence[str]) -> dict[str, Table]:
    """Each output's tables, one below another. With several, an `output` column tells them apart."""
    if len(outputs) == 1:
        return tables[0]
    parts: dict[str, list[Table]] = {}
    for output, own in zip(outputs, tables, strict=True):
        for name, table in own.items():
            parts.setdefault(name, []).append({"output": np.full(length_of(table), output)} | table)
    return {name: concatenate(each) for name, each in parts.items()}


def length_of(table: Table) -> int:
    return len(next(iter(table.values())))


def concatenate(tables: list[Table]) -> Table:
    """Tables one below another. A column that one lacks is filled with NaN or empty text."""
    kinds = {name: np.asarray(column).dtype.kind for table in tables for name, column in table.items()}
    return {
        name: np.concatenate(
            [t[name] if name in t else np.full(length_of(t), "" if kind == "U" else np.nan) for t in tables]
        )
        for name, kind in kinds.items()
    }
