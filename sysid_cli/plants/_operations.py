"""The operations of a typed equation, by number, for the compiled interpreters."""

import math

import numpy as np

from sysid_cli.core.compilation import inlined
from sysid_cli.plants._expression import BINARY_FUNCTIONS, OPERATORS, UNARY_FUNCTIONS

CODES = ("number", "variable", "k", *OPERATORS.values(), *BINARY_FUNCTIONS, *UNARY_FUNCTIONS)
NUMBER, VARIABLE, TIME, ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MIN, MAX = range(10)
SIN, COS, TAN, ATAN, TANH, EXP, LOG, SQRT, ABS, SIGN, STEP = range(10, 21)


@inlined
def binary(code: int, a: float, b: float) -> float:
    if code == ADD:
        return a + b
    if code == SUBTRACT:
        return a - b
    if code == MULTIPLY:
        return a * b
    if code == DIVIDE:
        return a / b
    if code == POWER:
        return a * a if b == 2.0 else a**b
    return a if math.isnan(a) or (a < b if code == MIN else a > b) else b


@inlined
def unary(code: int, a: float) -> float:
    if code == SIN:
        return math.sin(a)
    if code == COS:
        return math.cos(a)
    if code == TAN:
        return math.tan(a)
    if code == ATAN:
        return math.atan(a)
    if code == TANH:
        return math.tanh(a)
    if code == EXP:
        return math.exp(a)
    if code == LOG:
        return math.log(a)
    if code == SQRT:
        return math.sqrt(a)
    if code == ABS:
        return abs(a)
    if code == SIGN:
        return np.sign(a)
    return a if math.isnan(a) else (1.0 if a >= 0.0 else 0.0)
