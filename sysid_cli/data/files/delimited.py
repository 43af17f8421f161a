"""Cutting the wanted columns out of a text table, a block at a time."""

import csv
import io
import itertools
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Indices
from sysid_cli.data.files.cells import MISSING, NUMBERS, Cells, is_value
from sysid_cli.data.files.layout import CELL_END, COMMENTS, DATE_THEN_CLOCK, SPACES, Layout, is_comment, split

MAX_PREAMBLE = 500  # lines, within which the table must start
MAX_LINE = 100_000  # characters, which is some 10,000 columns
BLOCK = 1 << 21  # characters
MAX_CLOSING = 500  # lines


def head_lines(name: str, text: bytes) -> list[str]:
    """Enough lines to find the layout."""
    matches = itertools.islice(re.finditer(rb"^.*$", text, re.MULTILINE), MAX_PREAMBLE)
    lines = [match[0].decode() for number, match in enumerate(matches) if number < 20 or match.start() < MAX_LINE]
    if max(map(len, lines)) > MAX_LINE:
        raise InputError(f"{name} has a line of over {MAX_LINE:,} characters. Give each sample a row of its own.")
    # A quoted cell can hold a line break. Its lines are joined, and a blank keeps the count of lines.
    for index in reversed(range(len(lines) - 1)):
        one, other = lines[index : index + 2]
        if one.count('"') % 2 == other.count('"') % 2 == 1 and re.search(r'(^|[,;\t])"[^"]*$', one):
            lines[index : index + 2] = f"{one} {other}", ""
    return lines


def find_body(text: bytes, layout: Layout) -> tuple[slice, Indices]:
    """Where the rows of data stand in the text, and the lines of any totals and remarks below them."""
    start = 0
    for _ in range(layout.start):
        start = text.index(b"\n", start) + 1
    end = len(text)
    closing: list[bool] = []
    while end > start and text[end - 1] in f"\n\t {layout.separator}".encode():
        end -= 1
    while (at := text.rfind(b"\n", start, end)) >= 0 and len(closing) < MAX_CLOSING:
        line = text[at + 1 : end].decode()
        if not _is_closing(line, layout, text, at):
            break
        closing.append(any(split(line, layout.separator)))
        end = at
    lines = text.count(b"\n", 0, end) + 2 + np.flatnonzero(closing[::-1]) if any(closing) else np.zeros(0, np.int64)
    # The last row keeps its empty cells.
    return slice(start, stop if (stop := text.find(b"\n", end)) >= 0 else len(text)), lines


def _is_sample(cell: str) -> bool:
    return is_value(cell) or (cell != "" and cell.lower() in MISSING)


def _is_closing(line: str, layout: Layout, text: bytes, at: int) -> bool:
    """A row of data has its stamp, and no label that breaks the pattern of the rows before position `at`."""
    if line == '""':
        return False
    cells = split(line, layout.separator)
    if is_comment(line) or not any(map(_is_sample, cells)):
        return sum(map(bool, cells)) < layout.width or layout.width > 1 or is_comment(line)
    cells += [""] * layout.width
    column, label = next((column, cell) for column, cell in enumerate(cells) if cell)
    if not _is_sample(label):
        if column in layout.numeric:
            return True
        above = {"".join(row[column : column + 1]) for row in layout.first_rows[:20]}
        is_new = not any(above) or (
            len(above) < 4 and len(layout.first_rows) > 20 and text.find(label.encode(), 0, at) < 0
        )
        if column < min(layout.numeric) and is_new:
            return True
        if layout.separator == SPACES and len(cells) != 2 * layout.width:
            return True
    if any(cells[column][:1].isalpha() and not _is_sample(cells[column]) for column in layout.stamps):
        return True
    # Rows that give only future inputs may lack their stamps too.
    has_no_stamp = min(layout.numeric) in layout.stamps and not is_value(cells[min(layout.numeric)])
    return has_no_stamp and is_value(cells[max(layout.numeric)])


def read_plain_columns(text: bytes, body: slice, layout: Layout, which: list[int]) -> list[Cells] | None:
    """The columns as numbers and dates, if each line is a full row and needs no tidying. This is much faster."""
    marks = [mark.encode() for mark in ('"', *COMMENTS)]
    if layout.separator == SPACES or any(text.find(m[:1], body.start) >= 0 <= text.find(m, body.start) for m in marks):
        return None
    types = {str(column): _plain_type(layout, column) for column in which}
    try:
        columns = pyarrow.csv.read_csv(
            pa.py_buffer(text)[body],
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(layout.width))), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, quote_char=False, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=[""], strings_can_be_null=True
            ),
        ).columns
    except pa.ArrowInvalid:
        return None
    # A row in which each chosen cell is empty may be mere spacing.
    if all(cells.null_count for cells in columns) and np.all([cells.is_null() for cells in columns], axis=0).any():
        return None
    return list(columns)


def _plain_type(layout: Layout, column: int) -> pa.DataType:
    first = "".join(layout.first_rows[0][column : column + 1])
    if re.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", first):
        return pa.timestamp("ns")
    has_points = layout.decimal == "." or not (layout.decimal or layout.points_may_group)
    could_be_date = re.match(r"\d{8}", first)
    return pa.float64() if has_points and re.match(NUMBERS["."], first) and not could_be_date else pa.string()


