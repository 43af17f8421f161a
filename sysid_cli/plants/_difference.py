"""Plants that are a difference equation. One compiled interpreter runs them all, so none waits to compile."""

import functools
import itertools
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sysid_cli.core.compilation import kernel
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.lags import Column, Regressors
from sysid_cli.core.record import Array, Indices, Truth
from sysid_cli.plants._expression import Parsed, Variable, parse_all
from sysid_cli.plants._operations import CODES, MAX, NUMBER, TIME, VARIABLE, binary, unary
from sysid_cli.plants._polynomial import Monomial, expand


class StackProgram(NamedTuple):
    codes: Indices
    values: Array  # for each step: its number, or the index of its variable
    variables: list[Variable]


class DifferencePlant(Plant):
    @abstractmethod
    def text(self) -> str | list[str]:
        """The equation of each output, as the `equation` plant takes it."""

    def start(self) -> float:
        """The output before the first sample."""
        return 0.0

    def at_rest(self) -> bool:
        return self.start() == 0

    def output_names(self) -> list[str]:
        return [equation.output for equation in self._equations()]

    def input_names(self) -> list[str]:
        signals = dict.fromkeys(signal for signal, _ in _compile(self._equations()).variables)
        return [signal for signal in signals if signal not in self.output_names()]

    def regressors(self) -> Regressors:
        """Every lag up to the longest in the equation, so that the true ones are not given away."""
        variables, outputs = _compile(self._equations()).variables, self.output_names()
        output_lags = [lag for signal, lag in variables if signal in outputs]
        input_lags = [lag for signal, lag in variables if signal not in outputs]
        u = range(min([1, *input_lags]), max(input_lags, default=0) + 1)
        return Regressors(y=list(range(1, max(output_lags, default=0) + 1)), u=list(u))

    def simulate(self, inputs: dict[str, Array], samples: int, rng: np.random.Generator) -> Truth:
        return Truth(self._respond(inputs, np.zeros((samples, len(self.output_names())))))

    def disturb(self, inputs: dict[str, Array], truth: Truth, noise: Array) -> Array:
        return self._respond(inputs, noise)

    def undisturbed(self, inputs: dict[str, Array], truth: Truth, noise: Array, y: Array, starts: Indices) -> Array:
        if len(starts) == len(y):
            return y - noise
        outputs, run = self._prepare(inputs, y)
        # From the last run to the first, so that each finds the measured outputs before it.
        for start, stop in reversed(list(itertools.pairwise([*starts.tolist(), len(y)]))):
            outputs[start:stop] = 0.0
            run(start, stop)
        return outputs

    def true_terms(self, output: str) -> set[Monomial] | None:
        return _true_terms(self._equations()[self.output_names().index(output)])

    def one_step(self, columns: tuple[Column, ...], x: Array, output: str) -> Array | None:
        codes, values, variables = _compile((self._equations()[self.output_names().index(output)],))
        given = [(column.signal, column.lag) for column in columns]
        if TIME in codes or not set(variables) <= set(given):
            return None
        # Each variable is a signal of its own here, at lag 0.
        signals = np.ascontiguousarray(np.vstack([np.zeros(len(x)), x[:, [given.index(each) for each in variables]].T]))
        sources = np.array([(row + 1, 0) for row in range(len(variables))], np.int64).reshape(-1, 2)
        _run(codes, values, sources, signals, np.zeros(len(signals)), np.empty(len(codes)), 0, len(x))
        return signals[0]

    def _equations(self) -> tuple[Parsed, ...]:
        return parse_all((text,) if isinstance(text := self.text(), str) else tuple(text))

    def _respond(self, inputs: dict[str, Array], noise: Array) -> Array:
        outputs, run = self._prepare(inputs, noise)
        run(0, len(noise))
        return outputs

    def _prepare(self, inputs: dict[str, Array], y: Array) -> tuple[Array, Callable[[int, int], None]]:
        """A copy of the outputs, and a function that adds the equations' values to a stretch of it."""
        (codes, values, variables), outputs = _compile(self._equations()), self.output_names()
        names, signals = [*outputs, *inputs], np.array([*y.reshape(len(y), -1).T, *inputs.values()])
        sources = np.array([(names.index(signal), lag) for signal, lag in variables], np.int64).reshape(-1, 2)
        before = np.array([self.start() if name in outputs else 0.0 for name in names], float)
        run = functools.partial(_run, codes, values, sources, signals, before, np.empty(len(codes)))
        return signals[0] if len(outputs) == 1 else signals[: len(outputs)].T, run


@functools.lru_cache(maxsize=256)
def _compile(equations: tuple[Parsed, ...]) -> StackProgram:
    """One after another, so that their values are left on the stack in order."""
    steps = [step for equation in equations for step in equation.steps]
    variables = sorted({step.variable for step in steps if step.variable})
    values = [variables.index(step.variable) if step.variable else step.number for step in steps]
    codes = [CODES.index(step.operation) for step in steps]
    return StackProgram(np.array(codes, np.int64), np.array(values, float), variables)


@functools.lru_cache(maxsize=256)
def _true_terms(equation: Parsed) -> set[Monomial] | None:
    polynomial = expand(equation.steps)
    return None if polynomial is None else {term for term in polynomial if term}


@kernel
def _run(
    codes: Indices, values: Array, sources: Indices, signals: Array, before: Array, stack: Array, first: int, stop: int
) -> None:
    """Adds each equation's value to its row of `signals`. `sources` has each variable's row and lag."""
    for k in range(first, stop):
        top = -1
        for i in range(len(codes)):
            code = codes[i]
            if code == VARIABLE:
                row, lag = sources[int(values[i]), 0], sources[int(values[i]), 1]
                top += 1
                stack[top] = signals[row, k - lag] if lag <= k else before[row]
            elif code <= TIME:
                top += 1
                stack[top] = values[i] if code == NUMBER else float(k)
            elif code <= MAX:
                top -= 1
                stack[top] = binary(code, stack[top], stack[top + 1])
            else:
                stack[top] = unary(code, stack[top])
        for output in range(top + 1):
            signals[output, k] += stack[output]
