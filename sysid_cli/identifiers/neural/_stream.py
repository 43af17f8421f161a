"""A network that learns sample by sample. It scales signals by their means and variances so far."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sysid_cli.core.compilation import kernel
from sysid_cli.core.interfaces import StreamingModel
from sysid_cli.core.lags import Regression, checked_rows
from sysid_cli.core.record import Array
from sysid_cli.estimation.scaling import Scaling, is_far
from sysid_cli.identifiers.neural._backpropagation import UpdateRule, blank_memory, gather, move
from sysid_cli.identifiers.neural._model import NetworkModel
from sysid_cli.identifiers.neural._network import Network, forward

ERROR_MEMORY = 100  # samples over which the MSE that weighs the decay is taken
MOST_POWER = 9.0  # a row whose scaled regressors have a larger mean square takes a shorter step


class NetworkStream(StreamingModel):
    def __init__(
        self, network: Network, weights: Array, gains: Array, rule: UpdateRule, decay: float, scale: float | None
    ) -> None:
        self.network, self.weights, self.gains, self.rule, self.scale = network, weights, gains, rule, scale
        self.decay, self.memory = decay * network.decaying(), blank_memory(len(weights), len(gains))
        self.parameters = network.parameters(np.zeros(len(gains)))
        # Of each regressor and, last, of the target less its known part. A signal that has not moved has spread 0.
        self.means, self.spreads, self.squares = np.zeros((3, len(gains) + 1))
        self.spreads += scale or 0.0
        self.lowest, self.highest = np.zeros((2, len(gains)))
        self.progress = np.zeros(2)  # the count of samples, and the recent MSE

    def learn(self, x: Array, y: Array) -> Array:
        known = (checked_rows(x, len(self.gains)) * self.gains).sum(axis=1)
        rows, predictions = np.column_stack([x, y - known]), np.empty(len(y))
        moments = (self.means, self.spreads, self.squares, self.lowest, self.highest, self.scale is None)
        learning = (tuple(self.rule), self.decay, self.memory, self.progress)
        scaled = np.empty(rows.shape[1])
        _stream(self.parameters, self.weights, np.ascontiguousarray(rows), moments, learning, scaled, predictions)
        return predictions + known

    def frozen(self) -> NetworkModel:
        """The model as it is now. A scaling cannot divide by a spread of 0, so the weights say that it is silent."""
        weights, still = self.weights.copy(), self.spreads == 0
        layers = list(self.network.layers(weights))
        unseen = still[list(self.network.inputs)]
        layers[0][:, :-1][:, unseen] = 0.0
        self.network.linear_part(weights)[unseen[: self.network.linear * len(unseen)]] = 0.0
        if still[-1]:
            layers[-1][:] = self.network.linear_part(weights)[:] = 0.0
        shifts, scales = self.means[:-1].copy(), np.where(still, 1.0, self.spreads)
        scaling = Scaling(shifts, scales[:-1], float(self.means[-1] + self.gains @ shifts), float(scales[-1]))
        return NetworkModel(self.network, weights, scaling, self.gains)

    def predict(self, x: Array) -> Array:
        far = is_far(checked_rows(x, len(self.gains)), self.lowest, self.highest) & (self.scale is None)
        near = np.where(far, self.means[:-1], x)
        return self.frozen().predict(near) + (x - near) @ self.gains

    def state(self) -> dict[str, Any]:
        return self.frozen().state()

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any]:
        return self.frozen().compiled()

    def code(self, x: list[str], prefix: str) -> list[tuple[str, str]]:
        return self.frozen().code(x, prefix)

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": len(self.weights)}


@kernel
def _stream(
    parameters: Any, weights: Array, rows: Array, moments: Any, learning: Any, scaled: Array, predictions: Array
) -> None:
    means, spreads, squares, lowest, highest, running = moments
    rule, decay, memory, progress = learning
    last = len(means) - 1
    for k in range(len(rows)):
        for j in range(last):
            value = rows[k, j]
            far = running and is_far(value, lowest[j], highest[j])
            scaled[j] = (value - means[j]) / spreads[j] if spreads[j] > 0 and not far else 0.0
            lowest[j] = min(lowest[j], value) if progress[0] else value
            highest[j] = max(highest[j], value) if progress[0] else value
        predictions[k] = means[last] + spreads[last] * forward(parameters, weights, scaled[:last])
        count = progress[0] = progress[0] + 1
        # The sample joins the moments before it is learnt, which bounds its scaled size and so the step.
        for j in range(len(means)):
            if running:
                change = rows[k, j] - means[j]
                means[j] += change / count
                squares[j] += change * (rows[k, j] - means[j])
                spreads[j] = math.sqrt(squares[j] / count)
            scaled[j] = (rows[k, j] - means[j]) / spreads[j] if spreads[j] > 0 else 0.0
        error = gather(parameters, weights, scaled[:last], scaled[last], memory)
        progress[1] += (error * error - progress[1]) / min(count, ERROR_MEMORY)
        # A signal's first move is many spreads long, and a plain gradient step grows with the square of that.
        power = 0.0
        for j in range(last):
            power += scaled[j] * scaled[j] / last
        share = MOST_POWER / power if running and not rule[0] and power > MOST_POWER else 1.0
        move(weights, rule, share, progress[1] / count, decay, memory)
