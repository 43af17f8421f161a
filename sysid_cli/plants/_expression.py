"""Reads a typed equation into a small postfix program. Python only parses the text, and never runs it."""

import ast
import functools
import math
import re
import warnings
from typing import NamedTuple

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.lags import MAX_LAG

MAX_CHARACTERS = 4000
OUTPUT = "y"

OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
BINARY_FUNCTIONS = ("min", "max")
UNARY_FUNCTIONS = ("sin", "cos", "tan", "atan", "tanh", "exp", "log", "sqrt", "abs", "sign", "step")
# In a formula: any text in quotes, or a word that is neither a function nor part of a number such as 1e3.
NAME = re.compile(r"""'([^']+)'|"([^"]+)"|(?<![\w.])([^\W\d]\w*)\b(?!\s*\()""")

Variable = tuple[str, int]  # a signal and its lag


class Instruction(NamedTuple):
    """`operation` is an operator, a function, or one of "number", "variable" and "k", which push a value."""

    operation: str
    number: float = 0.0
    variable: Variable | None = None


class Parsed(NamedTuple):
    """An output's equation, with lags counted from the sample that it gives."""

    output: str
    steps: tuple[Instruction, ...]


@functools.lru_cache(maxsize=256)
def parse_all(texts: tuple[str, ...]) -> tuple[Parsed, ...]:
    formulas = tuple(map(_parse, texts))
    outputs = [formula.output for formula in formulas]
    if len(set(outputs)) < len(outputs):
        raise InputError("each output needs one equation, with its name on the left: a[k] = ..., and b[k] = ...")
    for step in (step for formula in formulas for step in formula.steps):
        if step.variable and step.variable[0] in outputs and step.variable[1] < 1:
            raise InputError(f"{step.variable[0]} is not in the past where it stands on the right-hand side.")
    return formulas


@functools.lru_cache(maxsize=256)
def parse_formula(text: str) -> tuple[Instruction, ...]:
    """An expression of plain names, each a variable at lag 0."""
    names: dict[str, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        """Python would not read a name such as `lambda` or 'Flow (l/s)'."""
        if match[0] == "pi":
            return match[0]
        names[key := f"_{len(names)}"] = match[1] or match[2] or match[3]
        return f" {key} "

    advice = f"cannot read '{text[:80]}'. Write it like (gain*pump - drain*sqrt(level))/area."
    if "[" in (plain := _plain(NAME.sub(stand_in, _checked_length(text)))):
        raise InputError(f"{advice} Names take no time in brackets here.")
    steps = _postfix(_tree(plain, advice), None)
    if any(each.variable and each.variable[0] not in names for each in steps):
        raise InputError(advice)
    return tuple(each._replace(variable=(names[each.variable[0]], 0)) if each.variable else each for each in steps)


def _parse(text: str) -> Parsed:
    left, _, right = _plain(_checked_length(text)).rpartition("=")
    output, lag = _variable(_tree(left)) if left else (OUTPUT, 0)
    return Parsed(output, _postfix(_tree(right), -lag))


def _checked_length(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"an equation may have up to {MAX_CHARACTERS:,} characters. Shorten it.")
    return text


def _plain(text: str) -> str:
    return " ".join(text.replace("^", "**").replace("−", "-").replace("–", "-").split())


def _postfix(tree: ast.expr, lead: int | None) -> tuple[Instruction, ...]:
    # An explicit stack, because a long sum is a deep tree.
    steps, waiting = [], [tree]
    while waiting:
        step, operands = _step(waiting.pop(), lead)
        steps += step
        waiting += operands
    return tuple(reversed(steps))


def _tree(text: str, advice: str = "") -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError) as error:
        advice = advice or f"cannot read '{text.strip()[:80]}'. Write it like 0.5*y[k-1] + u[k-1]^2."
        raise InputError(advice) from error
    except (RecursionError, MemoryError) as error:
        raise InputError("the equation is nested too deeply. Simplify it.") from error


def _step(node: ast.expr, lead: int | None) -> tuple[list[Instruction], list[ast.expr]]:
    """The node's own steps in reverse order, and its operands. A formula has no time, and so no `lead`."""
    match node:
        case ast.Constant(int(value) | float(value)) if not isinstance(value, bool):
            if not value < 1e308:
                raise InputError("a number is too large.")
            return [Instruction("number", float(value))], []
        case ast.Name("pi"):
            return [Instruction("number", math.pi)], []
        case ast.Name(name) if lead is None:
            return [Instruction("variable", variable=(name, 0))], []
        case ast.Name("k") if lead is not None:
            return [Instruction("-"), Instruction("number", lead), Instruction("k")], []
        case ast.Subscript() if lead is not None:
            signal, lag = _variable(node)
            if not 0 <= lag + lead <= MAX_LAG:
                raise InputError(f"{ast.unparse(node)} is not in the past, or is over {MAX_LAG:,} samples back.")
            return [Instruction("variable", variable=(signal, lag + lead))], []
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            return [Instruction(OPERATORS[type(operator)])], [left, right]
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return [Instruction("*"), Instruction("number", -1.0 if isinstance(sign, ast.USub) else 1.0)], [operand]
        case ast.Call(ast.Name(name), arguments, []):
            if name not in UNARY_FUNCTIONS + BINARY_FUNCTIONS:
                choices = suggest(name, UNARY_FUNCTIONS + BINARY_FUNCTIONS)
                hint = "A product needs its *." if lead is None else "Signals take brackets, as in y[k-1]."
                raise InputError(f"unknown function '{name}'. {choices} {hint}")
            if len(arguments) != (2 if name in BINARY_FUNCTIONS else 1):
                raise InputError(f"{name} takes {'two arguments' if name in BINARY_FUNCTIONS else 'one argument'}.")
            return [Instruction(name)], arguments
        case ast.Name(name) if lead is not None:
            raise InputError(f"unknown name '{name}'. A signal needs its time, as in {name}[k-1].")
    names = "pi, names" if lead is None else "k, pi, signals such as y[k-1]"
    raise InputError(f"only numbers, {names}, + - * / ^ and the listed functions are allowed.")


def _variable(node: ast.expr) -> Variable:
    match node:
        case ast.Subscript(ast.Name("e")):
            raise InputError("for noise inside the equation, leave out e[k] and set `noise.enters: equation`.")
        case ast.Subscript(ast.Name(signal), ast.Name("k")):
            return signal, 0
        case ast.Subscript(ast.Name(signal), ast.BinOp(ast.Name("k"), ast.Sub(), ast.Constant(int(lag)))):
            return signal, lag
        case ast.Subscript(ast.Name(signal), ast.BinOp(ast.Name("k"), ast.Add(), ast.Constant(int(lead)))):
            return signal, -lead
    raise InputError("write each signal with its time as k minus a whole number, as in y[k-1] or u[k].")
