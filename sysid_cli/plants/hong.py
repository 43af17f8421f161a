"""The benchmark of Zhang and Li (Automatica 53, 2015), who take it from Hong, Harris and Wilson (1999)."""

from typing import Any

from sysid_cli.plants._difference import DifferencePlant


class Hong(DifferencePlant):
    """y[k] = 2.5·y₁y₂/(1 + y₁² + y₂²) + 0.5·u[k−1] + 0.3·cos(0.5(y₁ + y₂)), with yᵢ = y[k−i]."""

    def text(self) -> str:
        return "2.5*y[k-1]*y[k-2]/(1 + y[k-1]^2 + y[k-2]^2) + 0.5*u[k-1] + 0.3*cos(0.5*(y[k-1] + y[k-2]))"

    def default_input(self) -> dict[str, Any]:
        return {"kind": "sine", "period": 40}
