"""The one loop that serves every update rule, on a single stream or on eight runs at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sysid_cli.core.compilation import inlined, specialise
from sysid_cli.core.interfaces import StreamingModel
from sysid_cli.core.lags import Regression, checked_rows
from sysid_cli.core.model import Assignment, predict_rows
from sysid_cli.core.notation.expressions import sum_of
from sysid_cli.core.record import Array
from sysid_cli.runtime.elementary import tanh
from sysid_cli.runtime.simd import Real, like, numbers, zeros

# update(settings, memory, weights, x, target, linear output, prediction) learns one sample in place.
Update = Callable[[Any, Any, Any, Any, Real, Real, Real], None]
update: Update
Rule = Callable[[], tuple[Update, tuple[float, ...]]]  # gives the update and its settings


class FilterModel(StreamingModel):
    """With `dtype=LANES` it is eight filters, and `adapt` takes and gives `LANES` arrays."""

    def __init__(self, rule: Rule, saturates: bool, memory: Array, taps: int, dtype: Any) -> None:
        self.rule, self.saturates = rule, saturates
        self.loop, self.settings = specialise(_adapt, update=rule()[0]), rule()[1]
        self.weights = zeros((taps,), np.dtype(dtype))
        self.memory = zeros(memory.shape, np.dtype(dtype))
        self.memory[:] = memory

    def __reduce__(self) -> tuple[Any, ...]:
        """A kernel cannot be pickled, so a copy makes its own."""
        blank = (self.rule, self.saturates, np.zeros(self.memory.shape), len(self.weights), self.weights.dtype)
        return FilterModel, blank, {"weights": self.weights, "memory": self.memory}

    def adapt(self, x: Any, y: Any, delay: int = 0, true_weights: Any = None) -> tuple[Any, Any]:
        """Learns the rows. Returns the predictions and, given the true weights, the squared weight errors.

        `x` may go on for `delay` rows that are predicted but have no target yet.
        """
        if x.shape[1:] != self.weights.shape or not 0 <= len(x) - len(y) <= delay:
            raise ValueError(f"expected regressors of shape {(len(y), len(self.weights))}, got {x.shape}")
        truth = x[:0] if true_weights is None else true_weights
        predictions, deviations = np.empty(len(x), y.dtype), np.empty(len(y) if len(truth) else 0, y.dtype)
        state = (self.settings, self.saturates, self.memory, self.weights)
        self.loop(*state, x, y, delay, truth, predictions, deviations)
        return predictions, deviations

    def learn(self, x: Array, y: Array) -> Array:
        return self.learn_late(x, y, 0)

    def learn_late(self, x: Array, y: Array, delay: int) -> Array:
        return self.adapt(np.ascontiguousarray(x, np.float64), np.ascontiguousarray(y, np.float64), delay)[0]

    def predict(self, x: Array) -> Array:
        return predict_rows(self.compiled(), checked_rows(x, len(self.weights)))

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any]:
        return _output, (self.weights, self.saturates)

    def code(self, x: list[str], prefix: str) -> list[Assignment]:
        linear = sum_of(zip(self.weights, x, strict=True))
        return [(f"{prefix}y", f"tanh({linear})" if self.saturates else linear)]

    def state(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), "memory": self.memory.tolist()}

    def load(self, state: dict[str, Any]) -> None:
        self.weights[:], self.memory[:] = state["weights"], state["memory"]

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": len(self.weights)}


@inlined
def dot(a: Any, b: Any) -> Real:
    total = a[0] * b[0]
    for i in range(1, len(a)):
        total += a[i] * b[i]
    return total


@inlined
def _output(parameters: tuple[Any, bool], x: Any) -> Real:
    weights, saturates = parameters
    linear = dot(weights, x)
    return tanh(linear) if saturates else linear


def _adapt(
    settings: tuple[float, ...],
    saturates: bool,
    stored_memory: Any,
    stored_weights: Any,
    regressors: Any,
    targets: Any,
    delay: int,
    true_weights: Any,
    stored_predictions: Any,
    stored_deviations: Any,
) -> None:
    memory, w, x, d = numbers(stored_memory), numbers(stored_weights), numbers(regressors), numbers(targets)
    truth, predictions = numbers(true_weights), numbers(stored_predictions)
    deviations = numbers(stored_deviations)
    for k in range(min(delay, len(x))):
        predictions[k] = _output((w, saturates), x[k])
    for k in range(len(d)):
        linear = dot(w, x[k])
        prediction = tanh(linear) if saturates else linear
        if delay == 0:
            predictions[k] = prediction
        elif k + delay < len(x):
            predictions[k + delay] = _output((w, saturates), x[k + delay])
        if len(truth):
            h = truth[min(k, len(truth) - 1)]
            deviation = like(linear, 0.0)
            for i in range(len(w)):
                deviation += (w[i] - h[i]) * (w[i] - h[i])
            deviations[k] = deviation
        update(settings, memory, w, x[k], d[k], linear, prediction)  # noqa: F821
