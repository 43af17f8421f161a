"""Progress on stderr: a bar in a terminal, and now and then a line in a log."""

import sys
from typing import Any

from tqdm import tqdm

LOG_EVERY = 60  # seconds


class _Bar(tqdm):
    monitor_interval = 0  # its thread would be running when the workers fork


class _Log(_Bar):
    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        if msg is None:
            print(self, file=sys.stderr, flush=True)


def tell(line: str) -> None:
    """Prints a line that stays, above the bar if there is one."""
    if sys.stderr.isatty():
        _Bar.write(line, file=sys.stderr)
    else:
        print(line, file=sys.stderr, flush=True)


def progress_bar(name: str, total: int, shown: bool) -> tqdm:
    settings: dict[str, Any] = {"desc": name, "total": total, "unit": " trials", "leave": False, "disable": not shown}
    if sys.stderr.isatty():
        return _Bar(smoothing=0.05, miniters=1, **settings)
    return _Log(mininterval=LOG_EVERY, miniters=1, ncols=0, **settings)
