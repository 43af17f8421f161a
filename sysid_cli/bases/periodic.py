"""The pool of a periodic autoregression: a linear model whose weights follow the calendar."""

from typing import Any

from sysid_cli.bases._monomials import Monomials
from sysid_cli.core.basis import Basis, Terms
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array


class Periodic(Basis):
    """The regressors, and each calendar regressor times every lag and every regressor of another cycle."""

    remedy = "Use fewer lags, or fewer calendar regressors."
    needs_rows = False

    def count(self, regressors: int, rows: int) -> int:
        # The count depends on how the regressors divide among lags and three cycles. This is its largest.
        return regressors + 3 * regressors**2 // 8

    def build(self, columns: tuple[Column, ...], x: Array) -> Terms:
        cycles = [column.signal.partition("_")[0] if column.role == "calendar" else None for column in columns]
        each = range(len(columns))
        pairs = [(i, j) for j in each for i in range(j) if cycles[i] != cycles[j]]
        return Monomials.of([*((i,) for i in each), *pairs], 2, columns, x)

    def restore(self, state: dict[str, Any]) -> Terms:
        return Monomials.from_state(state)
