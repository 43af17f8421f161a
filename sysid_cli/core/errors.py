"""The errors that are not our bugs."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy, and is shown without a traceback."""


class OptionError(InputError):
    """Bad input at a known key. A config turns `path` into a line number."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


class MissingData(InputError):
    """A public data set is not on this machine, and could not be fetched."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest valid choice, or all of them if none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lower, n=1)
    if nearest:
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_lower.values())}." if by_lower else "There is nothing to choose from."


class Diverged(ArithmeticError):
    """A plant or a fit blew up. This is a result: the trial is recorded as `diverged`."""
