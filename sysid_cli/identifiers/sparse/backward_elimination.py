"""Stepwise backward selection from the full model."""

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column
from sysid_cli.identifiers.sparse._pool import Pool, pool_memory
from sysid_cli.identifiers.sparse._selection import PathStep, eliminate
from sysid_cli.identifiers.sparse._selector import Selector

MAX_POOL = 2000  # the time grows with its cube


class BackwardElimination(Selector):
    """Starts with the whole pool, and each step drops the term whose loss raises the least-squares error least."""

    rule = "least_squares"

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        super().check(columns, rows)
        if (count := self.basis.count(len(columns), rows)) > MAX_POOL:
            raise InputError(f"it starts from at most {MAX_POOL:,} terms, not {count:,}. Use a smaller pool, or frols.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        count = min(self.basis.count(len(columns), rows), MAX_POOL)
        return pool_memory(count, rows, count) + 32 * count * min(count, rows)

    def _steps(self, pool: Pool) -> dict[int, PathStep]:
        return eliminate(pool, self._most())
