"""Which lags are worth trying: model orders, dead times and seasons."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.lags import MAX_LAG, Column, Regressors, complete_rows, regressions
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.identifiers.sparse._model import SparseModel
from sysid_cli.identifiers.sparse.two_stage import TwoStage

ORDERS = (1, 2, 3, 5, 7, 10, 14)
SPREAD = (1, 2, 4, 7, 12, 20, 32)  # for a plant that is slow beside its sampling
ROWS_PER_LAG = 40  # a longer memory cannot be learnt
MEMORIES = ((50, 1 / 8), (240, 1 / 16))  # of models without feedback: the most lags, and share of the rows
MAX_REACH = 400  # of the look for dead times and unknown seasons
# Among hundreds of lags, some reach four standard errors by chance.
SIGNIFICANT = 4.5
LOOSE = 1000.0  # a margin, in spans of the output, that holds nothing
DAY = 86_400.0


class LagSets(NamedTuple):
    lags: list[Regressors]
    memories: list[Regressors]  # long runs of the inputs' lags alone
    rows: Indices  # those for which all of these lags are known


def find_structure(
    record: Record, periods: list[int], starts: dict[str, int] | None = None, earliest: int = 0, reach: int = 0
) -> LagSets:
    """Lags are tried only while they leave most rows usable, so that all can be compared on the same rows.

    `starts` holds the lag at which a first guess has each input act, and that guess needs `reach` rows of history.
    No input gets a lag before the `earliest`.
    """
    usable = shortest = complete_rows(record, window(record, 1).columns(record)) & (record.ages() >= reach)
    lags: list[Regressors] = []
    for each in _proposals(record, periods, starts or {}):
        if earliest and isinstance(each.u, dict):
            later = {name: [lag + max(earliest - min(own), 0) for lag in own] for name, own in each.u.items()}
            each = each.model_copy(update={"u": later})
        columns = each.columns(record)
        left = usable & complete_rows(record, columns)
        share = (
            0.6 if any(lag >= min(periods, default=MAX_LAG) for lag in each.output_lags) or _has_holes(record) else 0.8
        )
        enough = left.sum() >= max(share * shortest.sum(), 4 * len(columns))
        if each not in lags and (enough or not lags):
            usable = left
            lags.append(each)
    return LagSets([each for each in lags if each.y], [each for each in lags if not each.y], np.flatnonzero(usable))


def window(record: Record, order: int, starts: dict[str, int] | None = None) -> Regressors:
    """So many past outputs, and one more value of each input from its start."""
    first = {name: (starts or {}).get(name, 0) for name in record.inputs}
    inputs = {name: list(range(start, start + order + 1)) for name, start in first.items()}
    return Regressors(y=list(range(1, order + 1)), u=inputs)


def first_lags(lags: Regressors) -> dict[str, int]:
    return {name: min(each) for name, each in lags.u.items()} if isinstance(lags.u, dict) else {}


def lags_of(columns: list[Column], like: Regressors | None = None) -> Regressors:
    """The lags among these columns, with the calendar of `like`."""
    inputs: dict[str, list[int]] = {}
    for column in sorted(set(columns)):
        if column.role == "input":
            inputs.setdefault(column.signal, []).append(column.lag)
    outputs = sorted({column.lag for column in columns if column.role == "output"})
    return Regressors(y=outputs, u=inputs, calendar=like.calendar if like else {})


def margins(record: Record, errors: Array | None) -> tuple[float, float] | None:
    """How far below and above its range a model may predict, if the output saturates: not at all at that end.

    `errors` are those of a linear model's free run, which shows where the output would have gone.
    """
    linear = [None] * len(record.outputs) if errors is None else (record.y - errors).T
    pairs = list(zip(record.y.T, linear, strict=True))
    ends = [
        all(_saturates(sign * y, each if each is None else sign * each, record) for y, each in pairs)
        for sign in (-1, 1)
    ]
    return (LOOSE * (not ends[0]), LOOSE * (not ends[1])) if any(ends) else None


def _saturates(y: Array, linear: Array | None, record: Record) -> bool:
    """Whether the output stays at its top, far longer than at a smooth peak, while the inputs ask for more or less."""
    noise = 0.6 * np.nanmedian(np.abs(np.diff(y, 2)))
    top, span = np.nanmax(y), np.nanmax(y) - np.nanmin(y)
    band = float(np.clip(6 * noise, 0.005 * span, 0.08 * span))
    at_top = y >= top - band
    if at_top.sum() < max(0.02 * len(y), 10, 3.5 * (~at_top & (y >= top - 2 * band)).sum()):
        return False
    if linear is None:
        return not record.inputs
    asked = linear[at_top & ~np.isnan(linear)]
    return bool(len(asked) and np.ptp(np.quantile(asked, [0.1, 0.9])) > 0.1 * span + band)


def seasons(record: Record) -> list[int]:
    """The rows in a day, a week and a year, of those that the record repeats often enough to learn."""
    if record.time is None or not record.step:
        return []
    cycles = [DAY, 7 * DAY] if record.step < 6 * DAY else [365.25 * DAY]
    periods = [round(cycle / record.step) for cycle in cycles]
    return [period for period in periods if 2 <= period <= min(len(record) / 3, MAX_LAG / 3)]


def _proposals(record: Record, periods: list[int], guessed: dict[str, int]) -> Iterator[Regressors]:
    yield window(record, 1)
    telling = _telling_columns(record)
    starts = {name: min((c.lag for c in telling if c.role == "input" and c.signal == name), default=0)
              for name in record.inputs}  # fmt: skip
    # A response that starts gently hides its first lag in the noise.
    told = {name: max(start - 1 - start // 10, 0) for name, start in starts.items()}
    starts = told | {name: max(start - 2, 0) for name, start in guessed.items() if not periods}
    for order in ORDERS[:3]:
        yield from (window(record, order), window(record, order, starts), window(record, order, told))
    yield from _seasonal(record, periods, starts)
    if record.inputs:
        memory = len(record) / ROWS_PER_LAG
        telling = [column for column in telling if column.lag <= starts.get(column.signal, 0) + memory]
    if telling:
        yield lags_of([*telling, Column(record.outputs[0], 1, "output")])
    for order in ORDERS[3:]:
        if order <= max(len(record) / ROWS_PER_LAG, 5):
            yield from (window(record, order), window(record, order, starts))
    if len(record) >= ROWS_PER_LAG * SPREAD[-1]:
        inputs = {name: [start + lag for lag in (0, *SPREAD)] for name, start in starts.items()}
        yield Regressors(y=list(SPREAD), u=inputs)
    for longest, share in MEMORIES if record.inputs else ():
        length = min(longest, int(share * len(record)), MAX_REACH // len(record.inputs))
        if 2 * length > longest or (longest, share) == MEMORIES[0]:
            for firsts in (starts, {name: 0 if start < length / 4 else start for name, start in starts.items()}):
                yield Regressors(
                    u={name: list(range(first, starts[name] + length + 1)) for name, first in firsts.items()}
                )


def _telling_columns(record: Record) -> list[Column]:
    """The lags that a sparse additive model picks out of a long reach. Squares find even nonlinearities."""
    ages = record.ages()[~np.isnan(record.y).any(axis=1)]
    reach = min(int(np.quantile(ages, 0.125 if record.inputs else 0.2)), MAX_REACH // max(len(record.inputs), 1))
    if reach < 4:
        return []
    order = min(reach, 6) if record.inputs else reach
    # One missing cell would spoil every row within reach of it. Here, where only lags are chosen, a guess will do.
    filled = Record(
        np.column_stack([bridged(y) for y in record.y.T]),
        {name: bridged(values) for name, values in record.inputs.items()},
        record.outputs,
        breaks=record.breaks,
    )
    columns = Regressors(y=list(range(1, order + 1)), u=list(range(reach + 1))).columns(filled)
    each = [rows[~np.isnan(record.output(rows.output)[rows.rows])] for rows in regressions(filled, columns)]
    if min(map(len, each)) < 20:
        return []
    basis = {"kind": "polynomial", "degree": 2 if record.inputs else 1, "cross_terms": False}
    selector = TwoStage.model_validate({"basis": basis, "max_terms": 12 + 2 * len(record.inputs)})
    return [column for rows in each for column in used_columns(selector.choose(rows), SIGNIFICANT)]


def used_columns(model: SparseModel, standard_errors: float = 0.0) -> list[Column]:
    """The regressors of a polynomial's terms, of those whose weight is so many standard errors from zero."""
    clear = np.abs(model.weights) >= standard_errors * model.standard_errors
    products = zip(model.terms.factors() or [], clear, strict=False)
    return [model.columns[index] for product, keep in products if keep for index in product]


