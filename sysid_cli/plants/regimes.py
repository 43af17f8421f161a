"""A plant whose dynamics depend on its operating point, to show what local models are for."""

from typing import Any

from sysid_cli.plants._difference import DifferencePlant

LEVELS, STAY = (-3, 0, 3), 250  # the default input visits these operating points in turn, four times over


class Regimes(DifferencePlant):
    """Three regimes, chosen by u[k−1]: linear below −1.5, gently curved up to 1.5, and finely rippled above."""

    def text(self) -> str:
        low = "0.6*y[k-1] + 0.5*(u[k-1] + 3)"
        middle = "y[k-1]/(1 + y[k-1]^2) + u[k-1]^3"
        high = "0.5*cos(4*y[k-1]) + 0.5*sin(8*u[k-1])"
        return f"step(-1.5 - u[k-1])*({low}) + (1 - step(abs(u[k-1]) - 1.5))*({middle}) + step(u[k-1] - 1.5)*({high})"

    def default_input(self) -> dict[str, Any]:
        visits = [{"kind": "uniform", "low": level - 1, "high": level + 1} for level in 4 * LEVELS]
        return {"kind": "piecewise", "parts": [{"start": STAY * i, "signal": each} for i, each in enumerate(visits)]}
