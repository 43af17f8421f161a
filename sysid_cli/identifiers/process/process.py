"""Continuous-time process models, as fitted to plant tests. The choice of form and curves is our own method."""

import itertools
import math
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sysid_cli.core.errors import InputError, OptionError
from sysid_cli.core.interfaces import System, SystemIdentifier
from sysid_cli.core.lags import Column, Regressors
from sysid_cli.core.record import Array, Record
from sysid_cli.data.excitation import count_levels, count_moves
from sysid_cli.estimation.covariance import covariance
from sysid_cli.identifiers.linear._system import LinearSystem
from sysid_cli.identifiers.process._assembly import OutputPart, assembled, part_of
from sysid_cli.identifiers.process._curve_selection import CurveSearch
from sysid_cli.identifiers.process._curved import CurvedSystem
from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import Draft, Form
from sysid_cli.identifiers.process._fitting import train, with_fresh_noise
from sysid_cli.identifiers.process._layout import WeightLayout
from sysid_cli.identifiers.process._switching import SWITCHED_ON, from_switching_on

Auto = Literal["auto"]
MAX_INPUTS, FEWEST_ROWS = 20, 10
MOST_RECORDINGS = 24  # the longest are used, since each may add a first state to the weights
CHOOSING_ROWS = 3000  # the form is chosen on so many, and then trained on all
ROBUST = 5.0  # standard deviations beyond which an error counts less
SHORT_GAP = 5  # rows over which a missing input is held
MANY_MOVES = 20  # of two-level inputs, which then sweep the output over its range


