"""Examples 1 to 5 of Narendra and Parthasarathy (IEEE Trans. Neural Networks 1(1), 1990)."""

from typing import Any

from pydantic import Field

from sysid_cli.plants._difference import DifferencePlant

# Each equation, and the bound of the uniform input that it is trained on.
EXAMPLES: dict[int, tuple[str | list[str], float]] = {
    1: ("0.3*y[k-1] + 0.6*y[k-2] + u[k-1]^3 + 0.3*u[k-1]^2 - 0.4*u[k-1]", 1),
    2: ("y[k-1]*y[k-2]*(y[k-1] + 2.5)/(1 + y[k-1]^2 + y[k-2]^2) + u[k-1]", 2),
    3: ("y[k-1]/(1 + y[k-1]^2) + u[k-1]^3", 2),
    4: ("(y[k-1]*y[k-2]*y[k-3]*u[k-2]*(y[k-3] - 1) + u[k-1])/(1 + y[k-2]^2 + y[k-3]^2)", 1),
    5: (["y1[k] = y1[k-1]/(1 + y2[k-1]^2) + u1[k-1]", "y2[k] = y1[k-1]*y2[k-1]/(1 + y2[k-1]^2) + u2[k-1]"], 1),
}


class Narendra(DifferencePlant):
    """Five benchmarks for neural identification, each with its training input as the default."""

    example: int = Field(
        default=2,
        ge=1,
        le=5,
        description="1: nonlinear in the input. 2: in past outputs. 3: in both, as a sum. 4: in both at once. "
        "5: two coupled outputs, with an input each.",
    )

    def text(self) -> str | list[str]:
        return EXAMPLES[self.example][0]

    def default_input(self) -> dict[str, Any]:
        bound = EXAMPLES[self.example][1]
        return {"kind": "uniform", "low": -bound, "high": bound}
