"""The pool of an ARX model."""

from typing import Any

from sysid_cli.bases._monomials import Monomials
from sysid_cli.core.basis import Basis, Terms
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array


class Linear(Basis):
    """The regressors themselves."""

    needs_rows = False

    def count(self, regressors: int, rows: int) -> int:
        return regressors

    def build(self, columns: tuple[Column, ...], x: Array) -> Terms:
        return Monomials.of([(i,) for i in range(len(columns))], 1, columns, x)

    def restore(self, state: dict[str, Any]) -> Terms:
        return Monomials.from_state(state)
