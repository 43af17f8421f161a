"""From the cells of a column to numbers."""

import contextlib
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array
from sysid_cli.data.files.arrow import as_numpy, text_cells

Cells = Any  # an Arrow array of any type

MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "nat", "<na>", "-", "--", "–", "—", "?")
SWITCHES = {"true": "1", "false": "0", "on": "1", "off": "0"}

_SPACERS = " '’\u00a0\u202f"
_NUMBER = r"^[-+−]?(?:(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eEdD][-+−]?\d+)?$"
# By decimal mark. The other mark, or a space, may group thousands.
NUMBERS = {mark: _NUMBER.format(mark=mark, group=other + _SPACERS) for mark, other in (".,", ",.")}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = rf"\d{{1,4}}[-/. ](?:\d\d?|{_MONTH})[-/. ]+\d{{1,4}}|{_MONTH}[- ]\d+(?:,? \d{{4}})?|\d{{4}}-(?:\d\d|Q\d)"
_CLOCK = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?))?"
DAYS = r"(?P<d>\d+)(?: days?,? |\.)"  # of a duration
_VALUE = re.compile(rf"{NUMBERS['.']}|{NUMBERS[',']}|(?:{_DATE})(?:,?[ T]{_CLOCK})?|(?:{DAYS})?{_CLOCK}")
_WORD = r"^(#.*|\PN*|\pL\PN*\pL\PN*\d*\)?)$"  # such as Bad, Err 7 or #DIV/0!


class CellFormat(NamedTuple):
    """What the user, or the rest of the file, says about how cells are written."""

    decimal: str | None = None
    points_may_group: bool = False  # whether 1.274 could be a whole number
    missing: tuple[str, ...] = ()
    date_format: str | None = None


class BadCell(InputError):
    """Whoever knows the file adds the place of the cell at `index`."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def is_value(cell: str) -> bool:
    """Whether it is a number, a date or a time, rather than a name or a remark."""
    return bool(_VALUE.fullmatch(cell)) or cell.lower() in ("true", "false")


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def without_missing(cells: Cells, declared: tuple[str, ...] = ()) -> Cells:
    """Trimmed text, with null for each way to write a missing value."""
    cells = pc.utf8_trim_whitespace(cells)
    missing = pc.is_in(pc.utf8_lower(cells), text_cells([*MISSING, *map(str.lower, declared)]))
    return pc.if_else(missing, pa.nulls(1, cells.type)[0], cells)


def numbers(cells: Cells, form: CellFormat) -> Array:
    """NaN stands for a missing value."""
    if is_text(cells):
        cells = _parse(cells, form)
    elif pa.types.is_temporal(cells.type) or pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        raise BadCell(0, f"'{cells[0]}' is not a number.")
    values: Array = as_numpy(pc.cast(cells, pa.float64(), safe=False), np.float64(np.nan))
    for text in form.missing:
        with contextlib.suppress(ValueError), np.errstate(over="ignore"):
            code = float(text.replace(",", "."))
            values[(values == code) | (values == float(np.float32(code)))] = np.nan
    return values


def _plain(cells: Cells, form: CellFormat) -> Cells | None:
    if form.decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    elif form.decimal is None and form.points_may_group:
        return None
    return cast_if_possible(cells, pa.float64())


def cast_if_possible(cells: Cells, to: Any) -> Cells | None:
    try:
        pc.cast(cells[:100], to)  # Arrow goes on after a failure, and each one is slow
        return pc.cast(cells, to)
    except pa.ArrowInvalid:
        return None


def _parse(cells: Cells, form: CellFormat) -> Cells:
    # The usual cases come first, and each later one costs more passes over the text.
    if (plain := _plain(cells, form)) is not None:
        return plain
    cells = without_missing(cells, form.missing)
    if (plain := _plain(cells, form)) is not None:
        return plain
    switches = pc.index_in(pc.ascii_lower(cells), pa.array(list(SWITCHES)))
    cells = pc.coalesce(pc.take(pa.array(list(SWITCHES.values()), cells.type), switches), cells)
    # A word here and there is a logger's way to say that it has no reading. Many could be states of the signal.
    words = pc.match_substring_regex(cells, _WORD)
    if (pc.mean(words).as_py() or 0) <= 1 / 3:
        cells = pc.if_else(words, None, cells)
    fits = {mark: pc.fill_null(pc.match_substring_regex(cells, NUMBERS[mark]), True) for mark in NUMBERS}
    counts = {mark: pc.sum(fits[mark]).as_py() for mark in fits}
    mark = max(counts, key=lambda mark: (counts[mark], mark == form.decimal))
    if counts[mark] < len(cells):
        index = pc.index(fits[mark], False).as_py()
        text = cells[index].as_py()[:40]
        raise BadCell(index, f"'{text}' is not a number. Correct it, or give --missing '{text}'.")
    if form.decimal is None and counts["."] == counts[","]:
        doubtful = pc.match_substring_regex(cells, "[.,]" if form.points_may_group else ",")
        if (index := pc.index(doubtful, True).as_py()) >= 0:
            raise BadCell(
                index,
                f"'{cells[index]}' is ambiguous: its mark could set off decimals or thousands. "
                "Name the decimal mark with --decimal . or --decimal ,",
            )
    changes = dict.fromkeys(_SPACERS + ".,".replace(mark, ""), "") | {",": "." * (mark == ",")}
    for old, new in sorted((changes | {"−": "-", "d": "e", "D": "e"}).items(), key=lambda change: change[1]):
        cells = pc.replace_substring(cells, old, new)
    return pc.cast(cells, pa.float64())
