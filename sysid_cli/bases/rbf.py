"""The pool of a radial basis function network."""

from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.bases._bumps import Bumps
from sysid_cli.core.basis import Basis, Terms
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array
from sysid_cli.estimation.scaling import by_signal

GOLDEN = 0.6180339887498949


class Rbf(Basis):
    """A Gaussian on each training row."""

    width: float = Field(
        default=0.7,
        ge=1e-6,
        le=1e6,
        description="σ, as a share of the RMS distance of the standardised rows from their mean.",
    )
    centres: int = Field(default=500, ge=1, description="With more rows than this, so many from all over the record.")

    remedy = "Lower `centres`."

    def count(self, regressors: int, rows: int) -> int:
        return min(self.centres, rows)

    def build(self, columns: tuple[Column, ...], x: Array) -> Terms:
        # Multiples of the golden ratio spread evenly, and never fall in step with a periodic signal.
        rows = np.sort(np.argsort(np.arange(len(x)) * GOLDEN % 1.0)[: self.centres])
        widths = self.width * np.sqrt(len(columns)) * by_signal(columns, x)[1]
        return Bumps(x[rows], np.zeros(len(rows), np.int64), widths)

    def restore(self, state: dict[str, Any]) -> Terms:
        return Bumps.from_state(state)
