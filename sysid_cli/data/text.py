"""Reading a text file in whatever encoding it was saved."""

from pathlib import Path

from bs4 import UnicodeDammit

from sysid_cli.core.errors import InputError


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    # A byte order mark wins over these. Guessing by language fails on a table of numbers, which has none.
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup if content else ""
    if text is None or 20 * text.count("\0", 0, 1000) > len(text[:1000]):  # a logger can leave a stray one
        raise InputError(f"{path} is not a text file. If it should be one, save it again as UTF-8.")
    return text
