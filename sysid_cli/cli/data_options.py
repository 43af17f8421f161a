"""The options with which commands pick measurements out of a file."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def data_options(output_required: bool) -> Callable[[Command], Command]:
    """Adds the parameters `y`, `u`, `rows` and `time`."""
    options = [
        click.option("-y", "--output", "y", metavar="COL", required=output_required,
                     help="The output column, by name or by number from 1."),
        click.option("-u", "--input", "u", metavar="COL", multiple=True, help="An input column. Repeat it for each."),
        click.option("--rows", metavar="A:B", help="Use only these rows of data: from 0, with B excluded."),
        click.option("--time", metavar="COL", help="A column of dates or times. No lag spans a jump in it."),
    ]  # fmt: skip

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
