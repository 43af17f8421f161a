"""The affine projection algorithm (Ozeki and Umeda)."""

from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.core.compilation import inlined
from sysid_cli.core.record import Array
from sysid_cli.identifiers.adaptive._gradient import GradientFilter, descent
from sysid_cli.identifiers.adaptive._model import Update, dot
from sysid_cli.runtime.elementary import tanh
from sysid_cli.runtime.simd import Real


class Apa(GradientFilter):
    """NLMS over the last few samples X at once: w += step·Xᵀ(εI + XXᵀ)⁻¹((d − f)·g)."""

    step: float = Field(default=0.2, gt=0, description="μ: a linear filter is stable below 2.")
    order: int = Field(default=4, ge=1, le=64, description="How many samples each update uses; 1 is NLMS.")
    regularization: float = Field(default=0.1, gt=0, description="ε: bounds the step when samples are alike.")

    def rule(self) -> tuple[Update, tuple[float, ...]]:
        return _update, (self.step, float(self.order), self.regularization, float(self.saturates()))

    def initial_memory(self, taps: int) -> Array:
        return np.zeros(self.order * (2 + 2 * self.order + taps))


@inlined
def _update(settings: Any, memory: Any, w: Any, x: Any, d: Real, y: Real, f: Real) -> None:
    step, size, regularization, saturates = settings
    order, taps = int(size), len(w)
    # Newest first: the targets, room for the solution, XXᵀ and room for its factors (lower triangles), X.
    targets, moves = memory[:order], memory[order : 2 * order]
    gram, factors = memory[order * 2 :], memory[order * (2 + order) :]
    rows = memory[order * (2 + 2 * order) :]
    for i in range(order - 1, 0, -1):
        targets[i] = targets[i - 1]
        for j in range(taps):
            rows[i * taps + j] = rows[(i - 1) * taps + j]
        for j in range(1, i + 1):
            gram[i * order + j] = gram[(i - 1) * order + j - 1]
    targets[0] = d
    for j in range(taps):
        rows[j] = x[j]
    for i in range(order):
        gram[i * order] = dot(x, rows[i * taps :])
        linear = dot(w, rows[i * taps :])
        moves[i] = step * descent(targets[i], tanh(linear) if saturates else linear, saturates)
    _solve(gram, regularization, factors, moves)
    for i in range(order):
        for j in range(taps):
            w[j] += moves[i] * rows[i * taps + j]


@inlined
def _solve(gram: Any, ridge: float, factors: Any, b: Any) -> None:
    """Solves (gram + ridge·I)s = b in place, by elimination. A positive definite matrix needs no pivots."""
    n = len(b)
    for i in range(n):
        for j in range(i + 1):
            factors[i * n + j] = gram[i * n + j]
        factors[i * n + i] += ridge
    for j in range(n):
        factors[j * n + j] = 1.0 / factors[j * n + j]
        for i in range(j + 1, n):
            ratio = factors[i * n + j] * factors[j * n + j]
            b[i] -= ratio * b[j]
            for m in range(j + 1, i + 1):
                factors[i * n + m] -= ratio * factors[m * n + j]
    for j in range(n - 1, -1, -1):
        for i in range(j + 1, n):
            b[j] -= factors[i * n + j] * b[i]
        b[j] *= factors[j * n + j]
