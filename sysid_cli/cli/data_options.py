"""The options with which commands pick measurements out of a file."""

from collections.abc import Callable
from typing import Any

import click


def data_options[Command: Callable[..., Any]]() -> Callable[[Command], Command]:
    """Adds the parameters `y` and `u`, and those of `ReadOptions`."""
    options = [
        click.option("-y", "--output", "y", metavar="COL", multiple=True,
                     help="An output column, by name or by number from 1. Repeat it for each."),
        click.option("-u", "--input", "u", metavar="COL", multiple=True, help="An input column. Repeat it for each."),
        click.option("--rows", metavar="A:B", help="Use only these rows of data: from 0, with B excluded."),
        click.option("--time", metavar="COL", help="A column of dates or times. No lag spans a jump in it."),
        click.option("--missing", metavar="VALUE", multiple=True,
                     help="A value that marks a missing sample. Repeat it for each. `none` keeps -999 and the like."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the file leaves doubt."),
        click.option("--date-format", metavar="FORMAT", help="How the times are written, such as '%d/%m/%Y %H:%M'."),
        click.option("--resample", metavar="STEP",
                     help="Hold inputs and average outputs onto an even grid, such as 0.5, 20ms or 15min."),
    ]  # fmt: skip

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
