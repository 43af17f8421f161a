"""Tables for the terminal."""

from collections.abc import Container


def align(rows: list[list[str]], right: Container[int] = ()) -> list[str]:
    """Lines in columns, with a rule under the first. The columns in `right` are flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return [
        "  ".join(cell.rjust(widths[i]) if i in right else cell.ljust(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in ruled
    ]
