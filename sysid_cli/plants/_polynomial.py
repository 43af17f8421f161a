"""Multiplies an equation out, so that the terms that a model chose can be compared with the true ones."""

from sysid_cli.plants._expression import Instruction, Variable

MAX_PRODUCTS = 10_000  # in one multiplication
MAX_POWER = 20

Monomial = tuple[Variable, ...]  # sorted factors
Coefficients = dict[Monomial, float]


def expand(steps: tuple[Instruction, ...]) -> Coefficients | None:
    """The weight of each term. None if the equation is no polynomial, or an enormous one."""
    stack: list[Coefficients] = []
    for step in steps:
        result: Coefficients | None = None
        if step.variable is not None:
            result = {(step.variable,): 1.0}
        elif step.operation == "number":
            result = {(): step.number}
        elif step.operation in ("+", "-", "*", "/", "**"):
            right, left = stack.pop(), stack.pop()
            result = _combine(step.operation, left, right)
        if result is None:
            return None
        stack.append({term: weight for term, weight in result.items() if weight})
    return stack[0]


def _combine(operation: str, left: Coefficients, right: Coefficients) -> Coefficients | None:
    if operation in ("+", "-"):
        sign = 1 if operation == "+" else -1
        return {term: left.get(term, 0.0) + sign * right.get(term, 0.0) for term in left | right}
    if operation == "*":
        return _product(left, right)
    constant = right.get((), 0.0)
    if any(right):
        return None
    if operation == "/":
        return _product(left, {(): 1 / constant}) if constant else None
    if constant not in range(MAX_POWER + 1):
        return None
    power: Coefficients | None = {(): 1.0}
    for _ in range(int(constant)):
        power = power and _product(power, left)
    return power


def _product(left: Coefficients, right: Coefficients) -> Coefficients | None:
    degree = sum(max(map(len, each), default=0) for each in (left, right))
    if len(left) * len(right) > MAX_PRODUCTS or degree > MAX_POWER:
        return None
    product: Coefficients = {}
    for first, a in left.items():
        for second, b in right.items():
            term = tuple(sorted(first + second))
            product[term] = product.get(term, 0.0) + a * b
    return product
