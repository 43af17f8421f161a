"""A trained network, in the user's units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_cli.core.compilation import inlined
from sysid_cli.core.expressions import limits_code, standardised, sum_of
from sysid_cli.core.interfaces import Model
from sysid_cli.core.lags import Regression, checked_rows
from sysid_cli.core.lanes import at_least, at_most
from sysid_cli.core.record import Array, Table
from sysid_cli.core.scaling import Scaling
from sysid_cli.core.simulation import predict_rows
from sysid_cli.core.training import Epoch
from sysid_cli.identifiers._network import Network, forward

STORED_EPOCHS, STORED_SAMPLES, GRID = 100, 500, 41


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
    history: Sequence[Epoch] = ()

    def predict(self, x: Array) -> Array:
        return predict_rows(self.compiled(), checked_rows(x, len(self.gains)))

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any]:
        parameters = self.network.differentiable(scaled_gains(self.gains, self.scaling)).parameters
        low, high = self.limits or (-np.inf, np.inf)
        return predict_scaled, (parameters, self.weights, tuple(self.scaling), low, high, np.empty(len(self.gains)))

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

    def tables(self, test: Regression) -> dict[str, Table]:
        if not self.history:
            return {}
        horizons, errors = map(np.array, zip(*self.history, strict=True))
        epochs = np.unique(np.geomspace(1, len(errors), STORED_EPOCHS).round().astype(np.int64) - 1)
        mse = errors[epochs] * self.scaling.y_scale**2
        return {"training": {"epoch": epochs, "horizon": horizons[epochs], "mse": mse}}

    def details(self, train: Regression) -> dict[str, Table]:
        """The network and the plant, less the known part, over its first two inputs. The others are held fixed."""
        if len(self.network.inputs) < 2 or not train.record.truth or not train.record.truth.plant:
            return {}
        first, second = self.network.inputs[:2]
        low, high = train.x.min(axis=0), train.x.max(axis=0)
        x = np.tile(np.where((low <= 0) & (high >= 0), 0.0, train.x.mean(axis=0)), (GRID * GRID, 1))
        across, up = (np.linspace(low[j], high[j], GRID) for j in (first, second))
        x[:, first], x[:, second] = np.tile(across, GRID), np.repeat(up, GRID)
        true = train.record.truth.plant.one_step(train.columns, x)
        if true is None:
            return {}
        known, samples = x @ self.gains, train.x[:: -(-len(train) // STORED_SAMPLES)]
        surface: Table = {"across": x[:, first], "up": x[:, second], "true": true - known}
        surface["learnt"] = self.predict(x) - known
        for axis, j in (("across", first), ("up", second)):
            surface[f"{axis}_name"] = np.full(len(x), train.columns[j].name)
        return {"surface": surface, "surface_samples": {"across": samples[:, first], "up": samples[:, second]}}


@inlined
def predict_scaled(everything: Any, row: Array) -> float:
    parameters, weights, (x_shift, x_scale, y_shift, y_scale), low, high, scaled = everything
    for j in range(len(row)):
        scaled[j] = (row[j] - x_shift[j]) / x_scale[j]
    return y_shift + y_scale * at_most(at_least(forward(parameters, weights, scaled), low), high)
