"""Where the table stands in a text file, and how it is written, judged by where its numbers are."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from sysid_cli.data.files.cells import MISSING, NUMBERS, is_value

SPACES = " "  # as a separator: any run of blanks
CELL_END = "\x1f"  # separates cells that have been parsed already, so no quote is special
SEPARATORS = ("\t", ";", ",", "|", SPACES)
COMMENTS = ("#", "%", "//")
# In a table set with spaces, the one between a date and its time separates nothing.
DATE_THEN_CLOCK = r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)"
_UNIT = re.compile(
    r"[\[(].*[\])]|[-%°]?|(?i:sec|second|volt)s?"
    r"|°?[µumckMGh]?(?:[VAWNKCFsmglL]|Pa|Hz|Nm|Wh|bar|rad|deg|rpm|min|h)(?:/.+)?"
)
# What can stand in place of a sample, and is no name: a spreadsheet's error, an overflow or a garbled fraction.
_SPOILT = re.compile(r"#[A-Z/0]+[!?]|[-+]?(?i:inf|infinity)|[\W\d]*\d[.,．]\d[\W\d]*")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    start: int  # the first line of data, from 0
    width: int
    reach: int  # the cells up to the last column of numbers, which every row must have
    headers: list[Row]  # the lines that could name the columns, likeliest first
    decimal: str | None
    points_may_group: bool
    numeric: list[int]  # the columns of numbers and times
    stamps: list[int]  # those of them that count or time the rows
    first_rows: list[Row]


def find_layout(lines: list[str], separator: str | None = None) -> Layout | None:
    """The layout that the first lines of a file show, or None if they hold no number."""
    separator = separator or _separator(lines)
    rows = [split(line, separator) for line in lines]
    filled = [index for index, row in enumerate(rows) if any(row) and not is_comment(lines[index])]
    body = [rows[index] for index in filled if any(map(is_value, rows[index]))]
    if not body:
        return None
    sample = body[len(body) // 2 :][-40:]
    width = Counter(map(len, sample)).most_common(1)[0][0]
    votes = Counter(column for row in sample for column, cell in enumerate(row) if is_value(cell))
    numeric = [column for column in votes if 2 * votes[column] >= max(votes.values())]
    # Where the table leaves its first columns empty, a row with a label in them is a setting.
    blank = [column for column in range(min(numeric)) if not any(any(row[column : column + 1]) for row in sample)]

    def cells_of(index: int) -> Row:
        return [rows[index][column] for column in numeric if column < len(rows[index])]

    def tally(index: int) -> tuple[int, int]:
        cells = cells_of(index)
        return sum(map(is_value, cells)), sum(not is_value(cell) and cell.lower() not in MISSING for cell in cells)

    def is_data(index: int) -> bool:
        return tally(index)[0] > 0 == tally(index)[1] and not any(rows[index][column] for column in blank)

    def is_heading(index: int) -> bool:
        if sum(not is_value(cell) and bool(_SPOILT.fullmatch(cell)) for cell in cells_of(index)) == tally(index)[1] > 0:
            return False
        return tally(index)[0] < tally(index)[1] or not "".join(rows[index]).strip("-–—")  # a unit can be "-"

    # One line of numbers can be part of a preamble, such as "Rate,100". Three in a row are the table.
    first = next((at for at in range(len(filled)) if all(map(is_data, filled[at : at + 3]))), len(filled) - 1)
    while first and not is_heading(filled[first - 1]):
        first -= 1  # a row with a bad or missing cell is still data
    above_first, below = rows[filled[first - 1]] if first else [], [rows[index] for index in filled[first + 1 :][:50]]
    if below and _names_channels(rows[filled[first]], above_first, below, numeric):
        first += 1
        if list(filter(None, rows[filled[first - 1]]))[:2] == ["0", "1"]:
            lines = [*lines[: filled[first - 1]], "", *lines[filled[first - 1] + 1 :]]  # pandas had no names to write
    start, reach = filled[first], max(numeric) + 1
    # Names above other numbers belong to those.
    top = max((index + 1 for index in filled[: max(first - 1, 0)] if is_data(index)), default=0)
    above = [row for line in lines[top:start] if any(row := _names(line, separator, width))]
    # Above the last of these, a row with a number in it is a setting, unless it numbers channels over their units.
    headers = _likeliest_first([row for row in above if row is above[-1] or not any(map(is_value, row))], numeric)
    if headers and first > 1 and filled[first - 2] == filled[first - 1] - 1:
        channels = rows[filled[first - 2]]
        if len(channels) == width and _is_channel_list(channels, 1 if _is_units(headers[0]) else 2):
            headers.insert(0 if _is_units(headers[0]) else 1, channels)
    if headers and len(headers[0]) == width - 1 and _counts_rows(sample):
        headers[0] = ["", *headers[0]]  # as R writes its row names
    if headers:
        # Rows with more numbers than the header has names are then refused, since the names could be any of them.
        width = len(headers[0]) if len(headers[0]) < reach else max(width, len(headers[0]))
    headers = [(row + [""] * width)[:width] for row in headers]
    data = [rows[index] for index in filled[first:]]
    decimal = _decimal(data)
    # Spreadsheets write semicolons and tabs, and group thousands with points where the comma marks decimals.
    has_whole_numbers = any(cell.isdecimal() for row in data for cell in row)
    points_may_group = separator == ";" or (separator in "\t|" and has_whole_numbers)
    stamps = [column for column in numeric if _holds_stamps([row[column] for row in sample if column < len(row)])]
    return Layout(separator, start, width, min(reach, width), headers, decimal, points_may_group, numeric, stamps, data)


def _is_channel_list(row: Row, least: int) -> bool:
    """Whether its numbers are whole and rising, as in `time,101,102`."""
    cells = list(filter(is_value, row))
    labels = [int(cell) for cell in cells if cell.isdecimal()]
    return least <= len(labels) == len(cells) and labels == sorted(set(labels))


def _names_channels(row: Row, above: Row, below: list[Row], numeric: list[int]) -> bool:
    """Whether the first row with numbers in it is a header all the same."""
    columns = [column for column in numeric if column < len(row)]
    labels = [row[column] for column in columns if is_value(row[column])]
    if not labels or not all(map(str.isdecimal, labels)):
        return False
    has_header = sum(map(bool, above)) >= len(numeric) and not any(map(is_value, above))
    if any(not is_value(row[column]) and row[column].lower() not in MISSING for column in columns):
        return not has_header or not any(cell.isdecimal() for each in below for cell in each)
    if has_header and len(above) == len(row):
        return False
    # pandas heads an array with 0, 1, 2, ... Other runs of numbers must stand over nothing but fractions.
    cells = row[not row[0] :]
    if len(cells) < 2 or cells != [str(int(labels[0]) + offset) for offset in range(len(cells))]:
        return False
    fractions = [not cell.lstrip("-").isdecimal() for each in below for cell in each[not row[0] :]]
    return any("." in cell for cell in below[0]) if cells[0] == "0" else all(fractions)


def _holds_stamps(cells: list[str]) -> bool:
    """Whether they are dates or times, or numbers that rise at an even step."""
    cells = [cell.replace(",", ".") for cell in cells if is_value(cell) and not cell.isalpha()]
    try:
        steps = np.diff([float(cell) for cell in cells])
    except ValueError:
        return not any(re.match(NUMBERS["."], cell) for cell in cells)
    return len(steps) > 5 and steps.min() > 0 and np.quantile(steps, 0.8) < 1.5 * np.median(steps)


def _counts_rows(rows: list[Row]) -> bool:
    labels = [int(row[0]) for row in rows if row[0].isdecimal()]
    return len(labels) == len(rows) and labels == sorted(set(labels))


def split(line: str, separator: str) -> Row:
    if separator == CELL_END:
        return [cell.strip() for cell in line.split(separator)]
    if separator == SPACES:
        line = re.sub(DATE_THEN_CLOCK, r"\1T\2", line.replace("\t", " ").strip())
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENTS) and not line.lstrip().upper().startswith(("#N", "#DIV", "#VAL", "#REF"))


def _separator(lines: list[str]) -> str:
    """The one under which most of the text reads as numbers and dates."""
    lines = [line for line in lines if line.strip() and not is_comment(line)]

    def evidence(separator: str) -> tuple[bool, int]:
        rows = [split(line, separator) for line in lines[-30:]]
        covered = sum(len(cell) + 1 for row in rows if len(row) > 1 for cell in row if is_value(cell))
        # Spaces also part the numbers in a remark, but then the header does not agree.
        headers = (split(line, separator) for line in lines[:5]) if covered and separator != SPACES else ()
        return any(len(row) == len(rows[-1]) > 1 and not any(map(is_value, row)) for row in headers), covered

    scores = {separator: evidence(separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if best == "," and scores[best][1] < max(scores[each][1] for each in "\t;|"):  # a title with a comma misled it
        best = max("\t;|", key=lambda separator: scores[separator][1])
    whole = [is_value(line.strip().strip('"')) for line in lines]
    # "1,5" is one number only under a header that has no comma.
    names = [line for line, is_number in zip(lines, whole, strict=True) if not is_number]
    if not scores[best][1] or (best == "," and names and whole[-1] and not any("," in line for line in names)):
        return ";"
    return best


def _names(line: str, separator: str, width: int) -> Row:
    names = split(re.sub(r"^\s*(#+|%+|//) *(?=[^,;\t])", "", line), separator)
    if separator == SPACES and len(names) > width:
        # Names can hold single spaces: "level (m)", or any if the columns stand further apart.
        line = re.sub(r"(?i)\b(date)\s+(time)\b", r"\1+\2", line)  # their cells are read as one
        for gap in (r"\s+(?![\s(\[])", r"\s{2,}|\t"):
            if len(wider := re.split(gap, line.strip().lstrip("#% "))) == width:
                return wider
        return []
    return names


def _likeliest_first(rows: list[Row], numeric: list[int]) -> list[Row]:
    """A title fills too few columns to be a header. Of the others, the last wins, unless it gives units."""

    def named(row: Row) -> int:
        return sum(column < len(row) and any(map(str.isalnum, row[column])) for column in numeric)

    def is_wide(row: Row) -> bool:
        return named(row) >= max(len(numeric) / 2, min(len(numeric), 2)) or (
            named(row) > 0 and not any(map(str.isalnum, row[0]))
        )

    wide = [row for row in reversed(rows) if is_wide(row)]
    return sorted(wide, key=_is_units)


def _is_units(row: Row) -> bool:
    """Names differ from each other, and units need not."""
    cells = list(filter(None, row))
    return len(set(cells)) < len(cells) or 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)


def _decimal(rows: list[Row]) -> str | None:
    """The mark that more cells can be read with. Cells such as 1,274 suit both."""
    cells = {cell for row in rows for cell in row if "," in cell or "." in cell}
    point, comma = (sum(bool(re.match(NUMBERS[mark], cell)) for cell in cells) for mark in ".,")
    return None if point == comma else "." if point > comma else ","
