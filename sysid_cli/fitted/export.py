"""A fitted model as stand-alone code or as an equation.

Column names never become identifiers or comments. They appear only inside string literals.
"""

import math
import re
from typing import Any

import jinja2

import sysid_cli
from sysid_cli.core.calendar import LEVELS
from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.lags import Column
from sysid_cli.fitted.control.linearize import linearize
from sysid_cli.fitted.control.matlab import matlab_script
from sysid_cli.fitted.saved import Member, SavedModel

TEMPLATES = {"python": "model.py.jinja", "c": "model.c.jinja"}
FORMATS = (*TEMPLATES, "matlab", "latex", "text")
# What the caller of exported code works out from the date, and passes after the model's own inputs.
CLOCK = {
    "hour": ["hour of the day, with minutes as a fraction"],
    "weekday": ["weekday, with Monday as 0"],
    "yearday": ["whole days since 1 January", "days in this year"],
}


def export(model: SavedModel, to: str, name: str = "model") -> str:
    """`name` starts every public name in C, so that one program can hold several models."""
    if to not in FORMATS:
        raise InputError(f"cannot export to '{to}'. {suggest(to, FORMATS)}")
    if to == "matlab":
        return matlab_script(linearize(model))
    if to not in TEMPLATES:
        equations = (model.equation or model.members[0]).equations()
        if not equations or (model.equation is None and len(model.members) > 1):
            raise InputError("this model holds no equation. Export it to python or c.")
        return "".join(
            f"\\[\n{each.latex()}\n\\]\n" if to == "latex" else f"{each.text(exact=True)}\n" for each in equations
        )
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,40}", name):
        raise InputError(f"'{name}' cannot start a name in C. Use letters, digits and _.")
    cycles = {column.signal.partition("_")[0] for column in model.columns if column.role == "calendar"}
    clock = [part for cycle in CLOCK if cycle in cycles for part in CLOCK[cycle]]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sysid_cli.fitted"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["literal"] = ascii if to == "python" else _c_string
    return environment.get_template(TEMPLATES[to]).render(
        name=name,
        version=sysid_cli.__version__,
        outputs=list(model.outputs),
        several=len(model.outputs) > 1,
        inputs=[*model.inputs, *clock],
        lag=model.lag,
        depth=max(column.lag for column in model.columns) + 1,
        errors=max([1, *(column.lag for column in model.columns if column.role == "error")]),
        limits=model.limits.tolist(),
        hidden=max(member.system.order for member in model.members),
        members=[_function(model, member, clock) for member in model.members],
    )


def _function(model: SavedModel, member: Member, clock: list[str]) -> dict[str, Any]:
    system = member.system
    row, state = [f"x[{j}]" for j in range(len(system.columns))], [f"hidden[{j}]" for j in range(system.order)]
    if (code := system.code(row, state, "v_")) is None:
        remedy = " Add --equation to export the equation that is saved beside it." if model.equation else ""
        raise InputError(f"a {member.identifier.kind()} model cannot be exported as code.{remedy}")
    regressors = [_regressor(column, model, clock) for column in system.columns]
    return {"kind": member.identifier.kind(), "regressors": regressors, "code": code}


def _regressor(column: Column, model: SavedModel, clock: list[str]) -> str:
    """In both languages `u[lag][input]`, `y[lag - 1][output]` and `e[lag - 1][output]` hold the past."""
    if column.role in ("output", "error"):
        return f"{'y' if column.role == 'output' else 'e'}[{column.lag - 1}][{model.outputs.index(column.signal)}]"
    if column.role == "input":
        return f"u[{column.lag}][{model.inputs.index(column.signal)}]"
    cycle, _, form = column.signal.partition("_")
    position, *length = (f"u[0][{len(model.inputs) + clock.index(part)}]" for part in CLOCK[cycle])
    if form.startswith("is_"):
        return f"1.0 * (floor({position}) == {int(form[3:])})"
    wave = "sin" if form.startswith("sin") else "cos"
    return f"{wave}({2 * math.pi * int(form[3:])!r} * {position} / {length[0] if length else LEVELS[cycle]})"


def _c_string(text: str) -> str:
    """Octal escapes leave no quote, backslash or trigraph."""
    safe = re.compile(rb"[\w .,:;()\[\]+-]")
    pieces = (bytes([byte]) for byte in text.encode(errors="replace"))
    return '"' + "".join(each.decode() if safe.match(each) else f"\\{each[0]:03o}" for each in pieces) + '"'
