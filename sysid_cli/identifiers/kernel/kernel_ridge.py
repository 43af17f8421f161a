"""Kernel ridge regression on all rows at once: what the online kernel models approximate."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import Identifier, Model
from sysid_cli.core.lags import Column, Regression
from sysid_cli.identifiers.kernel._moments import SPREAD, checked
from sysid_cli.identifiers.kernel.klms import Klms, KlmsModel

MAX_ROWS = 10_000  # the kernel matrix then takes 800 MB


class KernelRidge(Identifier):
    """A Gaussian on every training row, with the weights a = (K + r·I)⁻¹(y − mean)."""

    width: float | None = Field(
        default=None,
        ge=1e-100,
        le=1e100,
        description="σ of the Gaussians, in standard deviations of the regressors. "
        "Default: the square root of their number.",
    )
    regularization: float = Field(
        default=0.01,
        ge=1e-11,
        le=1e9,
        description="r: about the variance of the noise over that of the signal.",
    )

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if rows > MAX_ROWS:
            raise InputError(f"it takes at most {MAX_ROWS:,} training rows, not {rows:,}. Use `krls` for more.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        return 8 * rows**2

    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        from scipy.linalg import cho_factor, cho_solve
        from scipy.spatial.distance import cdist

        self.check(train.columns, len(train))
        x, y = checked(train.x, train.y, len(train.columns))
        model = KlmsModel(self._expansion(train.columns, len(y)), x.shape[1])
        gaussians, spreads = model.dictionary, x.std(axis=0)
        spreads[spreads <= 1e-14 * np.abs(x.mean(axis=0))] = 0.0  # constant, but for rounding
        scaled = (x - x.mean(axis=0)) / np.where(spreads > 0, gaussians.width * spreads, np.inf)
        matrix = cdist(scaled, scaled, "sqeuclidean")
        # Subnormal numbers would slow the factorisation many times over.
        np.exp(np.multiply(np.minimum(matrix, 200.0, out=matrix), -0.5, out=matrix), out=matrix)
        matrix.flat[:: len(y) + 1] += self.regularization
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        gaussians.coefficients[:] = cho_solve(factor, y - y.mean(), check_finite=False)
        gaussians.size[0], gaussians.level[0] = len(y), y.mean()
        gaussians.centres[:], gaussians.moments[SPREAD, :-1] = x.T, spreads
        return model

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Model:
        return self._expansion(columns, len(state["coefficients"])).restore(columns, state)

    def _expansion(self, columns: tuple[Column, ...], centres: int) -> Klms:
        """Kernel LMS predicts by the same sum of Gaussians, so its model holds the result."""
        return Klms(width=self.width or math.sqrt(len(columns)), budget=centres)
