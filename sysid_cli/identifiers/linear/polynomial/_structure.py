"""One output's polynomials, A(q)·y = Σ B(q)/F(q)·u + C(q)/D(q)·e + offset, and the system that they make.

The weights are the coefficients for standardised signals. Each ratio with a denominator keeps its own last values as
states, and the prediction is the sum of all ratios.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array
from sysid_cli.core.system import Parameter
from sysid_cli.identifiers.linear._signals import Signals
from sysid_cli.identifiers.linear._system import LinearSystem
from sysid_cli.identifiers.linear._training import radius

STABLE = 0.999  # the largest root to start from
MOST_COVARIANCE = 500  # entries of θ. The covariance of more would make a saved model many megabytes long.


class LagPolynomial(NamedTuple):
    letter: str
    signal: str
    lags: range


@dataclass(frozen=True)
class Structure:
    """Its weights are each polynomial's coefficients in turn, and then the offset."""

    output: str
    polynomials: tuple[LagPolynomial, ...]

    @cached_property
    def parts(self) -> dict[LagPolynomial, range]:
        """The places of the weights of each polynomial that has any."""
        ends = np.cumsum([len(each.lags) for each in self.polynomials]).tolist()
        pairs = zip(self.polynomials, ends, strict=True)
        return {each: range(end - len(each.lags), end) for each, end in pairs if each.lags}

    @property
    def size(self) -> int:
        return sum(map(len, self.parts.values())) + 1

    @property
    def reach(self) -> int:
        return max([1, *(each.lags[-1] for each in self.parts if each.letter in "ab")])

    def is_stable(self, weights: Array, slowest: float) -> bool:
        """The predictor divides by C and by F, whose roots must also be within `slowest`."""
        radii = {"c": 1.0, "f": slowest}
        divisors = ((weights[own], radii[each.letter]) for each, own in self.parts.items() if each.letter in radii)
        return all(has_stable_roots(*each) for each in divisors)

    def within(self, weights: Array, slowest: float) -> Array:
        """From stable weights to some that pass `is_stable`."""
        weights = weights.copy()
        for (letter, _, lags), own in self.parts.items():
            if letter == "f" and not has_stable_roots(weights[own], slowest):
                weights[own] *= slowest ** np.array(lags)
        return weights

    def names(self, signals: Signals) -> list[str]:
        """Such as a1 and b2, by their lags. With several outputs or inputs, theirs follow in brackets."""
        several, names = len(signals.record.outputs) > 1, []
        for letter, signal, lags in self.parts:
            other = several if letter == "a" else letter in "bf" and (several or len(signals.delays) > 1)
            brackets = ", ".join([self.output] * several + [signal] * other)
            names += [f"{letter}{lag}[{brackets}]" if brackets else f"{letter}{lag}" for lag in lags]
        return [*names, f"offset[{self.output}]" if several else "offset"]


def has_stable_roots(coefficients: Array, within: float = 1.0) -> bool:
    """Of 1 + c₁q⁻¹ + c₂q⁻² + ..., by the Schur-Cohn test."""
    rest = [each / within**lag for lag, each in enumerate(coefficients.tolist(), 1)]
    while rest:
        if not abs(last := rest.pop()) < 1:
            return False
        rest = [(each - last * mirrored) / (1 - last * last) for each, mirrored in zip(rest, rest[::-1], strict=True)]
    return True


def stabilised(coefficients: Array) -> Array:
    """Roots outside the unit circle are mirrored into it, which keeps the shape of the magnitude."""
    if has_stable_roots(coefficients):
        return coefficients
    roots = np.roots([1, *coefficients]).astype(complex)
    outside = np.abs(roots) > STABLE
    roots[outside] *= np.minimum(1 / np.abs(roots[outside]), STABLE) / np.abs(roots[outside])
    return np.asarray(np.poly(roots).real[1:])


class MatrixEntry(NamedTuple):
    """Of the system's matrix: it is the sum of such multiples of weights."""

    result: int
    signal: int | Column | None  # a state, a regressor or the constant
    weight: int
    factor: float


