"""A fitted model as stand-alone code or as an equation."""

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.fitted.codegen.program import TEMPLATES, Program
from sysid_cli.fitted.control.linearize import linearize
from sysid_cli.fitted.control.matlab import matlab_script
from sysid_cli.fitted.saved import SavedModel
from sysid_cli.identifiers.physical._notation import as_latex, as_text

FORMATS = (*TEMPLATES, "matlab", "latex", "text")


def export(model: SavedModel, to: str, name: str = "model", single: bool = False) -> str:
    """`name` starts every public name in C, so that one program can hold several models."""
    check_format(to, single)
    if to in TEMPLATES:
        return Program(model, name, single).text(to)
    if to == "matlab":
        return matlab_script(linearize(model))
    if physical := model.physical:
        return f"\\[\n{as_latex(physical)}\n\\]\n" if to == "latex" else f"{as_text(physical)}\n"
    equations = (model.equation or model.members[0]).equations()
    if not equations or (model.equation is None and len(model.members) > 1):
        raise InputError("this model holds no equation. Export it to python or c.")
    return "".join(
        f"\\[\n{each.latex()}\n\\]\n" if to == "latex" else f"{each.text(exact=True)}\n" for each in equations
    )


def check_format(to: str, single: bool) -> None:
    if to not in FORMATS:
        raise InputError(f"cannot export to '{to}'. {suggest(to, FORMATS)}")
    if single and to not in ("c", "h"):
        raise InputError(f"single precision is for C, not for {to}.")
