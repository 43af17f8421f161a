"""From a saved model to the text of its Python module, C source and C header.

Column names never become identifiers or comments. They appear only inside string literals.
"""

import functools
import math
import re
import textwrap
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import jinja2
import numpy as np

import sysid_cli
from sysid_cli.core.calendar import LEVELS
from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array, Record
from sysid_cli.fitted.codegen import precision
from sysid_cli.fitted.codegen.listing import NUMBER, Listing, as_single, functions_in, in_c, operations_in
from sysid_cli.fitted.saved import Member, SavedModel

TEMPLATES = {"python": "model.py.jinja", "c": "model.c.jinja", "h": "model.h.jinja"}
BANNER = "/* A model exported by sysid"
MOST_DRIFT = 1e-3  # of an output's span in training
WIDTH = 116  # of a line, without its indent
LONG_RUN = 4  # consecutive lags, from which on they are copied together
# What the caller of exported code works out from the date, and passes after the model's own inputs.
CLOCK = {
    "hour": ["hour of the day, with minutes as a fraction"],
    "weekday": ["weekday, with Monday as 0"],
    "yearday": ["whole days since 1 January", "days in this year"],
}
NUMPY_NAMES = {"pow": "power"} | {name: f"arc{name[1:]}" for name in ("acos", "asin", "atan", "atan2", "atanh")}


class Taps(NamedTuple):
    """Regressors that are consecutive values of one signal. `u` starts at this sample, `y` and `e` at the last."""

    place: int  # of the first among the regressors
    array: str
    signal: int
    first: int
    size: int = 1
    formula: str = "{0}"  # of that value, and for the day of the year of the next input too


class Function(NamedTuple):
    """A member of the model."""

    kind: str
    width: int  # the number of its regressors
    taps: list[Taps]
    depths: list[int]  # how many past values it keeps of each input, each output and each error
    start: Listing
    step: Listing


