"""Assignments that are valid in both Python and C: made compact, counted, and put into either language.

Besides a formula, an expression may be a list. One of plain numbers is a table, which is stored once. Lists are read
by the functions in `HELPERS`, which the templates define.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np

from sysid_cli.core.model import Assignment

LONG_SUM = 12  # terms, from which on a weighted sum becomes a table and a loop

NUMBER = r"(?<![\w.])(?:\d+\.\d*(?:e[+-]?\d+)?|\d+e[+-]?\d+)"  # a real one: counts and indices do not match
_NAME = r"(?<![\w.])[A-Za-z_]\w*"
_CALL = rf"{_NAME}(?=\()"
_OPERAND = rf"{_NAME}(?:\[\d+\])?|\((?:[^()]|\([^()]*\))*\)"
_TERM = rf"{NUMBER} \* (?:{_OPERAND})"
_LONG_SUM = rf"(?:^|(?<=\()|(?<=[+,] ))-?{_TERM}(?: [+-] {_TERM}){{{LONG_SUM - 1},}}(?=$|[),]| [+-] )"

# From the whole numbers among a helper's arguments to its multiplications, additions and calls of the maths library.
HELPERS: dict[str, Callable[..., tuple[int, int, int]]] = {
    "dot": lambda n: (n, n, 0),
    "distance": lambda n, _: (n, 2 * n, 0),
    "mahalanobis": lambda n: (n * n + n, 2 * n * n + n, 0),
    "gaussians": lambda n, count: (count * (n + 2), count * (2 * n + 1), count),
}
_OPERATIONS = ("multiplications", "additions", "calls of the maths library")


class Listing(NamedTuple):
    """The body of a function."""

    tables: list[Assignment]
    lines: list[Assignment]
    results: list[str]

    @classmethod
    def of(cls, lines: Iterable[Assignment], results: list[str], prefix: str) -> Self:
        """Without the lines that no result needs, and with long sums as tables whose names start with `prefix`."""
        compact: list[Assignment] = []
        lists: dict[str, str] = {}

        def listed(items: list[str], kind: str) -> str:
            if (text := f"[{', '.join(items)}]") not in lists:
                lists[text] = f"{prefix}{kind}{len(lists)}"
                compact.append((lists[text], text))
            return lists[text]

        def as_dot(chain: re.Match[str]) -> str:
            terms = re.findall(rf"(-?) ?({NUMBER}) \* ({_OPERAND})", chain[0])
            weights, operands = [sign + number for sign, number, _ in terms], [operand for *_, operand in terms]
            in_place = operands == [f"x[{j}]" for j in range(len(terms))]
            return f"dot({'x' if in_place else listed(operands, 'terms')}, {len(terms)}, {listed(weights, 'weights')})"

        for name, expression in lines:
            shorter = re.sub(_LONG_SUM, as_dot, expression)
            compact.append((name, shorter))
        results = [re.sub(_LONG_SUM, as_dot, each) for each in results]
        needed, kept = set(re.findall(_NAME, " ".join(results))), list[Assignment]()
        for name, expression in reversed(compact):
            if name in needed:
                needed.update(re.findall(_NAME, expression))
                kept.append((name, expression))
        tables = {name: text for name, text in reversed(kept) if text[0] == "[" and not re.search(_NAME, text)}
        return cls(list(tables.items()), [line for line in reversed(kept) if line[0] not in tables], results)

    def formulas(self) -> str:
        return "; ".join([*(expression for _, expression in self.lines), *self.results])


def functions_in(formulas: str) -> set[str]:
    return set(re.findall(_CALL, formulas))


def operations_in(formulas: str) -> Counter[str]:
    """A subtraction counts as an addition."""
    plain = re.sub(NUMBER, "c", formulas)
    calls = sum(name not in HELPERS for name in re.findall(_CALL, plain))
    counts = np.array([plain.count("*"), len(re.findall(r"[\w)\]] ?[+-]", plain)), calls])
    for name, arguments in re.findall(rf"\b({'|'.join(HELPERS)})\(([^()]*)\)", plain):
        counts += HELPERS[name](*(int(each) for each in arguments.split(", ") if each.isdigit()))
    return Counter(dict(zip(_OPERATIONS, counts.tolist(), strict=True)) | {"divisions": plain.count("/")})


def in_c(expression: str, name: str, single: bool) -> str:
    """The helpers get the model's `name`, so that one file can include several models."""
    text = re.sub(_CALL, lambda call: f"{name}_{call[0]}" if call[0] in HELPERS else call[0] + "f" * single, expression)
    text = re.sub(NUMBER, lambda number: str(as_single(number[0])) + "f", text) if single else text
    return f"{{ {text[1:-1]} }}" if text[0] == "[" else text


def as_single(number: str) -> np.float32:
    """A tiny guard against dividing by zero stays above zero, and a huge limit stays finite."""
    limits, value = np.finfo(np.float32), float(number)
    return np.float32(value and min(max(value, float(limits.tiny)), float(limits.max)))