class Process(SystemIdentifier):
    """For each input a gain, one to three lags and a dead time, in continuous time. BIC chooses what is `auto`."""

    order: Annotated[int, Field(ge=1, le=3)] | Auto = Field(default="auto", description="Lags, besides any integrator.")
    zero: bool | Auto = Field(default="auto", description="A lead, or an inverse response.")
    integrator: bool | Auto = Field(default="auto", description="The output ramps after a step.")
    complex_poles: bool | Auto = Field(default="auto", description="Two of the lags ring.")
    dead_time: Annotated[float, Field(ge=0, le=1e12)] | Auto = Field(
        default="auto", description="If it is known: in the time column's unit, or else in samples."
    )
    noise: Annotated[int, Field(ge=0, le=2)] | Auto = Field(
        default="auto", description="The order of the ARMA noise, which takes up drift. 0 gives an output-error fit."
    )
    initial: Literal["steady", "estimated", "auto"] = Field(
        default="auto", description="The first state of each recording. `steady` takes the rows before it as steady."
    )
    curves: bool = Field(
        default=False, description="Allow static curves of the inputs and the output, and speeds that vary with them."
    )

    picks_its_lags = runs_through_gaps = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self._forms(1.0):
            raise OptionError("complex poles need order 2 or 3, and a zero needs that or an integrator.", "order")
        return self

    def regressors(self, given: Regressors) -> Regressors:
        """It finds its own dead times."""
        return Regressors(y=[1], u={name: [0] for name in given.u} if isinstance(given.u, dict) else [0])

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if not 1 <= (count := len({column.signal for column in columns if column.role == "input"})) <= MAX_INPUTS:
            raise InputError(f"a process model needs 1 to {MAX_INPUTS} inputs, not {count}.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        return 8 * rows * (40 + 30 * len(columns))

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> System:
        self.check(columns, len(train))
        used = {column.signal for column in columns if column.role == "input"}
        record = _usable(replace(train, inputs={name: u for name, u in train.inputs.items() if name in used}))
        fitter, notes = self, []
        if self.initial == "auto" and (longer := from_switching_on(record)):
            record, notes = longer, [SWITCHED_ON]
            fitter = self if record.breaks else self.model_copy(update={"initial": "steady"})
        parts = [
            fitter._part(replace(record, y=y, outputs=(name,)))
            for name, y in zip(record.outputs, record.y.T, strict=True)
        ]
        return assembled(parts, record.step or 1.0, "; ".join(filter(None, [*notes, *map(_remark, parts)])))

    def load(self, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> System:
        return (CurvedSystem if "curves" in state else LinearSystem).from_state(columns, outputs, state)

    def _part(self, record: Record) -> OutputPart:
        if (known := np.count_nonzero(~np.isnan(record.y))) < FEWEST_ROWS:
            raise InputError(
                f"a process model needs {FEWEST_ROWS} measured rows, and '{record.outputs[0]}' has {known}."
            )
        data, (short, factor) = ProcessData.of(record), _shortened(record)
        draft = self._chosen(data if short is record else ProcessData(short, data.ranges), factor)
        if factor > 1:
            draft = with_fresh_noise(_finer(draft, factor), data, draft.noise_order)
        error, weights, _ = train(draft, data)
        early = [index for index in draft.forms if draft.at(weights).delay(index) < 0]
        errors = np.abs(error.errors(weights)[error.runs.scored])
        if early or errors.max() > 1.5 * ROBUST * np.median(errors):
            draft = draft.at(weights)
            for index in early:  # no plant answers before its input moves
                draft = replace(
                    draft.without(("delay", index)),
                    forms=draft.forms | {index: draft.forms[index]._replace(dead_time=0.0)},
                )
            error, weights, _ = train(draft, data, ROBUST)
        size = len(draft.weights)
        return part_of(WeightLayout(draft.at(weights), data), covariance(error, weights)[:size, :size])

    def _chosen(self, data: ProcessData, factor: int) -> Draft:
        forms = self._forms((data.record.step or 1.0) * factor)
        fixed = self.order != "auto" and len(data.inputs) == 1
        noise, at_rest = (
            None if self.noise == "auto" else self.noise,
            {"steady": True, "estimated": False}.get(self.initial),
        )
        selection = CurveSearch(data, dict.fromkeys(range(len(data.inputs)), forms), noise, at_rest, may_drop=not fixed)
        draft = selection.linear()
        if not self.curves:
            return draft
        levels = {index: count_levels(data.inputs[index]) for index in draft.forms}
        sweeps = any(count > 2 or count_moves(data.inputs[index]) >= MANY_MOVES for index, count in levels.items())
        return selection.curved(draft, levels, sweeps)

    def _forms(self, step: float) -> list[Form]:
        """Those that the options allow, the simplest first."""
        poles: Any = {"auto": "any", True: "complex", False: "real"}[self.complex_poles]
        dead_time, forms = None if self.dead_time == "auto" else self.dead_time / step, []
        for order, zero, integrator in itertools.product((1, 2, 3), (False, True), (False, True)):
            pairs = zip((self.order, self.zero, self.integrator), (order, zero, integrator), strict=True)
            possible = order > 1 or (poles != "complex" and zero <= integrator)
            # Beside a given order, a zero or an integrator is there only if it is asked for too.
            implied = self.order != "auto" and (
                (zero and self.zero == "auto") or (integrator and self.integrator == "auto")
            )
            if possible and not implied and all(given in ("auto", each) for given, each in pairs):
                forms.append(Form(order, zero, integrator, poles, dead_time))
        return forms


def _usable(record: Record) -> Record:
    """With the inputs held over short gaps, and without the longer gaps and all but the longest recordings."""
    index, inputs, stale = np.arange(len(record)), {}, np.zeros(len(record), bool)
    for name, values in record.inputs.items():
        latest = np.maximum.accumulate(np.where(np.isnan(values), -SHORT_GAP - 1, index))
        inputs[name] = values[latest.clip(0)]
        stale |= index - latest > np.minimum(SHORT_GAP, record.ages())
    record = (
        replace(record, inputs=inputs).take(np.flatnonzero(~stale)) if stale.any() else replace(record, inputs=inputs)
    )
    if not any(len(values) and np.ptp(values) for values in record.inputs.values()):
        raise InputError("no input ever moves, so a process model cannot be identified. Log a step in one.")
    edges = np.array([0, *record.breaks, len(record)])
    if len(edges) <= MOST_RECORDINGS + 1:
        return record
    longest = np.sort(np.argsort(np.diff(edges))[-MOST_RECORDINGS:])
    return record.take(np.concatenate([np.arange(edges[i], edges[i + 1]) for i in longest]))


def _shortened(record: Record) -> tuple[Record, int]:
    """A long record, averaged in blocks as far as its output is smooth, and then cut. Also the blocks' length."""
    if len(record) <= 4 * CHOOSING_ROWS // 3:
        return record, 1
    y, factor = record.y[:, 0], 1
    while 2 * factor <= len(record) / CHOOSING_ROWS * 1.4 and np.nanvar(
        y[20 * factor :] - y[: -20 * factor]
    ) < 0.2 * np.nanvar(y):
        factor *= 2
    ages = record.ages()
    lasts = np.flatnonzero(ages % factor == factor - 1)

    def averaged(values: Array) -> Array:
        return np.asarray(values[lasts[:, None] - np.arange(factor)].mean(axis=1))

    inputs, breaks = {name: averaged(u) for name, u in record.inputs.items()}, np.flatnonzero(ages[lasts] < factor)[1:]
    short = Record(averaged(y), inputs, record.outputs, breaks=tuple(breaks.tolist()), step=record.step)
    if len(short) > 4 * CHOOSING_ROWS // 3:
        firsts = np.linspace(0, len(short) - CHOOSING_ROWS, 20).astype(int)
        windows = [short.take(np.arange(first, first + CHOOSING_ROWS)) for first in firsts]
        short = max(
            windows,
            key=lambda each: (
                sum(np.ptp(u) > 0 for u in each.inputs.values()),
                np.nansum(np.square(each.y - np.nanmean(y))),
            ),
        )
    return short, factor


def _finer(draft: Draft, factor: int) -> Draft:
    """The same model on rows that are so many times closer."""
    forms = {
        index: form._replace(unit=form.unit * factor, dead_time=form.dead_time and form.dead_time * factor)
        for index, form in draft.forms.items()
    }
    longer = {key: x + math.log(factor) for key, x in draft.weights.items() if key[0] in ("tau", "third")}
    return replace(draft.adding(longer), forms=forms).bounded()


def _remark(part: OutputPart) -> str:
    record, forms = part.layout.data.record, part.layout.draft.forms
    silent = [f"'{name}'" for index, name in enumerate(record.inputs) if index not in forms]
    return f"no effect of {', '.join(silent)} on '{record.outputs[0]}' can be shown" if silent else ""
