"""The pool of a wavelet network."""

from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.bases._bumps import Bumps, axes_over, grid_points
from sysid_cli.core.basis import Basis, Terms
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array


class Wavelet(Basis):
    """Radial Mexican hats on dyadic grids: level l has 2^l + 1 centres along the range of each regressor."""

    level: int = Field(default=2, ge=0, le=12, description="The finest level. All from 0 are in the pool.")
    width: float = Field(default=1.0, ge=0.1, le=100, description="Of a hat, in spacings of its own grid.")

    remedy = "Lower `level`, use fewer lags, or take the rbf basis."

    def count(self, regressors: int, rows: int) -> int:
        return sum((2**level + 1) ** regressors for level in range(self.level + 1))

    def build(self, columns: tuple[Column, ...], x: Array) -> Terms:
        grids = [grid_points(axes_over(x, 2**level + 1)[0]) for level in range(self.level + 1)]
        levels = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
        return Bumps(np.vstack(grids), levels, self.width * axes_over(x, 2)[1], hollow=1 / len(columns))

    def restore(self, state: dict[str, Any]) -> Terms:
        return Bumps.from_state(state)
