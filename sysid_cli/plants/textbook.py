"""The worked example of Nguyen, Prasad, Walker and Walker, A First Course in Fuzzy and Neural Control, §6.5.2."""

from typing import Any

from sysid_cli.plants._difference import DifferencePlant


class Textbook(DifferencePlant):
    """y[k] = y₁(y₂ + 2)(y₁ + 2.5)/(8.5 + y₁² + y₂²) + u[k−1], with yᵢ = y[k−i]. Meant for u within ±2."""

    def text(self) -> str:
        return "y[k-1]*(y[k-2] + 2)*(y[k-1] + 2.5)/(8.5 + y[k-1]^2 + y[k-2]^2) + u[k-1]"

    def default_input(self) -> dict[str, Any]:
        return {"kind": "uniform", "low": -2, "high": 2}