class Realisation:
    """The system of some outputs' structures, whose weights follow each other."""

    def __init__(self, structures: Sequence[Structure], signals: Signals) -> None:
        self.structures, self.signals, self.outputs = structures, signals, tuple(each.output for each in structures)
        self.firsts = np.cumsum([0, *(each.size for each in structures)]).tolist()
        self.states: dict[tuple[str, str], range] = {}  # of each output's ratio for an input, or for its own noise
        self.order = 0
        for structure in structures:
            for letter, signal, lags in structure.parts:
                if letter in "fd":
                    self.states[structure.output, signal] = range(self.order, self.order + len(lags))
                    self.order += len(lags)
        entries = [entry for index in range(len(structures)) for entry in self._entries(index)]
        columns = [entry.signal for entry in entries if isinstance(entry.signal, Column)]
        starting = [Column(output, 1, "output") for output, _ in self.states]
        self.columns = tuple(dict.fromkeys(columns + starting))
        places = {signal: place for place, signal in enumerate([*range(self.order), *self.columns, None])}
        where = [(entry.result, places[entry.signal]) for entry in entries]
        self.places = {place: index for index, place in enumerate(sorted(set(where)))}
        _, _, weights, factors = zip(*entries, strict=True)
        self.effects = np.array([self.places[each] for each in where]), np.array(weights), np.array(factors)

    @cached_property
    def directions(self) -> Array:
        """θ is this times the weights."""
        entries, weights, factors = self.effects
        directions = np.zeros((len(self.places), self.firsts[-1]))
        directions[entries, weights] = factors
        return directions

    def system(self, weights: Array) -> LinearSystem:
        entries, which, factors = self.effects
        theta = np.bincount(entries, factors * weights[which])
        shifts = [(len(self.outputs) + state, state - 1) for each in self.states.values() for state in each[1:]]
        means = self.signals.means
        origin = [means[column.signal] * (column.role != "error") for column in self.columns]
        system = LinearSystem(
            self.columns,
            self.outputs,
            np.array([*self.places, *shifts], np.int64),
            np.append(theta, np.ones(len(shifts))),
            len(theta),
            np.zeros((self.order, len(self.columns) + 1)),
            np.array(origin + [means[name] for name in self.outputs]),
        )
        return self._starting_level(system.starting_steady()) if self.order else system

    def finished(self, weights: Sequence[Array], covariances: Sequence[Array], note: str = "") -> LinearSystem:
        """With its covariance and its named parameters. Those of different outputs count as independent."""
        estimates = [
            each for parts in zip(self.structures, weights, covariances, strict=True) for each in self._named(*parts)
        ]
        system = replace(self.system(np.concatenate(weights)), estimates=tuple(estimates), note=note)
        if system.free > MOST_COVARIANCE:
            return system
        blocks = np.split(self.directions, self.firsts[1:-1], axis=1)
        spreads = [block @ each @ block.T for block, each in zip(blocks, covariances, strict=True)]
        return replace(system, theta_covariance=np.sum(spreads, axis=0))

    def _entries(self, index: int) -> Iterator[MatrixEntry]:
        structure, scales = self.structures[index], self.signals.scales
        output, first = structure.output, self.firsts[index]
        for (letter, signal, lags), weights in structure.parts.items():
            states = self.states.get((output, signal))
            results = [(index, scales[output]), *([(len(self.outputs) + states[0], 1.0)] if states else [])]
            for lag, weight in zip(lags, weights, strict=True):
                terms: list[tuple[int | Column, float]] = []
                if letter in "ab":
                    column = Column(signal, lag, "output" if letter == "a" else "input")
                    terms.append((column, (-1 if letter == "a" else 1) / scales[signal]))
                if letter in "cd":  # the noise that can be predicted is (C − D)/D times the past errors
                    terms.append((Column(output, lag, "error"), (1 if letter == "c" else -1) / scales[output]))
                if letter in "fd" and states:
                    terms.append((states[lag - 1], -1.0))
                for result, scale in results:
                    yield from (MatrixEntry(result, term, first + weight, scale * factor) for term, factor in terms)
        yield MatrixEntry(index, None, first + structure.size - 1, scales[output])

    def _starting_level(self, steady: LinearSystem) -> LinearSystem:
        """What the last measured output differs from the steady one is put down to the slowest input's response."""
        start, matrix = steady.start.copy(), steady.matrix
        for index, output in enumerate(self.outputs):
            own = [each for (name, signal), each in self.states.items() if name == output and signal != output]
            if own:
                slowest = max(own, key=lambda each: radius(matrix[len(self.outputs) :][each][:, each]))
                difference = -matrix[index, : self.order] @ steady.start - matrix[index, self.order :]
                difference[self.columns.index(Column(output, 1, "output"))] += 1
                start[slowest] += difference / self.signals.scales[output]
        return replace(steady, start=start)

    def _named(self, structure: Structure, weights: Array, covariance: Array) -> Iterator[Parameter]:
        """In the user's units, where the offset takes up what the signals' means contribute."""
        means, scales, output = self.signals.means, self.signals.scales, structure.output
        units, slopes = np.ones(len(weights)), np.zeros(len(weights))
        offset, slopes[-1] = means[output] + scales[output] * weights[-1], scales[output]
        denominators = {each.signal: own for each, own in structure.parts.items() if each.letter == "f"}
        for (letter, signal, _), own in structure.parts.items():
            if letter in "ab":
                units[own], below = scales[output] / scales[signal], denominators.get(signal, range(0))
                divisor = 1 + weights[below].sum()
                slopes[own] = (1 if letter == "a" else -1) * units[own] * means[signal] / divisor
                offset += (level := slopes[own] @ weights[own])
                slopes[below] = -level / divisor
        values = [*(units * weights)[:-1], offset]
        variances = [*(units**2 * covariance.diagonal())[:-1], slopes @ covariance @ slopes]
        for name, value, variance in zip(structure.names(self.signals), values, variances, strict=True):
            yield Parameter(name, float(value), float(np.sqrt(abs(variance))))
