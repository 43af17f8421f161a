"""A weighted sum of named terms, as data, as text and as LaTeX."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from sysid_cli.core.lags import Column
from sysid_cli.core.notation.latex import PAGE_WIDTH, for_latex, width, wrap_math

CONSTANT = "1"


class Term(NamedTuple):
    name: str
    latex: str
    weight: float
    standard_error: float  # of a least-squares weight, taking the choice of terms as given
    # The share of the output's variance that it explains beyond the terms before it. In a fit's equation, the share
    # by which the ranking error rises without it.
    contribution: float
    digits: int  # enough of the weight that rounding it is lost in the model's error
    factors: tuple[tuple[str, int], ...] | None = None  # of a plain product: each signal and lag, sorted
    is_noise: bool = False  # it is a product that holds a past prediction error


@dataclass(frozen=True)
class Equation:
    """In the user's names and units. The terms stand in order of contribution, and any constant is last."""

    output: str
    terms: list[Term]
    legend: str = ""
    latex_legend: str = ""
    limits: tuple[float, float] | None = None  # between which the sum is held

    def text(self, exact: bool = False) -> str:
        """With `exact`, every digit of the weights."""
        line = f"{self.output}[k] = {' '.join(self._summands(exact, latex=False))}"
        if self.limits:
            line += "\nheld between {} and {}".format(*(number(limit, 17) for limit in self.limits))
        return f"{line}\nwhere {self.legend}" if self.legend else line

    def latex(self, exact: bool = False) -> str:
        """An `aligned` block for math mode. It needs the amsmath package."""
        output = latex_name(Column(self.output, 0, "output"))
        # A long name gets a line of its own, so that the terms keep their room.
        beside = width(output, math=True) < PAGE_WIDTH / 4
        room = PAGE_WIDTH - 2 - beside * width(output, math=True)
        first, *rest = wrap_math(self._summands(exact, latex=True), room)
        lines = [f"{output} &= {first}"] if beside else [f"&{output}", f"&= {first}"]
        notes = []
        if self.limits:
            low, high = (number(limit, 17, latex=True) for limit in self.limits)
            notes.append([rf"\text{{held between }} {low}", rf"\text{{ and }} {high}"])
        if self.latex_legend:
            notes += [[part] for part in rf"\text{{where }} {self.latex_legend}".split(r"\\ &\quad ")]
        rest += [line for note in notes for line in wrap_math(note, room)]
        body = " \\\\\n  ".join([*lines, *(rf"&\quad {{}}{line}" for line in rest)])
        return f"\\begin{{aligned}}\n  {body}\n\\end{{aligned}}"

    def _summands(self, exact: bool, latex: bool) -> list[str]:
        parts = []
        for term in self.terms:
            part = number(abs(term.weight), 17 if exact else term.digits, latex)
            if term.name != CONSTANT:
                part += rf"\,{term.latex}" if latex else f"*{term.name}"
            if term.weight:
                parts.append(("- " if term.weight < 0 else "+ ") + part)
        first, *rest = parts or ["+ 0"]
        return [first.removeprefix("+ ").replace("- ", "-", first.startswith("- ")), *rest]


def number(value: float, digits: int, latex: bool = False) -> str:
    text = repr(float(f"{value:.{digits}g}")).removesuffix(".0")
    mantissa, _, exponent = text.partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if latex and exponent else text


def latex_name(column: Column) -> str:
    """A regressor for math mode. Whatever its signal is called stays text."""
    name = column.signal
    if not re.fullmatch("[A-Za-z]", name):
        name = rf"\text{{{for_latex(' '.join(name.split()))}}}"
    name = f"e_{{{name}}}" if column.role == "error" else name
    return name + column.name[column.name.rindex("[") :]
