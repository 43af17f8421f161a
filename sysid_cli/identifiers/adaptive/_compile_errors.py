"""From numba's pages of text about an update that it cannot compile, to the line and its cause."""

import linecache
import re
from pathlib import Path

from sysid_cli.runtime.fingerprints import PACKAGE

HINTS = {
    r"lane_mask": "Eight runs share the update, so it cannot branch on their values: use where(condition, a, b).",
    r"(Cannot unify|Cannot cast).*lanes": "Start a variable that holds the runs' values as like(d, 0.0).",
    r"Untyped global name|is not defined": "Import or define it. A function of your own needs @inlined.",
    r"lanes|NRT|BLAS": "Loop over the weights, with arithmetic and the functions of sysid_cli.identifiers.adaptive.",
}


def explain(error: Exception) -> str:
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    # numba reports from the outermost call inwards, so the last failure is the cause.
    innermost = re.split(r"Failed in nopython mode pipeline.*\n", text)[-1]
    if call := re.match(r"\s*No implementation of function.*\s+>>> (.*)", innermost):
        cause = f"there is no {call[1]}"
    else:
        cause = innermost.strip().partition("\n")[0]
    cause = re.sub(r"unaligned |, defined at .*", "", cause).rstrip(". ")
    if "'update'" in cause:
        return "its update cannot be compiled. Put @inlined above that function."
    hint = next((hint for pattern, hint in HINTS.items() if re.search(pattern, cause)), "")
    return f"its update cannot be compiled{_place(innermost) or _place(text)}: {cause}. {hint}".rstrip()


def _place(text: str) -> str:
    """The first line of the user's own that the text names."""
    for file, number in re.findall(r'File "(.*?)", line (\d+)', text):
        if Path(file).is_file() and not Path(file).resolve().is_relative_to(PACKAGE):
            return f" at line {number}, `{linecache.getline(file, int(number)).strip()}`"
    return ""
