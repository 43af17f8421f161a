"""Differential equations as a system: the states at one sample are integrated to the next, with the inputs held."""

import functools
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.model import Assignment
from sysid_cli.core.record import Array
from sysid_cli.core.system import Equations, System
from sysid_cli.plants._expression import parse_formula
from sysid_cli.plants.physical._block import OdeBlock
from sysid_cli.plants.physical._graph import Graph, Node, substituted, written
from sysid_cli.plants.physical._integrators import rosenbrock, runge_kutta, with_ramps
from sysid_cli.plants.physical._interpreter import RegisterProgram

METHODS = {"runge_kutta": runge_kutta, "rosenbrock": rosenbrock}
MOST_SUBSTEPS = 256


class Dynamics(NamedTuple):
    """What the equations are, apart from the values of their unknown parameters."""

    states: tuple[tuple[str, str], ...]  # each name with its formula
    outputs: tuple[tuple[str, str], ...]
    inputs: tuple[str, ...]
    unknown: tuple[str, ...]
    known: tuple[tuple[str, float], ...]

    @classmethod
    def of(cls, block: OdeBlock, outputs: tuple[str, ...], unknown: tuple[str, ...]) -> Self:
        formulas = tuple((name, block.outputs[name]) for name in outputs)
        inputs = block.inputs([*block.states.values(), *(text for _, text in formulas)])
        known = tuple((name, each.value) for name, each in block.parameters.items() if name not in unknown)
        return cls(tuple(block.states.items()), formulas, tuple(inputs), unknown, known)

    def input_rows(self, signals: dict[str, Array], rows: int) -> Array:
        """Rows × its inputs, of which there may be none."""
        return np.reshape([signals[name] for name in self.inputs], (-1, rows)).T.astype(float)


class Integrator(NamedTuple):
    method: str = "runge_kutta"
    substeps: int = 1

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if state["method"] not in METHODS or not 0 < state["substeps"] <= MOST_SUBSTEPS:
            raise ValueError("no such integrator")
        return cls(state["method"], int(state["substeps"]))


class SampleGraph(NamedTuple):
    """The work of one sample, as a graph. An observer corrects the states, which give the outputs and are advanced."""

    states: list[Node]
    inputs: list[Node]
    errors: list[Node]
    parameters: list[Node]
    gains: list[Node]  # of the observer, state by state
    substep: Node  # its length
    corrected: list[Node]
    outputs: list[Node]
    advanced: list[Node]  # the states after a substep
    program: RegisterProgram


@functools.lru_cache(maxsize=32)
def sample_graph(dynamics: Dynamics, method: str) -> SampleGraph:
    graph, order, count = Graph(), len(dynamics.states), len(dynamics.outputs)
    sizes = order, len(dynamics.inputs), count, len(dynamics.unknown), order * count, 1
    states, inputs, errors, parameters, gains, (h,) = map(graph.variables, sizes)
    names = dict(zip(dynamics.inputs + dynamics.unknown, inputs + parameters, strict=True))
    names |= {name: graph.number(value) for name, value in dynamics.known}

    def read(formulas: tuple[tuple[str, str], ...], at: list[Node]) -> list[Node]:
        known = names | dict(zip(dict(dynamics.states), at, strict=True))
        return [graph.read(parse_formula(text), known) for _, text in formulas]

    corrected = [sum((gains[i * count + j] * e for j, e in enumerate(errors)), x) for i, x in enumerate(states)]
    outputs = read(dynamics.outputs, corrected)
    advanced = METHODS[method](with_ramps(read(dynamics.states, states), states, h), states, h)
    program = RegisterProgram.of(corrected, outputs, advanced, states + inputs + errors + parameters + gains)
    return SampleGraph(states, inputs, errors, parameters, gains, h, corrected, outputs, advanced, program)


@dataclass(frozen=True, kw_only=True)
class OdeSystem(System):
    """The equations alone. Each run must be given its first state."""

    dynamics: Dynamics
    step: float
    values: Array  # of the unknown parameters
    integrator: Integrator = Integrator()  # noqa: RUF009

    def __post_init__(self) -> None:
        object.__setattr__(self, "outputs", tuple(dict(self.dynamics.outputs)))
        object.__setattr__(self, "columns", self.regressors())

    def regressors(self) -> tuple[Column, ...]:
        return tuple(Column(name, 0, "input") for name in self.dynamics.inputs)

    @property
    def order(self) -> int:
        return len(self.dynamics.states)

    @property
    def theta(self) -> Array:
        return self.values

    @property
    def sample(self) -> SampleGraph:
        return sample_graph(self.dynamics, self.integrator.method)

    def definition(self) -> dict[str, Any]:
        """What another kind of system needs to have the same equations."""
        return {field.name: getattr(self, field.name) for field in fields(OdeSystem)}

    def integrated_by(self, integrator: Integrator) -> OdeSystem:
        """The equations alone, with this integrator."""
        return OdeSystem(dynamics=self.dynamics, step=self.step, values=self.values, integrator=integrator)

    def constants(self) -> dict[Node, float]:
        values = [*self.values.tolist(), self.step / self.integrator.substeps]
        return dict(zip([*self.sample.parameters, self.sample.substep], values, strict=True))

    def wiring(self) -> dict[Node, int]:
        """The place of each variable that is a regressor."""
        return {node: place for place, node in enumerate(self.sample.inputs)}

    def trained(self) -> list[Node]:
        """The variables that θ begins with."""
        return self.sample.parameters

    def equations(self) -> Equations:
        constants = {node.index: value for node, value in self.constants().items()}
        row = {node.index: place for node, place in self.wiring().items()}
        theta = [node.index for node in self.trained()]
        return self.sample.program.equations(constants, row, theta, self.integrator.substeps)

    def written(self, row: list[str], state: list[str], prefix: str) -> tuple[list[Assignment], list[str]]:
        """One sample as code, with its substeps one after another, and the names of its outputs and next states."""
        sample, count = self.sample, len(self.outputs)
        names: dict[Node, str | float] = {**self.constants(), **{node: row[at] for node, at in self.wiring().items()}}
        names |= zip(sample.states, state, strict=True)
        first = sample.outputs + sample.corrected
        if sample.errors[0] not in names:  # it has no observer
            first = substituted(first, dict.fromkeys(sample.errors, sample.substep.graph.number(0.0)))
        lines, results = written(first, names, f"{prefix}m")
        for substep in range(self.integrator.substeps):
            names |= zip(sample.states, results[count:], strict=True)
            more, results[count:] = written(sample.advanced, names, f"{prefix}s{substep}_")
            lines += more
        return lines, results

    def state(self) -> dict[str, Any]:
        return {"step": self.step, "values": self.values.tolist(), **self.integrator._asdict()}
