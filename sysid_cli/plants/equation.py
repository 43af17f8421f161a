"""A plant that the user types."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from sysid_cli.plants._difference import DifferencePlant
from sysid_cli.plants._expression import BINARY_FUNCTIONS, UNARY_FUNCTIONS, parse_all


class EquationPlant(DifferencePlant):
    """Any difference equation, such as 0.5*y[k-1] + 0.8*u[k-2] + 0.3*u[k-1]*y[k-1]."""

    equation: str | Annotated[list[str], Field(min_length=1, max_length=100)] = Field(
        description="The value of y[k], or a whole equation for y[k] or y[k+1]. For several outputs, a list "
        "of equations with their names on the left. Any other name with a time in "
        "brackets is an input. It may hold numbers, k, pi, + - * / ^ and the functions "
        f"{', '.join(UNARY_FUNCTIONS + BINARY_FUNCTIONS)}. step(x) is 1 from x = 0 on."
    )
    initial: float = Field(default=0.0, description="Every output before the first sample. Inputs are 0 there.")

    @field_validator("equation")
    @classmethod
    def _readable(cls, text: str | list[str]) -> str | list[str]:
        parse_all((text,) if isinstance(text, str) else tuple(text))
        return text

    def text(self) -> str | list[str]:
        return self.equation

    def start(self) -> float:
        return self.initial

    def default_input(self) -> dict[str, Any]:
        return {"kind": "uniform"}  # bounded, since many nonlinear plants are stable only for a bounded input
