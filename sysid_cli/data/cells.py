"""From the cells of a column to numbers."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array

Cells = Any  # an Arrow array of any type

MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "#nv", "null", "none", "nat", "<na>", "-", "--", "–", "—", "?")
SWITCHES = {"true": "1", "false": "0", "on": "1", "off": "0"}

_SPACERS = " '’\u00a0\u202f"
_NUMBER = r"^[-+−]?(?:(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eEdD][-+−]?\d+)?$"
# By decimal mark. The other mark, or a space, may group thousands.
NUMBERS = {mark: _NUMBER.format(mark=mark, group=other + _SPACERS) for mark, other in (".,", ",.")}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = rf"\d{{1,4}}[-/. ](?:\d\d?|{_MONTH})[-/. ]+\d{{1,4}}|{_MONTH}[- ]\d+(?:,? \d{{4}})?|\d{{4}}-(?:\d\d|Q\d)"
_CLOCK = r"\d+:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?))?"
_VALUE = re.compile(rf"{NUMBERS['.']}|{NUMBERS[',']}|(?:{_DATE})(?:,?[ T]{_CLOCK})?|{_CLOCK}")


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


def without_missing(cells: Cells) -> Cells:
    """Trimmed text, with null for each way to write a missing value."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING)), None, cells)


def numbers(cells: Cells, decimal: str | None = None) -> Array:
    """NaN stands for a missing value. `decimal` is the mark that the rest of the file uses, if that is known."""
    if is_text(cells):
        cells = _parse(cells, decimal)
    elif pa.types.is_temporal(cells.type) or pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        raise BadCell(0, f"'{cells[0]}' is not a number.")
    values: Array = np.array(pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    if (infinite := np.isinf(values)).any():
        raise BadCell(int(infinite.argmax()), "the value is infinite. Correct it, or empty the cell.")
    return values


def _plain(cells: Cells, decimal: str | None) -> Cells | None:
    if decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    return cast_if_possible(cells, pa.float64())


def cast_if_possible(cells: Cells, to: Any) -> Cells | None:
    try:
        pc.cast(cells[:100], to)  # Arrow goes on after a failure, and each one is slow
        return pc.cast(cells, to)
    except pa.ArrowInvalid:
        return None


def _parse(cells: Cells, decimal: str | None) -> Cells:
    # The usual cases come first, and each later one costs more passes over the text.
    if (plain := _plain(cells, decimal)) is not None:
        return plain
    cells = without_missing(cells)
    if (plain := _plain(cells, decimal)) is not None:
        return plain
    switches = pc.index_in(pc.ascii_lower(cells), pa.array(list(SWITCHES)))
    cells = pc.coalesce(pc.take(pa.array(list(SWITCHES.values()), cells.type), switches), cells)
    fits = {mark: pc.fill_null(pc.match_substring_regex(cells, NUMBERS[mark]), True) for mark in NUMBERS}
    counts = {mark: pc.sum(fits[mark]).as_py() for mark in fits}
    mark = max(counts, key=lambda mark: (counts[mark], mark == decimal))
    if counts[mark] < len(cells):
        index = pc.index(fits[mark], False).as_py()
        raise BadCell(index, f"'{cells[index].as_py()[:40]}' is not a number. Correct it, or empty the cell.")
    undecided = decimal is None and counts["."] == counts[","]
    if undecided and (index := pc.index(pc.match_substring(cells, ","), True).as_py()) >= 0:
        raise BadCell(
            index,
            f"in '{cells[index]}' the comma could mark decimals or thousands. "
            "Save the file with decimal points and no thousands separator.",
        )
    changes = dict.fromkeys(_SPACERS + ".,".replace(mark, ""), "") | {",": "." * (mark == ",")}
    for old, new in sorted((changes | {"−": "-", "d": "e", "D": "e"}).items(), key=lambda change: change[1]):
        cells = pc.replace_substring(cells, old, new)
    return pc.cast(cells, pa.float64())
