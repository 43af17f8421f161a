"""Where the table stands in a text file, and how it is written, judged by where its numbers are."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from sysid_cli.data.cells import MISSING, NUMBERS, is_value

SPACES = " "  # as a separator: any run of blanks
CELL_END = "\x1f"  # separates cells that have been parsed already, so no quote is special
SEPARATORS = ("\t", ";", ",", "|", SPACES)
COMMENTS = ("#", "%", "//")
# In a table set with spaces, the one between a date and its time separates nothing.
DATE_THEN_CLOCK = r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)"
_UNIT = re.compile(r"[\[(].*[\])]|[-%°]?|°?[µumckMGh]?(?:[VAWNKCFsmglL]|Pa|Hz|Nm|Wh|bar|rad|deg|rpm|min|sec|h)(?:/.+)?")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    start: int  # the first line of data, from 0
    width: int
    reach: int  # the cells up to the last column of numbers, which every row must have
    headers: list[Row]  # the lines that could name the columns, likeliest first
    decimal: str | None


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

    def tally(index: int) -> tuple[int, int]:
        cells = [rows[index][column] for column in numeric if column < len(rows[index])]
        return sum(map(is_value, cells)), sum(not is_value(cell) and cell.lower() not in MISSING for cell in cells)

    def is_data(index: int) -> bool:
        return tally(index)[0] > 0 == tally(index)[1]

    def is_heading(index: int) -> bool:
        return tally(index)[0] < tally(index)[1] or not "".join(rows[index]).strip("-–—")  # a unit can be "-"

    # One line of numbers can be part of a preamble, such as "Rate,100". Three in a row are the table.
    first = next((at for at in range(len(filled)) if all(map(is_data, filled[at : at + 3]))), len(filled) - 1)
    while first and not is_heading(filled[first - 1]):
        first -= 1  # a row with a bad or missing cell is still data
    if _numbers_columns(rows[filled[first]]) and first + 1 < len(filled) and "." in lines[filled[first + 1]]:
        first += 1
    start, reach = filled[first], max(numeric) + 1
    # Names above other numbers belong to those.
    top = max((index + 1 for index in filled[:first] if is_data(index)), default=0)
    above = [_names(line, separator, width) for line in lines[top:start]]
    headers = _likeliest_first([row for row in above if any(row)], numeric)
    if headers and len(headers[0]) == width - 1 and _counts_rows(sample):
        headers[0] = ["", *headers[0]]  # as R writes its row names
    if headers:
        # Rows with more numbers than the header has names are then refused, since the names could be any of them.
        width = len(headers[0]) if len(headers[0]) < reach else max(width, len(headers[0]))
    headers = [(row + [""] * width)[:width] for row in headers]
    return Layout(separator, start, width, min(reach, width), headers, _decimal(body[-100:], separator))


def _numbers_columns(row: Row) -> bool:
    """Whether it is 0, 1, 2, ..., the header that pandas writes for an array."""
    cells = row[not row[0] :]
    return len(cells) > 1 and cells == [str(number) for number in range(len(cells))]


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
    if best == "," and scores[best][1] < max(scores["\t"][1], scores[";"][1]):  # a title with a comma misled it
        best = max("\t;", key=lambda separator: scores[separator][1])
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

    def is_units(row: Row) -> bool:
        return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row if cell) > sum(map(bool, row))

    def is_wide(row: Row) -> bool:
        return named(row) >= max(len(numeric) / 2, min(len(numeric), 2)) or (
            named(row) > 0 and not any(map(str.isalnum, row[0]))
        )

    wide = [row for row in reversed(rows) if is_wide(row)]
    return sorted(wide, key=is_units)


def _decimal(rows: list[Row], separator: str) -> str | None:
    cells = {cell for row in rows for cell in row if "," in cell or "." in cell}
    point, comma = ({cell for cell in cells if re.match(NUMBERS[mark], cell)} for mark in ".,")
    if len(point) != len(comma):
        return "." if len(point) > len(comma) else ","
    # Semicolons are what spreadsheets write where the comma marks decimals.
    return "," if separator == ";" and any("," in cell for cell in comma) else None
