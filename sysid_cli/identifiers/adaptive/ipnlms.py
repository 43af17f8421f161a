"""Improved proportionate NLMS (Benesty and Gay, ICASSP 2002)."""

from typing import Any

from pydantic import Field

from sysid_cli.identifiers.adaptive import GradientFilter, Real, Update, descent, inlined, like


class Ipnlms(GradientFilter):
    """NLMS in which large weights take larger steps, so that a sparse response such as an echo path is found sooner.

    With L taps, weight i has the gain kᵢ = (1 − α)/2L + (1 + α)|wᵢ|/2‖w‖₁, and w += step·(d − f)·g·Kx/(δ + xᵀKx).
    """

    step: float = Field(default=0.5, gt=0, description="μ: a linear filter is stable below 2.")
    alpha: float = Field(default=-0.5, ge=-1, lt=1, description="α: −1 is NLMS, and near 1 it is proportionate NLMS.")
    regularization: float = Field(default=0.01, gt=0, description="ε, as for NLMS: δ = ε(1 − α)/2L.")

    def rule(self) -> tuple[Update, tuple[float, ...]]:
        return _update, (self.step, self.alpha, self.regularization, float(self.saturates()))


@inlined
def _update(settings: Any, memory: Any, w: Any, x: Any, d: Real, y: Real, f: Real) -> None:
    step, alpha, regularization, saturates = settings
    size = energy = weighted_energy = like(d, 0.0)
    for i in range(len(w)):
        size += abs(w[i])
        energy += x[i] * x[i]
        weighted_energy += abs(w[i]) * x[i] * x[i]
    even, proportionate = (1.0 - alpha) / (2 * len(w)), (1.0 + alpha) / (2.0 * size + 1e-150)
    move = step * descent(d, f, saturates) / (even * (regularization + energy) + proportionate * weighted_energy)
    for i in range(len(w)):
        w[i] += move * (even + proportionate * abs(w[i])) * x[i]
