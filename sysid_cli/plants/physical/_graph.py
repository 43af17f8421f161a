"""Expressions as a graph in which equal parts are shared. It can be differentiated, interpreted and exported."""

import math
import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sysid_cli.core.model import Assignment
from sysid_cli.plants._expression import UNARY_FUNCTIONS, Instruction

TINY = 1e-30  # keeps a divisor from 0, and is still a number in single precision
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
LARGEST_WHOLE_POWER = 1024
LONGEST_EXPRESSION = 100  # characters of exported code, beyond which a part gets a line of its own
TEMPLATES = {
    "**": "pow({0}, {1})",
    "min": "fmin({0}, {1})",
    "max": "fmax({0}, {1})",
    "abs": "fabs({0})",
    "step": "(1.0 + floor(fmin(fmax({0}, -1.0), 0.0)))",
    "sign": "(floor(fmin(fmax({0}, -1.0), 0.0)) - floor(fmin(fmax(0.0 - {0}, -1.0), 0.0)))",
    **{sign: f"({{0}} {sign} {{1}})" for sign in "+-*/"},
}


@dataclass(eq=False, slots=True, repr=False)
class Node:
    graph: Graph
    index: int  # higher than those of its operands
    operation: str  # as in an `Instruction`
    operands: tuple[Node, ...] = ()
    number: float | None = None

    def __add__(self, other: Node | float) -> Node:
        return self.graph.apply("+", self, other)

    def __sub__(self, other: Node | float) -> Node:
        return self.graph.apply("-", self, other)

    def __mul__(self, other: Node | float) -> Node:
        return self.graph.apply("*", self, other)

    def __truediv__(self, other: Node | float) -> Node:
        return self.graph.apply("/", self, other)

    def __neg__(self) -> Node:
        return self * -1.0

    def apply(self, function: str, *others: Node | float) -> Node:
        return self.graph.apply(function, self, *others)

    def partial(self, place: int) -> Node:
        """The derivative by one of its operands."""
        a, b, one = self.operands[0], self.operands[-1], self.graph.number(1.0)
        match self.operation:
            case "+" | "-":
                return -one if place and self.operation == "-" else one
            case "*":
                return a if place else b
            case "/":
                return -self * (one / b) if place else one / b
            case "**":
                return self * (a + TINY).apply("log") if place else b * self / (a + TINY)
            case "min" | "max":
                takes_first = (b - a if self.operation == "min" else a - b).apply("step")
                return one - takes_first if place else takes_first
            case "sin":
                return a.apply("cos")
            case "cos":
                return -a.apply("sin")
            case "tan":
                return one + self * self
            case "atan":
                return one / (one + a * a)
            case "tanh":
                return one - self * self
            case "exp":
                return self
            case "log":
                return one / a
            case "sqrt":
                return self * 0.5 / (a + TINY)
            case "abs":
                return a.apply("sign")
        return self.graph.number(0.0)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._known: dict[object, Node] = {}

    def variables(self, count: int) -> list[Node]:
        return [self._node(("variable", len(self.nodes)), "variable") for _ in range(count)]

    def number(self, value: float) -> Node:
        return self._node(value, "number", number=float(value))

    def apply(self, operation: str, *given: Node | float) -> Node:
        """Leaves out what adds 0 or multiplies by 0 or 1, which is most of a derivative."""
        operands = tuple(each if isinstance(each, Node) else self.number(each) for each in given)
        a, b = operands[0], operands[-1]
        if operation == "/" and b.number and math.isfinite(1 / b.number):
            return a * (1 / b.number)
        if operation in ARITHMETIC and a.number is not None and b.number is not None:
            if math.isfinite(value := ARITHMETIC[operation](a.number, b.number)):
                return self.number(value)
        elif operation in ("+", "*") and a.number is not None:
            return self.apply(operation, b, a)
        elif (operation in ("+", "-") and b.number == 0) or (operation == "*" and b.number == 1):
            return a
        elif (operation == "*" and b.number == 0) or (operation == "/" and a.number == 0):
            return self.number(0.0)
        return self._node((operation, a.index, b.index), operation, operands)

    def read(self, steps: Iterable[Instruction], names: Mapping[str, Node]) -> Node:
        stack: list[Node] = []
        for step in steps:
            if step.variable or step.operation == "number":
                stack.append(names[step.variable[0]] if step.variable else self.number(step.number))
            elif step.operation in UNARY_FUNCTIONS:
                a = stack.pop()
                # An integrator's trial values can dip below an empty tank's 0, where a root would be NaN.
                stack.append((a.apply("max", 0.0) if step.operation == "sqrt" else a).apply(step.operation))
            else:
                b, a = stack.pop(), stack.pop()
                stack.append(self._power(a, b) if step.operation == "**" else a.apply(step.operation, b))
        return stack[0]

    def _power(self, base: Node, exponent: Node) -> Node:
        """A whole power is multiplied out, by repeated squaring, so that its base may be negative."""
        whole = exponent.number
        if whole is None or whole % 1 or abs(whole) > LARGEST_WHOLE_POWER:
            return base.apply("max", 0.0).apply("**", exponent)
        result = self.number(1.0)
        for bit in f"{abs(int(whole)):b}":
            result = result * result * (base if bit == "1" else 1.0)
        return result if whole > 0 else self.number(1.0) / result

    def _node(self, key: object, operation: str, operands: tuple[Node, ...] = (), number: float | None = None) -> Node:
        if key not in self._known:
            self._known[key] = Node(self, len(self.nodes), operation, operands, number)
            self.nodes.append(self._known[key])
        return self._known[key]


def parts(results: Iterable[Node]) -> list[Node]:
    """All that the results are computed from, in order, with the results."""
    found, waiting = set[Node](), list(results)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.operands
    return sorted(found, key=lambda node: node.index)


def substituted(results: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    new = dict(replacements)
    for node in parts(results):
        if node not in new and any(each in new for each in node.operands):
            new[node] = node.graph.apply(node.operation, *(new.get(each, each) for each in node.operands))
    return [new.get(node, node) for node in results]


def rates(results: Sequence[Node], known: Mapping[Node, Node]) -> list[Node]:
    """How fast the results change, if some variables change at these rates."""
    found, zero = dict(known), results[0].graph.number(0.0)
    for node in parts(results):
        if terms := [node.partial(place) * found[each] for place, each in enumerate(node.operands) if each in found]:
            found[node] = sum(terms, zero)
    return [found.get(node, zero) for node in results]


def written(
    results: Sequence[Node], names: Mapping[Node, str | float], prefix: str
) -> tuple[list[Assignment], list[str]]:
    """As assignments for export, and the names or numbers of the results. `names` has those of the variables."""
    lines, texts, needed = list[Assignment](), dict[Node, str](), parts(results)
    # A node that is used more than once gets a line of its own. Results count twice, so that each has a name.
    uses = Counter([*results, *results, *(each for node in needed for each in node.operands)])
    for node in needed:
        if not node.operands:
            value = names[node] if node.number is None else node.number
            texts[node] = value if isinstance(value, str) else f"({value!r})" if value < 0 else repr(value)
            continue
        template = TEMPLATES.get(node.operation, f"{node.operation}({{0}})")
        texts[node] = template.format(*(texts[each] for each in node.operands))
        if uses[node] > 1 or len(texts[node]) > LONGEST_EXPRESSION:
            lines.append((name := f"{prefix}{len(lines)}", texts[node]))
            texts[node] = name
    return lines, [texts[node] for node in results]
