"""Linear difference equations, held as their nonzero terms, so that a long dead time costs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sysid_cli.core.compilation import kernel
from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array, Indices
from sysid_cli.fitted.control.operating_point import OperatingPoint
from sysid_cli.fitted.control.stepping import Jacobians

MAX_STATES = 10_000  # A then takes 800 MB


@dataclass(frozen=True)
class DifferenceEquations:
    """v[target][k] = Σ weight · v[source][k − lag].

    The signals v are the outputs, then the next hidden states, then the inputs. Only an input can have lag 0.
    """

    outputs: int
    size: int  # outputs and hidden states
    inputs: int
    targets: Indices
    sources: Indices
    lags: Indices
    weights: Array

    @classmethod
    def at(cls, point: OperatingPoint) -> Self:
        """Without inputs, each output's innovation is one: y = prediction + e."""
        system, count, size = point.system, len(point.system.outputs), point.size
        sources, by_point = point.sources, point.derivatives
        lags = np.array([column.lag for column in system.columns] + [1] * system.order, np.int64)
        if not point.inputs:
            errors = [size + system.outputs.index(c.signal) if c.role == "error" else -1 for c in system.columns]
            sources = np.append(np.maximum(sources, errors + [-1] * system.order), size + np.arange(count))
            lags, by_point = np.pad(lags, (0, count)), np.hstack([by_point, np.eye(size, count)])
        targets, places = np.ascontiguousarray(np.nonzero((by_point != 0) & (sources >= 0)))
        terms = (targets, sources[places], lags[places], by_point[targets, places])
        return cls(count, size, len(point.inputs) or count, *terms)

    @classmethod
    def side_by_side(cls, each: Sequence[Self]) -> Self:
        """The terms that any of them has, with a column of weights for each."""
        first, terms = each[0], np.hstack([(one.targets, one.sources, one.lags) for one in each])
        shape = (first.size, first.size + first.inputs, terms[2].max(initial=0) + 1)
        keys, places = np.unique(np.ravel_multi_index(tuple(terms), shape), return_inverse=True)
        weights, owners = np.zeros((len(keys), len(each))), [len(one.weights) for one in each]
        np.add.at(weights, (places, np.repeat(range(len(each)), owners)), np.concatenate([one.weights for one in each]))
        targets, sources, lags = np.unravel_index(keys, shape)
        return cls(first.outputs, first.size, first.inputs, targets, sources, lags, weights)

    def between(self, outputs: list[int], inputs: list[int]) -> Self:
        """Only these, and only the terms on a path from one of the inputs to one of the outputs."""
        chosen = [self.size + index for index in inputs]
        used = _reached(chosen, self.sources, self.targets) & _reached(outputs, self.targets, self.sources)
        inner = np.setdiff1d(self.targets[used], outputs)
        order = np.array([*outputs, *inner, *chosen], np.int64)
        renamed = np.zeros(self.size + self.inputs, np.int64)
        renamed[order] = np.arange(len(order))
        terms = (renamed[self.targets[used]], renamed[self.sources[used]], self.lags[used], self.weights[used])
        return type(self)(len(outputs), len(outputs) + len(inner), len(inputs), *terms)

    @property
    def delays(self) -> Indices:
        """For each input, the smallest lag at which it is read."""
        own = [self.lags[self.sources == self.size + index] for index in range(self.inputs)]
        return np.array([lags.min() if len(lags) else 0 for lags in own], np.int64)

    @property
    def reach(self) -> int:
        """More samples than any path from an input to an output takes."""
        depths = np.zeros(self.size, np.int64)
        np.maximum.at(depths, self.targets, self.lags)
        return int(depths.sum()) + 1

    def undelayed(self) -> Self:
        """With each input first read at lag 0."""
        return replace(self, lags=self.lags - np.pad(self.delays, (self.size, 0))[self.sources])

    def response(self, z: Any) -> Any:
        """The transfer function at these complex points, as points × outputs × inputs."""
        return np.linalg.solve(*self._polynomials(z))[:, : self.outputs]

    def response_slopes(self, z: Any) -> Any:
        """The derivatives of `response` by the weights, as points × outputs × inputs × terms.

        Each is the response from the input to the term's source, times that from its target to the output.
        """
        own, driven = self._polynomials(z)
        inverse, inputs = np.linalg.inv(own), np.broadcast_to(np.eye(self.inputs), (len(z), self.inputs, self.inputs))
        to_sources = np.hstack([inverse @ driven, inputs]).transpose(0, 2, 1)[:, :, self.sources]
        from_targets = inverse[:, : self.outputs, self.targets] * z[:, None, None] ** -self.lags
        return from_targets[:, :, None] * to_sources[:, None]

    def _polynomials(self, z: Any) -> tuple[Any, Any]:
        """A and B of A(z)·v = B(z)·u, at each point."""
        polynomials = np.zeros((self.size, self.size + self.inputs, len(z)), complex)
        lags, which = np.unique(self.lags, return_inverse=True)
        np.add.at(polynomials, (self.targets, self.sources), self.weights[:, None] * (z ** -lags[:, None])[which])
        own, driven = np.split(polynomials.transpose(2, 0, 1), [self.size], axis=2)
        return np.eye(self.size) - own, driven

    def steps(self, samples: int) -> Array:
        """The response to a unit step in each input at sample 0, as samples × outputs × inputs."""
        signals = np.zeros((samples, self.size, self.inputs))
        _respond(self.targets, self.sources, self.lags, self.weights, signals)
        return signals[:, : self.outputs]

    def realised(self) -> Jacobians:
        """The smaller of two state-space forms. Both leave a delay as a bare chain, whose poles are exactly 0."""
        by_source, by_target = np.zeros(self.size + self.inputs, np.int64), np.zeros(self.size, np.int64)
        np.maximum.at(by_source, self.sources, self.lags)
        np.maximum.at(by_target, self.targets, self.lags)
        if (states := min(by_source.sum(), by_target.sum())) > MAX_STATES:
            raise InputError(f"this model's lags need {states:,} states, and matrices can have {MAX_STATES:,}.")
        following, now = self._registers(by_source) if by_source.sum() == states else self._partial_sums(by_target)
        return Jacobians(*np.hsplit(following, [states]), *np.hsplit(now[: self.outputs], [states]))

    def _registers(self, depths: Indices) -> tuple[Array, Array]:
        """The state holds each signal's past values. Both results are by the state and the inputs."""
        firsts, states = np.cumsum(depths) - depths, int(depths.sum())
        now = self._inputs_alone(states)
        places = np.where(self.lags > 0, firsts[self.sources] + self.lags - 1, states + self.sources - self.size)
        np.add.at(now, (self.targets, places), self.weights)
        following = np.eye(states, states + self.inputs, -1)
        following[firsts[depths > 0]] = now[depths > 0]
        return following, now

    def _partial_sums(self, depths: Indices) -> tuple[Array, Array]:
        """The observer form: the state holds what the past has added so far to each signal's coming values."""
        firsts, states, late = np.cumsum(depths) - depths, int(depths.sum()), self.lags > 0
        now = self._inputs_alone(states)
        now[np.flatnonzero(depths), firsts[depths > 0]] = 1.0
        np.add.at(now, (self.targets[~late], states + self.sources[~late] - self.size), self.weights[~late])
        following = np.eye(states, states + self.inputs, 1)
        following[(firsts + depths - 1)[depths > 0]] = 0.0
        places = firsts[self.targets[late]] + self.lags[late] - 1
        np.add.at(following, places, self.weights[late, None] * now[self.sources[late]])
        return following, now

    def _inputs_alone(self, states: int) -> Array:
        now = np.zeros((self.size + self.inputs, states + self.inputs))
        now[self.size :, states:] = np.eye(self.inputs)
        return now


def _reached(starts: list[int], tails: Indices, heads: Indices) -> Any:
    """Whether each edge can be reached from one of these nodes."""
    edges = np.isin(tails, starts)
    while (more := edges | np.isin(tails, heads[edges])).sum() > edges.sum():
        edges = more
    return edges


@kernel
def _respond(targets: Indices, sources: Indices, lags: Indices, weights: Array, signals: Array) -> None:
    size = signals.shape[1]
    for k in range(len(signals)):
        for term in range(len(weights)):
            if lags[term] > k:
                continue
            if sources[term] >= size:  # an input is 1 during its own step, and 0 during the others
                signals[k, targets[term], sources[term] - size] += weights[term]
            else:
                for j in range(signals.shape[2]):
                    signals[k, targets[term], j] += weights[term] * signals[k - lags[term], sources[term], j]
