"""One substep of each integrator, as a graph. Its derivatives and its export then need no further rules."""

from collections.abc import Sequence

from sysid_cli.plants.physical._graph import TINY, Node, parts, rates, substituted

# RODAS3 (Sandu and others, Atmospheric Environment 31(20), 1997). For each stage: the weights of the earlier stages
# in its state, and in its right-hand side.
RODAS_STAGES = [((), ()), ((0,), (4,)), ((2, 0), (1, -1)), ((2, 0, 1), (1, -1, -8 / 3))]
RODAS_WEIGHTS, RODAS_GAMMA = (2, 0, 1, 1), 0.5


def runge_kutta(derivatives: list[Node], states: list[Node], h: Node) -> list[Node]:
    """The classical explicit method, of order 4."""
    stages = [derivatives]
    for length in (h * 0.5, h * 0.5, h):
        stages.append(substituted(derivatives, {x: x + length * k for x, k in zip(states, stages[-1], strict=True)}))
    return [x + h / 6 * (a + d + (b + c) * 2) for x, a, b, c, d in zip(states, *stages, strict=True)]


def rosenbrock(derivatives: list[Node], states: list[Node], h: Node) -> list[Node]:
    """A linearly implicit method of order 3. It is L-stable, so a fast mode does not limit its step."""
    one, zero = h.graph.number(1.0), h.graph.number(0.0)
    columns = [rates(derivatives, {x: one}) for x in states]
    matrix = [
        [(one / h / RODAS_GAMMA if i == j else zero) - column[i] for j, column in enumerate(columns)]
        for i in range(len(states))
    ]
    _factorise(matrix)
    stages: list[list[Node]] = []

    def mixed(weights: Sequence[float], i: int) -> Node:
        return sum((stage[i] * weight for stage, weight in zip(stages, weights, strict=True)), zero)

    for in_state, in_right in RODAS_STAGES:
        moved = substituted(derivatives, {x: x + mixed(in_state, i) for i, x in enumerate(states)})
        stages.append(_solved(matrix, [rate + mixed(in_right, i) * (one / h) for i, rate in enumerate(moved)]))
    return [x + mixed(RODAS_WEIGHTS, i) for i, x in enumerate(states)]


def with_ramps(derivatives: list[Node], states: list[Node], h: Node) -> list[Node]:
    """Each `sign` or `step` of the states as a ramp that takes about a substep to cross.

    A jump would make the states chatter, and hide from the derivatives how a parameter moves the time of a switch.
    Where both sides push towards the switch, as when friction holds a shaft, the ramp is centred on the value that
    holds the state there (Filippov's solution). As the substep shrinks, the ramp becomes the jump.
    """
    one, moving = h.graph.number(1.0), set(states)
    for node in parts(derivatives):
        if moving.intersection(node.operands):
            moving.add(node)
    jumps = [node for node in parts(derivatives) if node in moving and node.operation in ("sign", "step")]
    ramps: dict[Node, Node] = {}
    for argument in dict.fromkeys(_unsigned(jump.operands[0])[0] for jump in jumps):
        own = [jump for jump in jumps if _unsigned(jump.operands[0])[0] is argument]
        sides = (substituted(derivatives, _switched(own, side)) for side in (one, -one))
        above, below = (rates([argument], dict(zip(states, side, strict=True)))[0] for side in sides)
        drift, push = (above + below) * 0.5, (above - below) * 0.5
        speed = drift.apply("abs").apply("max", push.apply("abs")) + TINY
        ramp = (argument / h - drift * push.apply("min", 0.0) / speed) / speed
        ramps |= _switched(own, ramp.apply("max", -1.0).apply("min", 1.0))
    return substituted(derivatives, ramps)


def _unsigned(node: Node) -> tuple[Node, float]:
    """So that step(x) and step(-x) count as one switch."""
    if node.operation == "*" and node.operands[1].number == -1:
        return node.operands[0], -1.0
    return node, 1.0


def _switched(jumps: list[Node], sign: Node) -> dict[Node, Node]:
    signs = {jump: sign * _unsigned(jump.operands[0])[1] for jump in jumps}
    return {jump: value if jump.operation == "sign" else (value + 1) * 0.5 for jump, value in signs.items()}


def _factorise(matrix: list[list[Node]]) -> None:
    """LU in place, with the pivots inverted. A short enough substep makes the diagonal dominate, so no row moves."""
    for k, top in enumerate(matrix):
        top[k] = top[k].graph.number(1.0) / top[k]
        for row in matrix[k + 1 :]:
            row[k] *= top[k]
            for j in range(k + 1, len(row)):
                row[j] -= row[k] * top[j]


def _solved(factors: list[list[Node]], right: list[Node]) -> list[Node]:
    for i, row in enumerate(factors):
        for j in range(i):
            right[i] -= row[j] * right[j]
    for i, row in reversed(list(enumerate(factors))):
        for j in range(i + 1, len(row)):
            right[i] -= row[j] * right[j]
        right[i] *= row[i]
    return right