def read_columns(name: str, text: str, layout: Layout, which: list[int]) -> tuple[list[Cells], Indices]:
    """The text of these columns, and the line of each row, from the rows of data alone."""
    columns: list[list[Cells]] = [[] for _ in which]
    kept, empty, sizes, line = [], [], [], layout.start + 1
    for block in _blocks(text, 0, len(text)):
        lines, separator = _lines(name, block, layout.separator, line)
        keep, is_empty = _classify(
            lines, separator, layout.width, any(mark[0] in block for mark in COMMENTS) or '"' in block
        )
        numbers = line + np.flatnonzero(keep)
        lines, line = lines.filter(pa.array(keep)), line + block.count("\n") + 1
        rows = pc.ascii_split_whitespace(lines) if separator == SPACES else pc.split_pattern(lines, separator)
        starts, counts = rows.offsets.to_numpy()[:-1], np.diff(rows.offsets.to_numpy())
        for cells, index in zip(columns, which, strict=True):
            cells.append(rows.values.take(pa.array(starts + index, mask=counts <= index)))
        kept.append(numbers)
        sizes.append(_sizes(rows, layout.width))
        empty.append(is_empty[keep])
    numbers, blank = np.concatenate(kept), np.concatenate(empty)
    _check_sizes(name, np.concatenate(sizes)[~blank], numbers[~blank], layout)
    if layout.width == 1 or not blank.any():
        return [pa.chunked_array(cells) for cells in columns], numbers
    # One empty row sets blocks apart. Several together are samples that are missing.
    wanted = ~blank | np.roll(blank, 1) | np.roll(blank, -1)
    return [pa.chunked_array(cells).filter(pa.array(wanted)) for cells in columns], numbers[wanted]


def _blocks(text: str, start: int, end: int) -> Iterator[str]:
    while start < end:
        stop = text.find("\n", start + BLOCK, end)
        while stop >= 0 and text.count('"', start, stop) % 2 and stop < start + BLOCK + 10_000:
            stop = text.find("\n", stop + 1, end)  # not inside a quoted cell
        stop = end if stop < 0 else stop
        yield text[start:stop]
        start = stop + 1


def _lines(name: str, block: str, separator: str, first: int) -> tuple[Cells, str]:
    """One string for each line, and what separates its cells once any quotes are gone."""
    if '"' in block and separator != CELL_END:
        block, separator = "\n".join(_unquoted(name, block, separator, first)), CELL_END
    lines = pc.split_pattern(pa.array([block]), "\n").values
    if separator == SPACES:
        lines = pc.ascii_trim_whitespace(lines)
        if ":" in block:
            lines = pc.replace_substring_regex(lines, DATE_THEN_CLOCK, r"\1T\2")
    return lines, separator


def _unquoted(name: str, block: str, separator: str, first: int) -> Iterator[str]:
    if separator == SPACES:
        block = re.sub(r"(?m)[ \t]+$", "", block).replace("\t", " ")
    reader, done = csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True, strict=True), 0
    try:
        for row in reader:
            if reader.line_num > done + 1:  # a comment for each extra line keeps the count of lines
                yield CELL_END.join(row).replace("\n", " ") + "\n#" * (reader.line_num - done - 1)
            else:
                yield CELL_END.join(row) if row != [""] else "nan"
            done = reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, row {first + done}: a quote is not closed where its cell ends.") from error


def _classify(lines: Cells, separator: str, width: int, commented: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which lines are rows of the table, and which of them have only empty cells."""
    bare = pc.ascii_ltrim(lines, f" \t{separator}")
    empty = pc.binary_length(bare).to_numpy() == 0
    keep = ~empty | (width == 1)
    if empty.any():
        keep |= pc.match_substring(lines, separator).to_numpy(zero_copy_only=False)
    if commented:
        for index in np.flatnonzero(pc.match_substring_regex(lines, r"^\s*[#%/]").to_numpy(zero_copy_only=False)):
            keep[index] = not is_comment(lines[index].as_py())
    return keep, empty


def _sizes(rows: Cells, width: int) -> Indices:
    """The cells of each row, not counting empty ones beyond the table."""
    starts, counts = rows.offsets.to_numpy()[:-1], np.diff(rows.offsets.to_numpy())
    if counts.max(initial=0) <= width:
        return counts
    filled = np.concatenate([[0], np.cumsum(pc.binary_length(pc.ascii_trim_whitespace(rows.values)).to_numpy() > 0)])
    inside = np.minimum(counts, width)
    return np.where(filled[starts + counts] > filled[starts + inside], counts, inside)


def _check_sizes(name: str, sizes: Indices, lines: Indices, layout: Layout) -> None:
    """A stray or a lost separator would shift a row's values into other columns."""
    short = sizes < layout.reach
    # Closing rows may stop early, as when the last column is shorter. Between spaces, any cell could be the lost one.
    closing = np.logical_and.accumulate(short[::-1])[::-1] & (layout.separator != SPACES)
    if (uneven := (sizes > layout.width) | (short & ~closing)).any():
        index = int(uneven.argmax())
        raise InputError(
            f"{name}, row {lines[index]}: it has {sizes[index]} cells, but the table has {layout.width} columns. "
            "Look for a stray or lost separator or a missing column name, and write a missing value as NaN."
        )
