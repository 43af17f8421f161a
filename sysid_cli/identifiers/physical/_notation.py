"""Fitted differential equations as text and as LaTeX."""

import math
import re
from typing import NamedTuple

from sysid_cli.core.lags import Column
from sysid_cli.core.notation.equation import latex_name, number
from sysid_cli.core.notation.latex import PAGE_WIDTH, width
from sysid_cli.identifiers.physical._model import PhysicalModel
from sysid_cli.plants._expression import UNARY_FUNCTIONS, parse_formula

SUM, PRODUCT, POWER, ATOM = range(4)  # how tightly each binds
ROOM = 0.8 * PAGE_WIDTH  # for the right-hand side
FUNCTIONS = {"sqrt": r"\sqrt{{{}}}", "abs": r"\left|{}\right|"}


class Printed(NamedTuple):
    latex: str
    binding: int


def as_text(model: PhysicalModel, digits: int = 17) -> str:
    lines = [f"d({name})/dt = {formula}" for name, formula in model.dynamics.states]
    lines += [f"{name} = {formula}" for name, formula in model.dynamics.outputs if name != formula]
    values = ", ".join(f"{name} = {number(value, digits)}" for name, value, _ in model.parameters())
    return "\n".join([*lines, f"where {values}"] if values else lines)


def as_latex(model: PhysicalModel) -> str:
    """An `aligned` block for math mode. It needs the amsmath package."""
    lines = [rf"\frac{{d}}{{dt}}\,{_name(name)} &= {_wrapped(_formula(text))}" for name, text in model.dynamics.states]
    lines += [f"{_name(name)} &= {_wrapped(_formula(text))}" for name, text in model.dynamics.outputs if name != text]
    for name, value, error in model.parameters():
        spread = rf" \pm {number(error, 2, latex=True)}" if 0 < error < math.inf else ""
        lines.append(f"{_name(name)} &= {number(value, 6, latex=True)}{spread}")
    return "\\begin{aligned}\n  " + " \\\\\n  ".join(lines) + "\n\\end{aligned}"


def _name(name: str) -> str:
    return latex_name(Column(name, 0, "input")).removesuffix("[k]")


def _wrapped(latex: str) -> str:
    """A long sum is broken between its terms."""
    lines, depth, term = [""], 0, ""
    for token in [*re.findall(r"\\left|\\right|\\.| [+-] |.", latex), " + "]:
        if token in (" + ", " - ") and not depth:
            if lines[-1] and width(re.sub(r"\\(left|right|operatorname)", "", lines[-1] + term), math=True) > ROOM:
                lines.append("")
            lines[-1], term = lines[-1] + term, ""
        depth += (token in ("{", r"\left")) - (token in ("}", r"\right"))
        term += token
    return " \\\\\n  &\\quad {}".join(lines)


def _formula(text: str) -> str:
    stack: list[Printed] = []
    for operation, value, variable in parse_formula(text):
        if variable:
            stack.append(Printed(_name(variable[0]), ATOM))
        elif operation == "number":
            written = r"\pi" if value == math.pi else number(value, 17, latex=True)
            stack.append(Printed(written, PRODUCT if "times" in written else ATOM))
        elif operation in UNARY_FUNCTIONS:
            stack.append(Printed(_call(operation, stack.pop().latex), POWER))
        else:
            right, left = stack.pop(), stack.pop()
            stack.append(_joined(operation, left, right))
    return stack[0].latex


def _joined(operation: str, left: Printed, right: Printed) -> Printed:
    match operation:
        case "+" | "-":
            return Printed(f"{left.latex} {operation} {_within(right, PRODUCT)}", SUM)
        case "*" if right == ("-1", ATOM):  # the parser's form of a minus sign
            return Printed(f"-{_within(left, PRODUCT)}", PRODUCT)
        case "*":
            return Printed(rf"{_within(left, PRODUCT, True)} \cdot {_within(right, PRODUCT)}", PRODUCT)
        case "/":
            return Printed(rf"\frac{{{left.latex}}}{{{right.latex}}}", POWER)
        case "**":
            return Printed(f"{_within(left, ATOM)}^{{{right.latex}}}", POWER)
    return Printed(_call(operation, f"{left.latex}, {right.latex}"), POWER)


def _within(part: Printed, binding: int, leads: bool = False) -> str:
    """In brackets if it binds less tightly than its place needs, or starts with a minus that does not lead."""
    needs_brackets = part.binding < binding or (part.latex.startswith("-") and not leads)
    return rf"\left({part.latex}\right)" if needs_brackets else part.latex


def _call(function: str, arguments: str) -> str:
    return FUNCTIONS.get(function, rf"\operatorname{{{{{function}}}}}\left({{}}\right)").format(arguments)
