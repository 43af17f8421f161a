"""Ranges of rows, as users write them."""

import re

from sysid_cli.core.errors import InputError


def parse_rows(given: int | float | str, length: int) -> range:
    """A count of leading rows, a leading fraction below 1, or `A:B` (from 0, B excluded, as in Python)."""
    if not isinstance(given, str):
        if given < 0 or (given >= 1 and given != int(given)):
            raise InputError(f"{given} is neither a number of rows nor a fraction below 1.")
        start, stop = 0, round(given * length) if given < 1 else int(given)
    elif match := re.fullmatch(r"\s*(-?\d{1,12})?\s*:\s*(-?\d{1,12})?\s*", given):
        ends = int(match[1] or 0), int(match[2] or length)
        start, stop = (end + length if end < 0 else end for end in ends)
    else:
        raise InputError(f"'{given}' is not a range of rows. Write it as A:B, such as 0:400 or 400:.")
    if not 0 <= start <= stop <= length:
        raise InputError(f"rows {start}:{stop} do not lie within the {length} rows that there are.")
    return range(start, stop)
