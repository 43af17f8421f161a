"""Logs that begin as a plant at rest is switched on, so that their first row already holds the inputs' first step."""

import math
from dataclasses import replace

import numpy as np

from sysid_cli.core.record import Array, Record
from sysid_cli.data.excitation import rows_before_a_move
from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import Form
from sysid_cli.identifiers.process._rarity import RARE
from sysid_cli.identifiers.process._selection import FormSearch

SWITCHED_ON = "the log begins as the plant is switched on, so the inputs are taken as 0 before it"
EDGE = 0.05  # of an output's span: it starts so near its lowest or highest value
LEAVES = 0.1  # and goes so far from there before any input moves
NEAR_ZERO, HOLD = 3, 10  # an input's spans, and the rows for which a setting is held
ROWS = 1500  # that are enough to judge by
FORMS = [Form(1), Form(2, poles="real")]


def from_switching_on(record: Record, rows: int = 1) -> Record | None:
    """The record after so many rows with the inputs off and no outputs, if that explains its start.

    It must do so better than a steady start, and about as well as any first state could.
    """
    first = record.head(record.breaks[0]) if record.breaks else record
    if not _leaves_by_itself(first) or any(np.isnan(u).any() for u in first.inputs.values()):
        return None
    if not (names := [name for name, u in first.inputs.items() if _may_be_off(u)]):
        return None
    every = math.ceil(len(first) / ROWS)
    short = Record(first.y[::every], {name: u[::every] for name, u in first.inputs.items()}, first.outputs)
    score = _score(_off_before(short, names, 1), at_rest=True)
    margin = RARE * math.log(len(short)) * len(short.outputs)
    if score + margin < _score(short, at_rest=True) and score - margin < _score(short, at_rest=False):
        return _off_before(record, names, rows)
    return None


def _may_be_off(u: Array) -> bool:
    """A setting may have been 0. A measurement that stays far from 0, as a room's temperature does, was not."""
    is_setting = np.count_nonzero(np.diff(u)) < len(u) / HOLD
    return bool(u[0] > 0 and u.min() >= 0 and np.ptp(u) > 0 and (is_setting or u.min() < NEAR_ZERO * np.ptp(u)))


def _leaves_by_itself(record: Record) -> bool:
    """Whether an output leaves an end of its range before any input is seen to move."""
    low, high, first = np.fmin.reduce(record.y), np.fmax.reduce(record.y), record.y[0]
    at_edge = np.minimum(first - low, high - first) < EDGE * (high - low)
    if not at_edge.any():
        return False
    opening = record.y[: rows_before_a_move(record) + 1]
    return bool((at_edge & (np.fmax.reduce(np.abs(opening - first)) > LEAVES * (high - low))).any())


def _off_before(record: Record, names: list[str], rows: int) -> Record:
    longer = record.take(np.r_[[0] * rows, : len(record)])
    longer.y[:rows] = np.nan
    for name in names:
        longer.inputs[name][:rows] = 0.0
    return replace(longer, breaks=tuple(row + rows for row in record.breaks))


def _score(record: Record, at_rest: bool) -> float:
    forms = dict.fromkeys(range(len(record.inputs)), FORMS)
    outputs = [ProcessData.of(Record(y, record.inputs)) for y in record.y.T if not np.isnan(y).all()]
    return sum(FormSearch(data, forms, 1, at_rest, may_drop=True).stepwise(at_rest).score for data in outputs)
