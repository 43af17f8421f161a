"""Runs the graph of one sample, and its derivatives in forward mode.

It is compiled once for all equations. Code generated for each model would run a few times faster, but would take
seconds to compile, and a whole fit takes less than that.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sysid_cli.core.compilation import inlined
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.system import Equations
from sysid_cli.plants._operations import ADD, CODES, MAX, MULTIPLY, SUBTRACT, binary, unary
from sysid_cli.plants.physical._graph import Node, parts
from sysid_cli.runtime.simd import LANES, WIDTH, numbers, zeros

Unsigned = NDArray[np.uint32]
# The columns of `sections`: three places among the operations, and two among the links.
FIRST, END_OF_VALUES, END_OF_PARTIALS, FIRST_LINK, END_OF_LINKS = range(5)


class RegisterProgram(NamedTuple):
    """Two sections, which both give new states: one that runs once a sample and gives the outputs too, and a substep.

    Each node has a register, and the states have the first. Indices are unsigned, which spares a test for each.
    """

    registers: Array  # holding the numbers
    operations: Unsigned  # rows of (code, result, operand, operand)
    links: Unsigned  # of the chain rule: rows of (result, operand, its partial, operand, its partial)
    sections: Indices  # a row for each
    results: Unsigned  # the states after each section, and the outputs
    order: int

    @classmethod
    def of(cls, corrected: list[Node], outputs: list[Node], advanced: list[Node], varying: Sequence[Node]) -> Self:
        """Derivatives can be taken by the `varying` variables."""
        graph = advanced[0].graph
        operations, links, sections, zero = list[Node](), list[list[int]](), [], graph.number(0.0)
        for results in (corrected + outputs, advanced):
            own, active, first_link = parts(results), set(varying), len(links)
            partials = []
            for node in own:
                terms = [(each, node.partial(place)) for place, each in enumerate(node.operands) if each in active]
                if terms := [(each, partial) for each, partial in terms if partial is not zero]:
                    active.add(node)
                    partials += [partial for _, partial in terms]
                    second = terms[1] if len(terms) > 1 else (zero, zero)
                    links.append([each.index for each in (node, *terms[0], *second)])
            ends, done = [len(operations)], set(own)
            for nodes in (own, [node for node in parts(partials) if node not in done]):
                operations += [node for node in nodes if node.operands]
                ends.append(len(operations))
            sections.append([*ends, first_link, len(links)])
        rows = [(CODES.index(n.operation), n.index, n.operands[0].index, n.operands[-1].index) for n in operations]
        return cls(
            np.array([node.number or 0.0 for node in graph.nodes]),
            np.array(rows, np.uint32).reshape(-1, 4),
            np.array(links, np.uint32).reshape(-1, 5),
            np.array(sections, np.int64),
            np.array([node.index for node in corrected + advanced + outputs], np.uint32),
            len(advanced),
        )

    def equations(self, constants: dict[int, float], row: dict[int, int], theta: list[int], substeps: int) -> Equations:
        """`constants` sets registers. `row` has the place of the regressor for others, and `theta` lists those of θ."""
        registers, order = self.registers.copy(), self.order
        registers[list(constants)] = list(constants.values())
        directions = np.array([*range(order), *theta, *row])
        tangents = zeros((-(-len(directions) // WIDTH), len(registers)), LANES)
        index = np.arange(len(directions))
        tangents["lanes"][index // WIDTH, directions, index % WIDTH] = 1.0
        wiring = np.array(list(row.items()), np.int64).reshape(-1, 2)
        machine = Machine(self._replace(registers=registers), wiring, len(theta), substeps, tangents, tangents["lanes"])
        return Equations(machine, step, derivatives)


class Machine(NamedTuple):
    program: RegisterProgram
    wiring: Indices  # rows of (register, place among the regressors)
    unknowns: int
    substeps: int
    tangents: Any  # of each register, eight directions at a time: by the states, by θ, and by the wired regressors
    floats: Array  # the same memory, as blocks × registers × eight directions


@inlined
def step(machine: Machine, state: Array, row: Array, results: Array) -> None:
    program, order = machine.program, len(state)
    values, outputs = program.registers, len(results) - order
    _load(machine, state, row)
    for count in range(machine.substeps + 1):
        section = min(count, 1)
        bounds = program.sections[section]
        _compute(program.operations, bounds[FIRST], bounds[END_OF_VALUES], values)
        for i in range(0 if section else outputs):
            results[i] = values[program.results[2 * order + i]]
        for i in range(order):
            results[outputs + i] = values[i] = values[program.results[section * order + i]]


@inlined
def derivatives(machine: Machine, state: Array, row: Array, by_theta: Array, by_state: Array, by_row: Array) -> None:
    program, order, floats = machine.program, len(state), machine.floats
    values, outputs, tangents = program.registers, len(by_state) - order, numbers(machine.tangents)
    _load(machine, state, row)
    for i in range(order):
        for direction in range(len(floats) * WIDTH):
            floats[direction // WIDTH, i, direction % WIDTH] = i == direction
    for count in range(machine.substeps + 1):
        section = min(count, 1)
        bounds = program.sections[section]
        _compute(program.operations, bounds[FIRST], bounds[END_OF_PARTIALS], values)
        for block in range(len(tangents)):
            _chain(program.links, bounds[FIRST_LINK], bounds[END_OF_LINKS], values, tangents[block])
        for i in range(0 if section else outputs):
            _store(machine, program.results[2 * order + i], by_theta[i], by_state[i], by_row[i])
        for i in range(order):
            result = program.results[section * order + i]
            values[i] = values[result]
            for block in range(len(tangents)):
                tangents[block, i] = tangents[block, result]
    for i in range(order):
        _store(machine, np.uint32(i), by_theta[outputs + i], by_state[outputs + i], by_row[outputs + i])


@inlined
def _load(machine: Machine, state: Array, row: Array) -> None:
    for i in range(len(state)):
        machine.program.registers[i] = state[i]
    for i in range(len(machine.wiring)):
        machine.program.registers[machine.wiring[i, 0]] = row[machine.wiring[i, 1]]


@inlined
def _compute(operations: Unsigned, first: int, stop: int, values: Array) -> None:
    for i in range(np.uint64(first), np.uint64(stop)):
        code, a, b = operations[i, 0], values[operations[i, 2]], values[operations[i, 3]]
        if code == MULTIPLY:
            result = a * b
        elif code == ADD:
            result = a + b
        elif code == SUBTRACT:
            result = a - b
        else:
            result = binary(code, a, b) if code <= MAX else unary(code, a)
        values[operations[i, 1]] = result


@inlined
def _chain(links: Unsigned, first: int, stop: int, values: Array, tangents: Any) -> None:
    for i in range(np.uint64(first), np.uint64(stop)):
        by_first = values[links[i, 2]] * tangents[links[i, 1]]
        tangents[links[i, 0]] = by_first + values[links[i, 4]] * tangents[links[i, 3]]


@inlined
def _store(machine: Machine, register: np.uint32, by_theta: Array, by_state: Array, by_row: Array) -> None:
    order, unknowns = len(by_state), machine.unknowns
    for direction in range(order + unknowns + len(machine.wiring)):
        value = machine.floats[direction // WIDTH, register, direction % WIDTH]
        if direction < order:
            by_state[direction] = value
        elif direction < order + unknowns:
            by_theta[direction - order] = value
        else:
            by_row[machine.wiring[direction - order - unknowns, 1]] = value
