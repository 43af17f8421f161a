"""A feed-forward tanh network: its output and, by backpropagation, its derivatives.

The weights are one vector. Each unit, layer by layer, has a weight for each unit below it and then its bias.
The output unit comes last, and the weights of the linear part follow it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from sysid_cli.core.compilation import inlined
from sysid_cli.core.record import Array
from sysid_cli.runtime.elementary import tanh

# Unsigned indices spare each access a test for a negative one, which would keep loops from being vectorised.
ZERO, ONE = np.uint64(0), np.uint64(1)


@dataclass(frozen=True)
class Network:
    """The shape of a network."""

    inputs: tuple[int, ...]  # the regressors that it sees
    hidden: tuple[int, ...]
    linear: bool  # the inputs also go straight to the output unit
    squashed: bool  # the output unit is a tanh too

    @property
    def widths(self) -> tuple[int, ...]:
        return (len(self.inputs), *self.hidden, 1)

    @property
    def size(self) -> int:
        return sum((below + 1) * units for below, units in pairwise(self.widths)) + self.linear * len(self.inputs)

    def layers(self, weights: Array) -> Iterator[Array]:
        """Views of the weights: a row for each unit, with its bias last."""
        start = 0
        for below, units in pairwise(self.widths):
            yield weights[start : start + (below + 1) * units].reshape(units, below + 1)
            start += (below + 1) * units

    def linear_part(self, weights: Array) -> Array:
        return weights[self.size - self.linear * len(self.inputs) :]

    def random_weights(self, rng: np.random.Generator) -> Array:
        """Hidden units start on the bend of their tanh, and the output near zero."""
        weights = np.zeros(self.size)
        *hidden, output = self.layers(weights)
        for layer in hidden:
            layer[:] = rng.standard_normal(layer.shape) * 0.5 / np.sqrt(layer.shape[1] - 1)
            layer[:, -1] = 0.5 * rng.standard_normal(len(layer))
        output[:, :-1] = 0.1 * rng.standard_normal(output.size - 1) / np.sqrt(output.size)
        return weights

    def decaying(self) -> Array:
        """1 for each weight that decays. What is left when they vanish is the best linear model."""
        mask = np.ones(self.size)
        *_, output = self.layers(mask)
        output[:, -1 if self.hidden else 0 :] = self.linear_part(mask)[:] = 0.0
        return mask

    @cached_property
    def _shape(self) -> tuple[Any, ...]:
        return np.array(self.inputs, np.uint64), np.array(self.widths, np.uint64), self.linear, self.squashed

    def parameters(self, known: Array) -> tuple[Any, ...]:
        """For `forward` and `backward`. `known` has a fixed gain for each regressor, which adds it to the output."""
        # A layer's outputs are followed by a 1, which the biases of the next multiply.
        outputs, deltas = np.ones((2, sum(self.widths) + len(self.widths)))
        return *self._shape, known, outputs, deltas


@inlined
def forward(parameters: Any, weights: Array, row: Array) -> float:
    inputs, widths, linear, squashed, known, outputs, _ = parameters
    for i in range(len(inputs)):
        outputs[i] = row[inputs[i]]
    at = below = ZERO  # where a unit's weights start, and the outputs of the layer below it
    for layer in range(1, len(widths)):
        fan_in = widths[layer - 1] + ONE
        here = below + fan_in
        for unit in range(widths[layer]):
            total = 0.0
            for i in range(fan_in):
                total += weights[at + i] * outputs[below + i]
            outputs[here + unit] = total
            at += fan_in
        if layer < len(widths) - 1:
            for unit in range(widths[layer]):
                outputs[here + unit] = tanh(outputs[here + unit])
        below = here
    total = outputs[below]
    if linear:
        for i in range(widths[0]):
            total += weights[at + i] * outputs[i]
    if squashed:
        total = outputs[below] = tanh(total)
    for j in range(len(row)):
        total += known[j] * row[j]
    return total


@inlined
def backward(parameters: Any, weights: Array, row: Array, factor: float, by_weight: Array, by_row: Array) -> None:
    """The derivatives of `factor` times what `forward` has just given."""
    inputs, widths, linear, squashed, known, outputs, deltas = parameters
    here = np.uint64(len(outputs) - 2)
    top = deltas[here] = factor * (1.0 - outputs[here] * outputs[here]) if squashed else factor
    at = direct = np.uint64(len(weights)) - (widths[0] if linear else ZERO)
    for layer in range(len(widths) - 1, 0, -1):
        fan_in = widths[layer - 1] + ONE
        below = here - fan_in
        at -= fan_in * widths[layer]
        for i in range(fan_in):
            deltas[below + i] = 0.0
        for unit in range(widths[layer]):
            delta, first = deltas[here + unit], at + unit * fan_in
            for i in range(fan_in):
                by_weight[first + i] = delta * outputs[below + i]
                deltas[below + i] += delta * weights[first + i]
        if layer > 1:
            for i in range(fan_in):
                deltas[below + i] *= 1.0 - outputs[below + i] * outputs[below + i]
        here = below
    for j in range(len(row)):
        by_row[j] = factor * known[j]
    for i in range(widths[0]):
        by_row[inputs[i]] += deltas[i]
        if linear:
            by_weight[direct + i] = top * outputs[i]
            by_row[inputs[i]] += top * weights[direct + i]
