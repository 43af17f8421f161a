"""Reading a text file in whatever encoding it was saved."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path
from typing import Any

from sysid_cli.core.errors import InputError

MAX_UNPACKED = 2**31  # bytes


def _only_member(path: Path) -> Any:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files. Unpack it, and name one.")
    return archive.open(names[0])


UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}


def _content(path: Path) -> bytes:
    if path.suffix.lower() not in UNPACKERS:
        return path.read_bytes()
    content = bytearray()
    with UNPACKERS[path.suffix.lower()](path) as file:
        while block := file.read(1 << 24):
            content += block
            if len(content) > MAX_UNPACKED:
                raise InputError(f"{path} unpacks to over {MAX_UNPACKED >> 30} GiB. Unpack it first.")
    return bytes(content)


def read_text(path: Path) -> str:
    return read_utf8(path).decode()


def read_utf8(path: Path) -> bytes:
    """A large table stays in bytes, since each copy of it costs a tenth of the time to read it."""
    try:
        content = _content(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}.") from error
    if not content.isascii():
        from bs4 import UnicodeDammit  # here, since most files need none of it and every run reads its config

        # A byte order mark wins over these. Guessing by language fails on a table of numbers, which has none.
        content = (UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or "").encode()
    if 20 * content.count(b"\0", 0, 1000) > len(content[:1000]):  # a logger can leave a stray one
        raise InputError(f"{path} is not a text file. If it should be one, save it again as UTF-8.")
    return content
