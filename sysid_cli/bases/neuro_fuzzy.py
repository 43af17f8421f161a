"""The pool of a neuro-fuzzy network."""

from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.bases._bumps import Bumps, axes_over, grid_points
from sysid_cli.core.basis import Basis, Terms
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array


class NeuroFuzzy(Basis):
    """Fuzzy rules: every product of one normalised Gaussian membership for each regressor."""

    memberships: int = Field(default=5, ge=2, le=1000, description="For each regressor, evenly over its range.")
    width: float = Field(default=1.0, ge=0.1, le=100, description="σ of a membership, in spacings between them.")

    remedy = "Lower `memberships`, use fewer lags, or take the rbf basis."

    def count(self, regressors: int, rows: int) -> int:
        return int(self.memberships**regressors)

    def build(self, columns: tuple[Column, ...], x: Array) -> Terms:
        axes, spacings = axes_over(x, self.memberships)
        centres = grid_points(axes)
        return Bumps(centres, np.zeros(len(centres), np.int64), self.width * spacings, grid=axes)

    def restore(self, state: dict[str, Any]) -> Terms:
        return Bumps.from_state(state)