def _seasonal(record: Record, periods: list[int], starts: dict[str, int]) -> Iterator[Regressors]:
    if record.time is None or not record.step:
        return
    days = len(record) * record.step / DAY
    cycles: dict[Any, Any] = {}
    if record.step <= DAY / 2 and days >= 3:
        cycles["hour"] = min(round(DAY / record.step) // 2, 2)
    if record.step <= DAY and days >= 21:
        cycles["weekday"] = 3
    # With less than this, the model would have to guess the season of the fold that it is scored on.
    if record.step <= 92 * DAY and days >= 1.45 * 365:
        cycles["yearday"] = 2
    detailed: dict[Any, Any] = cycles | ({"hour": min(round(DAY / record.step) // 2, 8)} if "hour" in cycles else {})
    for count in range(bool(periods), len(periods) + 1):
        for order, around in ((2, (0, 1)), (3, (-1, 0, 1, 2))):
            base = window(record, order, starts)
            lags = sorted({*base.output_lags, *(period + shift for period in periods[:count] for shift in around)})
            calendars = [{}, cycles, detailed] if count == len(periods) else [{}]
            yield from (Regressors(y=lags, u=base.u, calendar=calendar) for calendar in calendars)
    if periods:
        # Also two short seasons back, and a short season less than the long one.
        centres = {*periods, 2 * periods[0], periods[-1] - periods[0]} - {0}
        base = window(record, 6, starts)
        lags = sorted({*base.output_lags, *(centre + shift for centre in centres for shift in (-1, 0, 1, 2))})
        yield Regressors(y=lags, u=window(record, 3, starts).u, calendar=detailed)
        if len(periods) > 1 and periods[0] <= 48:
            # The whole of the last day, and this time of day all through the last week.
            daily = [centre + shift for centre in range(periods[0], periods[1] + 1, periods[0]) for shift in (-1, 0, 1)]
            lags = sorted({*lags, *range(1, periods[0], periods[0] // 25 + 1), *daily})
            yield Regressors(y=lags, u=window(record, 3, starts).u, calendar=detailed)


def _has_holes(record: Record) -> bool:
    return bool(record.breaks) or any(np.isnan(values).any() for values in record.signals.values())


def bridged(values: Array) -> Array:
    known = np.flatnonzero(~np.isnan(values))
    return np.interp(np.arange(len(values)), known, values[known]) if len(known) else np.zeros(len(values))
