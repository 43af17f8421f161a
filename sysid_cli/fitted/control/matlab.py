"""A linearisation as a MATLAB script. Column names appear only as text values, never in code or comments."""

import itertools
from collections.abc import Iterable

import numpy as np

import sysid_cli
from sysid_cli.core.record import Array
from sysid_cli.fitted.control.linearization import Linearization
from sysid_cli.fitted.control.static_curve import is_linear

DENSE = 12  # a matrix with more rows or columns is written as its nonzero entries


def matlab_script(linear: Linearization) -> str:
    """It builds `sys`, an `ss` with the dead time among its states, and the operating point `u0` and `y0`."""
    lines = [f"% Written by sysid {sysid_cli.__version__}. It needs the Control System Toolbox."]
    lines.append("% sys gives y - y0 from u - u0. tf(sys) is its transfer function.")
    if not is_linear(linear.point):
        lines.append("% The model is nonlinear, and sys holds only near u0 and y0.")
    if linear.members:
        lines.append(f"% The model has {len(linear.members)} members. This is the nearest to their median response.")
    if not linear.point.is_steady:
        lines.append("% u0 and y0 are no steady state: the model drifts from them.")
    if not linear.point.inputs:
        lines.append("% The model is of a time series, so the inputs of sys are its innovations.")
    lines += [f"{name} = {_matrix(getattr(linear, name))};" for name in "ABCD"]
    lines.append(f"Ts = {float(linear.dt)!r};")
    for variable, names in (("u0", linear.inputs), ("y0", linear.outputs)):
        lines.append(f"{variable} = [{'; '.join(repr(linear.at.get(name, 0.0)) for name in names)}];")
    inputs, outputs = ("; ".join(map(_text, names)) for names in (linear.inputs, linear.outputs))
    lines.append(f"sys = ss(A, B, C, D, Ts, 'InputName', {{{inputs}}}, 'OutputName', {{{outputs}}});")
    return "\n".join(lines) + "\n"


def _matrix(values: Array) -> str:
    if not values.any():
        return "zeros({}, {})".format(*values.shape)
    if max(values.shape) <= DENSE:
        return "[" + ";\n     ".join(_row(row) for row in values.tolist()) + "]"
    rows, columns = np.nonzero(values)
    lists = (_row(each.tolist()) for each in (rows + 1, columns + 1, values[rows, columns]))
    return "full(sparse([{}], ...\n    [{}], ...\n    [{}], {}, {}))".format(*lists, *values.shape)


def _row(values: Iterable[float]) -> str:
    return ", ".join(map(repr, values))


def _text(name: str) -> str:
    """All but printable ASCII goes as bytes, so that neither a line break nor the file's encoding matters."""
    pieces = []
    for is_plain, characters in itertools.groupby(name, lambda character: " " <= character <= "~"):
        text = "".join(characters)
        if is_plain:
            pieces.append("'" + text.replace("'", "''") + "'")
        else:
            pieces.append(f"native2unicode(uint8([{_row(text.encode(errors='replace'))}]), 'UTF-8')")
    return pieces[0] if len(pieces) == 1 else f"[{', '.join(pieces)}]"
