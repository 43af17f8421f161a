"""Reading a text file in whatever encoding it was saved."""

from pathlib import Path

import charset_normalizer

from sysid_cli.core.errors import InputError


def read_text(path: Path) -> str:
    try:
        match = charset_normalizer.from_path(path).best()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    if match is None:
        raise InputError(f"{path} is not a text file.")
    return str(match)
