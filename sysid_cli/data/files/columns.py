"""Finding the columns that a user chose, by name or by number."""

import contextlib
import re
import unicodedata
from typing import NamedTuple

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.data.files.tables import DataTable

type Choice = str | int  # a column's name, or its number from 1


class Name(str):
    """A choice that is a column's name, even if it looks like a number."""


class NoSuchColumn(InputError):
    def __init__(self, choice: Choice, message: str, table: DataTable) -> None:
        super().__init__(message)
        self.choice, self.table = choice, table


class Located(NamedTuple):
    table: DataTable
    positions: list[int]
    names: list[str]  # empty where the table gives none


def locate(tables: list[DataTable], signals: list[Choice], time: Choice | None) -> Located:
    """The one table that has these columns. A time can be one column, or two, written as DATE+TIME."""
    try:
        return _locate(tables, signals if time is None else [*signals, time])
    except NoSuchColumn as error:
        if error.choice == time and "+" in str(time):
            with contextlib.suppress(NoSuchColumn):
                return _locate(tables, [*signals, *str(time).split("+", 1)])
        raise


def _locate(tables: list[DataTable], choices: list[Choice]) -> Located:
    found, errors = [], []
    for table in tables:
        try:
            places = [_find(choice, table) for choice in choices]
            found.append(Located(table, [position for position, _ in places], [name for _, name in places]))
        except NoSuchColumn as error:
            errors.append(error)
    if len(found) > 1:
        names = ", ".join(each.table.name for each in found)
        raise InputError(f"several sheets have these columns. Name one: {names}.")
    if not found:
        raise errors[0]
    return found[0]


def _find(choice: Choice, table: DataTable) -> tuple[int, str]:
    """A name in any header comes before a number."""
    text = str(choice)
    for header in table.headers:
        # From strict to loose: as it is spelt, in any case and spacing, and without a unit in brackets.
        for spell in (str, _folded, _without_unit):
            wanted = text if spell is str else _folded(text)
            matches = [index for index, name in enumerate(header) if name and wanted and spell(name) == wanted]
            if len(matches) > 1:
                listed = " and ".join(str(index + 1) for index in matches)
                raise InputError(f"{table.name}: '{text}' could be columns {listed}. Give the number of one.")
            if matches:
                return matches[0], header[matches[0]]
    is_number = text.isdecimal() and not isinstance(choice, Name)
    if is_number and 1 <= int(text) <= table.width:
        return int(text) - 1, table.header[int(text) - 1]
    if is_number or not any(table.header):
        remedy = f"{'' if any(table.header) else 'It has no header. '}Give a number from 1 to {table.width}."
    else:
        remedy = suggest(text, filter(None, table.header))
    raise NoSuchColumn(choice, f"{table.name} has no column '{text}'. {remedy}", table)


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold().lstrip("#%"))


def _without_unit(name: str) -> str:
    return _folded(re.sub(r"[(\[][^(\[]*[)\]]\s*$", "", name))
