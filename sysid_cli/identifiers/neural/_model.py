"""A trained network, in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sysid_cli.core.compilation import inlined
from sysid_cli.core.interfaces import Model
from sysid_cli.core.lags import Regression, checked_rows
from sysid_cli.core.model import Compiled, Gradient, predict_rows
from sysid_cli.core.notation.expressions import limits_code, standardised, sum_of
from sysid_cli.core.record import Array
from sysid_cli.estimation.scaling import Scaling
from sysid_cli.estimation.training import Epoch
from sysid_cli.identifiers.neural._network import Network, backward, forward
from sysid_cli.runtime.simd import at_least, at_most


def scaled_gains(gains: Array, scaling: Scaling) -> Array:
    """Known gains as they act between scaled signals. The network's bias makes up for the shifts."""
    return gains * scaling.x_scale / scaling.y_scale


@dataclass
class NetworkModel(Model):
    network: Network
    weights: Array
    scaling: Scaling
    gains: Array  # known in advance, for each regressor
    limits: tuple[float, float] | None = None  # scaled
    history: Sequence[Epoch] = ()  # of its training, with errors in the user's units

    def predict(self, x: Array) -> Array:
        return predict_rows(self.compiled(), checked_rows(x, len(self.gains)))

    def compiled(self) -> Compiled:
        parameters = self.network.parameters(scaled_gains(self.gains, self.scaling))
        x_shift, x_scale, y_shift, y_scale = self.scaling
        units = (x_shift, 1 / x_scale, y_shift, y_scale, *(self.limits or (-np.inf, np.inf)))
        return _predict, (parameters, self.weights, units, np.empty(len(self.gains)), np.empty(1))

    def gradient(self) -> Gradient:
        return _gradient

    @property
    def theta(self) -> Array:
        return self.weights

    def with_theta(self, theta: Array) -> Self:
        return replace(self, weights=theta)

    def state(self) -> dict[str, Any]:
        limits = list(self.limits) if self.limits else None
        return {"weights": self.weights.tolist(), "scaling": self.scaling.state(), "limits": limits}

    def code(self, x: list[str], prefix: str) -> list[tuple[str, str]]:
        lines: list[tuple[str, str]] = []

        def let(name: str, expression: str) -> str:
            lines.append((prefix + name, expression))
            return prefix + name

        shift, scale = self.scaling.x_shift, self.scaling.x_scale
        scaled = [let(f"x{j}", standardised(name, shift[j], scale[j])) for j, name in enumerate(x)]
        below = inputs = [scaled[j] for j in self.network.inputs]
        *hidden, [output] = self.network.layers(self.weights)
        for depth, layer in enumerate(hidden, 1):
            sums = [sum_of(zip(unit[:-1], below, strict=True), unit[-1]) for unit in layer]
            below = [let(f"h{depth}_{unit}", f"tanh({total})") for unit, total in enumerate(sums)]
        direct = zip(self.network.linear_part(self.weights), inputs, strict=False)
        total = sum_of([*zip(output[:-1], below, strict=True), *direct], output[-1])
        out = let("net", f"tanh({total})" if self.network.squashed else total)
        if self.gains.any():
            out = let("sum", sum_of([(1, out), *zip(scaled_gains(self.gains, self.scaling), scaled, strict=True)]))
        lines += limits_code(out, self.limits, prefix)
        let("y", sum_of([(self.scaling.y_scale, lines[-1][0])], self.scaling.y_shift))
        return lines

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": len(self.weights)} | ({"epochs": len(self.history) - 1} if self.history else {})


@inlined
def _predict(everything: Any, row: Array) -> float:
    parameters, weights, (x_shift, x_gain, y_shift, y_scale, low, high), scaled, unheld = everything
    for j in range(len(row)):
        scaled[j] = (row[j] - x_shift[j]) * x_gain[j]
    unheld[0] = forward(parameters, weights, scaled)
    return y_shift + y_scale * at_most(at_least(unheld[0], low), high)


@inlined
def _gradient(everything: Any, row: Array, by_weight: Array, by_row: Array) -> None:
    parameters, weights, (_, x_gain, _, y_scale, low, high), scaled, unheld = everything
    backward(parameters, weights, scaled, y_scale if low <= unheld[0] <= high else 0.0, by_weight, by_row)
    for j in range(len(row)):
        by_row[j] *= x_gain[j]
