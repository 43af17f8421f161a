"""A fitted model as stand-alone code or as an equation.

Column names never become identifiers or comments. They appear only inside string literals.
"""

import math
import re
from typing import Any

import jinja2

import sysid_cli
from sysid_cli.autofit.model import FittedModel, Member
from sysid_cli.core.calendar import LEVELS
from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.lags import Column

TEMPLATES = {"python": "model.py.jinja", "c": "model.c.jinja"}
FORMATS = (*TEMPLATES, "latex", "text")
# What the caller of exported code works out from the date, and passes after the model's own inputs.
CLOCK = {
    "hour": ["hour of the day, with minutes as a fraction"],
    "weekday": ["weekday, with Monday as 0"],
    "yearday": ["whole days since 1 January", "days in this year"],
}


def export(model: FittedModel, to: str, name: str = "model") -> str:
    """`name` starts every public name in C, so that one program can hold several models."""
    if to not in FORMATS:
        raise InputError(f"cannot export to '{to}'. {suggest(to, FORMATS)}")
    if to not in TEMPLATES:
        equation = getattr((model.equation or model.members[0]).model, "equation", None)
        if equation is None or (model.equation is None and len(model.members) > 1):
            raise InputError("this model holds no equation. Export it to python or c.")
        return f"\\[\n{equation().latex()}\n\\]\n" if to == "latex" else f"{equation().text(exact=True)}\n"
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,40}", name):
        raise InputError(f"'{name}' cannot start a name in C. Use letters, digits and _.")
    cycles = {column.signal.partition("_")[0] for column in model.columns if column.role == "calendar"}
    clock = [part for cycle in CLOCK if cycle in cycles for part in CLOCK[cycle]]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sysid_cli.autofit"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["literal"] = ascii if to == "python" else _c_string
    return environment.get_template(TEMPLATES[to]).render(
        name=name,
        version=sysid_cli.__version__,
        output=model.output,
        inputs=[*model.inputs, *clock],
        lag=model.lag,
        limits=model.limits,
        hidden=max(member.model.state_size for member in model.members),
        members=[_function(model, member, clock) for member in model.members],
    )


def _function(model: FittedModel, member: Member, clock: list[str]) -> dict[str, Any]:
    width, hidden = len(member.columns), member.model.state_size
    x = [f"x[{index}]" for index in range(width)]
    lines = member.model.code(x + [f"hidden[{index}]" for index in range(hidden)], "v_")
    if lines is None:
        remedy = " Add --equation to export the equation that is saved beside it." if model.equation else ""
        raise InputError(f"a {member.identifier.kind()} model cannot be exported as code.{remedy}")
    regressors = [_regressor(column, model.inputs, clock) for column in member.columns]
    carried = {"start": member.model.start_code(x), "next": [name for name, _ in lines[-1 - hidden : -1]]}
    return {"kind": member.identifier.kind(), "regressors": regressors, "lines": lines, **carried}


def _regressor(column: Column, inputs: tuple[str, ...], clock: list[str]) -> str:
    """In both languages `u[lag][input]` and `y[lag - 1]` hold the past."""
    if column.role == "output":
        return f"y[{column.lag - 1}]"
    if column.role == "input":
        return f"u[{column.lag}][{inputs.index(column.signal)}]"
    cycle, _, form = column.signal.partition("_")
    position, *length = (f"u[0][{len(inputs) + clock.index(part)}]" for part in CLOCK[cycle])
    if form.startswith("is_"):
        return f"1.0 * (floor({position}) == {int(form[3:])})"
    wave = "sin" if form.startswith("sin") else "cos"
    return f"{wave}({2 * math.pi * int(form[3:])!r} * {position} / {length[0] if length else LEVELS[cycle]})"


def _c_string(text: str) -> str:
    """Octal escapes leave no quote, backslash or trigraph."""
    safe = re.compile(rb"[\w .,:;()\[\]+-]")
    pieces = (bytes([byte]) for byte in text.encode(errors="replace"))
    return '"' + "".join(each.decode() if safe.match(each) else f"\\{each[0]:03o}" for each in pieces) + '"'