class Program:
    """`name` starts every public name in C. With `single`, it is refused unless single precision is accurate enough."""

    def __init__(self, model: SavedModel, name: str = "model", single: bool = False) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,40}", name):
            raise InputError(f"'{name}' cannot start a name in C. Use letters, digits and _.")
        self.model, self.name, self.single = model, name, single
        cycles = {column.signal.partition("_")[0] for column in model.columns if column.role == "calendar"}
        self.cycles = [cycle for cycle in CLOCK if cycle in cycles]
        self.inputs = [*model.inputs, *(part for cycle in self.cycles for part in CLOCK[cycle])]
        self.functions = [self._function(member, f"v{index}_") for index, member in enumerate(model.members)]
        lags = {role: [c.lag for c in model.columns if c.role == role] for role in ("input", "output", "error")}
        self.depths = {"u": max([0, *lags["input"]]) + 1, "y": max([1, *lags["output"]]), "e": max([1, *lags["error"]])}
        self.hidden = max(1, *(member.system.order for member in model.members))
        self.drift = 0.0
        if single:
            self.drift = self._checked_drift()

    def text(self, to: str) -> str:
        return self._render(to, str if to == "python" else functools.partial(in_c, name=self.name, single=self.single))

    def report(self, to: str) -> list[str]:
        """What it costs to run."""
        counts = ", ".join(f"{count:,} {name}" for name, count in self.operations.items() if count)
        drift = f"Single precision stayed within {self.drift:.1e} of the output's span from the saved model."
        size = f"The state takes {self.state_bytes(to):,} bytes."
        return [size, f"Operations in a step: {counts or 'none'}.", *[drift] * self.single]

    def state_bytes(self, to: str) -> int:
        if to == "python":
            return 8 * sum(sum(each.depths) + len(each.start.results) for each in self.functions)
        past = (self.depths["y"] + self.depths["e"]) * len(self.model.outputs) + self.hidden
        reals = self.depths["u"] * max(len(self.inputs), 1) + len(self.functions) * past
        return (4 if self.single else 8) * reals + 8 * len(self.functions)  # each has two flags

    @functools.cached_property
    def operations(self) -> Counter[str]:
        """In the members' equations. Copying the past and sorting for the median are not counted."""
        calendar = [taps.formula.format("c", "c") for each in self.functions for taps in each.taps]
        return operations_in("; ".join([*calendar, *(each.step.formulas() for each in self.functions)]))

    def _function(self, member: Member, prefix: str) -> Function:
        model, system, kind = self.model, member.system, member.identifier.kind()
        row, state = [f"x[{j}]" for j in range(len(system.columns))], [f"hidden[{j}]" for j in range(system.order)]
        if (code := system.code(row, state, prefix)) is None:
            remedy = " Add --equation to export the equation that is saved beside it." if model.equation else ""
            raise InputError(f"a {kind} model cannot be exported as code.{remedy}")
        signals = {"input": model.inputs, "output": model.outputs, "error": model.outputs}
        depths = [
            max((column.lag for column in system.columns if (column.signal, column.role) == (name, role)), default=0)
            for role, names in signals.items()
            for name in names
        ]
        start = Listing.of(code.first_lines, code.first_state, f"{prefix}start_")
        step = Listing.of(code.lines, code.results, prefix)
        taps = _joined([self._tap(place, column) for place, column in enumerate(system.columns)])
        return Function(kind, len(row), taps, depths, start, step)

    def _tap(self, place: int, column: Column) -> Taps:
        if column.role == "input":
            return Taps(place, "u", self.model.inputs.index(column.signal), column.lag)
        if column.role != "calendar":
            array = "y" if column.role == "output" else "e"
            return Taps(place, array, self.model.outputs.index(column.signal), column.lag - 1)
        cycle, _, form = column.signal.partition("_")
        if form.startswith("is_"):
            formula = f"1.0 * (floor({{0}}) == {int(form[3:])})"
        else:
            length = "{1}" if cycle == "yearday" else float(LEVELS[cycle])
            formula = f"{form[:3]}({2 * math.pi * int(form[3:])!r} * {{0}} / {length})"
        return Taps(place, "u", self.inputs.index(CLOCK[cycle][0], len(self.model.inputs)), 0, formula=formula)

    def _render(self, to: str, translate: Callable[[str], str]) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("sysid_cli.fitted"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        literal, regressor = (ascii, _taps_in_python) if to == "python" else (_c_string, _taps_in_c)
        environment.filters |= {"literal": literal, "regressor": regressor, "code": translate, "wrapped": _wrapped}
        parts = [
            [each.start.formulas(), each.step.formulas(), *(t.formula for t in each.taps)] for each in self.functions
        ]
        reals = ("np.float32", "float") if to == "python" else ("float", "double")
        return environment.get_template(TEMPLATES[to]).render(
            vars(self),
            NAME=self.name.upper(),
            banner=f"{BANNER} {sysid_cli.__version__}",
            version=sysid_cli.__version__,
            outputs=list(self.model.outputs),
            several=len(self.model.outputs) > 1,
            limits=[str(each) for each in self.model.limits.tolist()],
            real=reals[not self.single],
            used=sorted(functions_in(" ".join(text for each in parts for text in each))),
            numpy_names=NUMPY_NAMES,
            report=self.report(to),
        )

    def _checked_drift(self) -> float:
        namespace: dict[str, Any] = {}

        def constant(number: re.Match[str]) -> str:
            namespace[name := f"c{len(namespace)}"] = as_single(number[0])
            return name

        exec(self._render("python", functools.partial(re.sub, NUMBER, constant)), namespace)

        def simulate(record: Record) -> Array:
            clock = np.transpose([namespace["clock"](time) for time in np.asarray(record.time)])
            u = np.reshape([*record.inputs.values(), *clock], (len(self.inputs), len(record))).T
            return np.asarray(namespace["simulate"](u, record.y[: self.model.lag]))

        drift = precision.drift(self.model, simulate, self.operations.total())
        if drift > MOST_DRIFT:
            how = f"drifts by {drift:.2%} of the output's span" if math.isfinite(drift) else "blows up"
            raise InputError(
                f"in single precision this model {how}, where {MOST_DRIFT:.1%} is allowed. Export it without --float. "
                "Common causes are a large offset in a signal, sampling much too fast, and kernel models."
            )
        return drift


def _joined(single: list[Taps]) -> list[Taps]:
    runs: list[list[Taps]] = []
    for each in single:
        last = runs[-1][-1] if runs else None
        if last and each == last._replace(place=last.place + 1, first=last.first + 1):
            runs[-1].append(each)
        else:
            runs.append([each])
    return [taps for run in runs for taps in ([run[0]._replace(size=len(run))] if len(run) >= LONG_RUN else run)]


def _taps_in_python(taps: Taps) -> str:
    _, array, signal, first, size, formula = taps
    if size > 1:
        return f"*{array}[{signal}][{first}:{first + size}]"
    return formula.format(*(f"{array}[{each}][{first}]" for each in (signal, signal + 1)))


def _taps_in_c(taps: Taps) -> str:
    """A run of lags is read in a loop over `i`."""
    lag = f"{taps.first} + i" if taps.size > 1 else taps.first
    return taps.formula.format(*(f"{taps.array}[{lag}][{each}]" for each in (taps.signal, taps.signal + 1)))


def _wrapped(line: str, indent: int = 8) -> str:
    pieces = textwrap.wrap(line, WIDTH - 4, break_long_words=False, break_on_hyphens=False)
    return f"\n{' ' * indent}".join(pieces)


def _c_string(text: str) -> str:
    """Octal escapes leave no quote, backslash or trigraph."""
    safe = re.compile(rb"[\w .,:;()\[\]+-]")
    pieces = (bytes([byte]) for byte in text.encode(errors="replace"))
    return '"' + "".join(each.decode() if safe.match(each) else f"\\{each[0]:03o}" for each in pieces) + '"'
