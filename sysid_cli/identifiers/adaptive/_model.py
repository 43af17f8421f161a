"""The one loop that serves every update rule, on a single stream or on eight runs at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from sysid_cli.core.compilation import inlined, specialise
from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import StreamingModel
from sysid_cli.core.lags import Regression, checked_rows
from sysid_cli.core.model import Assignment, predict_rows
from sysid_cli.core.notation.expressions import sum_of
from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers.adaptive._compile_errors import explain
from sysid_cli.runtime.elementary import tanh
from sysid_cli.runtime.simd import Real, like, numbers, zeros

# update(settings, memory, weights, x, target, linear output, prediction) learns one sample in place.
Update = Callable[[Any, Any, Any, Any, Real, Real, Real], None]
update: Update
Rule = Callable[[], tuple[Update, tuple[float, ...]]]  # gives the update and its settings


NO_OFFSETS = np.zeros(0, np.int64)
ONE_ROW = np.zeros(1, np.int64)  # its start, made once, since a stream comes with one row at each call


class RowView(NamedTuple):
    """Rows of regressors that are read in place: regressor i of row k is `values[starts[k] + offsets[i]]`.

    Without offsets, a row's regressors follow each other. They do in a matrix, and in a signal that runs backwards.
    """

    values: Any
    starts: Indices
    offsets: Indices = NO_OFFSETS


class FilterModel(StreamingModel):
    """With `dtype=LANES` it is eight filters, which take and give `LANES` arrays."""

    def __init__(self, rule: Rule, saturates: bool, memory: Array, taps: int, dtype: Any) -> None:
        self.rule, self.saturates = rule, saturates
        self.loop, self.settings = specialise(_adapt, update=rule()[0]), tuple(rule()[1])
        self.weights, self.row = zeros((2, taps), np.dtype(dtype))
        self.memory = zeros(memory.shape, np.dtype(dtype))
        self.memory[:] = memory

    def __reduce__(self) -> tuple[Any, ...]:
        """A kernel cannot be pickled, so a copy makes its own."""
        blank = (self.rule, self.saturates, np.zeros(self.memory.shape), len(self.weights), self.weights.dtype)
        return FilterModel, blank, {"weights": self.weights, "memory": self.memory}

    def adapt(self, x: Any, y: Any, delay: int = 0) -> Any:
        """Learns a matrix of rows and returns the predictions. `x` may go on for `delay` rows that have no target."""
        if x.shape[1:] != self.weights.shape or not 0 <= len(x) - len(y) <= delay:
            raise ValueError(f"expected regressors of shape {(len(y), len(self.weights))}, got {x.shape}")
        starts = ONE_ROW if len(x) == 1 else np.arange(0, x.size, x.shape[1], dtype=np.int64)
        rows, predictions = RowView(x.ravel(), starts), np.empty(len(x), y.dtype)
        self.slide(rows, y, range(len(y)), delay, predictions, x[:0], predictions)
        return predictions

    def slide(
        self, rows: RowView, y: Any, span: range, delay: int, predictions: Any, truth: Any, deviations: Any
    ) -> None:
        """Learns this span of the rows, and fills in their predictions. Nothing is checked.

        If `truth` has rows, one for the span or one for each of its rows, it fills in the squared distances from them.
        """
        state = (self.settings, self.saturates, self.memory, self.weights, self.row)
        try:
            self.loop(*state, *rows, y, span.start, span.stop, delay, predictions, truth, deviations)
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise InputError(explain(error)) from error

    def learn(self, x: Array, y: Array) -> Array:
        return self.learn_late(x, y, 0)

    def learn_late(self, x: Array, y: Array, delay: int) -> Array:
        return self.adapt(np.ascontiguousarray(x, np.float64), np.ascontiguousarray(y, np.float64), delay)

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
        # In model format 1 an RLS filter's memory ends after P. What follows now starts as zeros.
        self.weights[:], self.memory[: len(state["memory"])] = state["weights"], state["memory"]

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": len(self.weights)}


@inlined
def dot(a: Any, b: Any) -> Real:
    # Each quarter has a sum of its own, since one sum would wait for each product in turn.
    quarter = uint64(len(a) // 4)
    half = quarter + quarter
    first = second = third = fourth = like(a[0] * b[0], 0.0)
    for i in range(quarter):
        first += a[i] * b[i]
        second += a[quarter + i] * b[quarter + i]
        third += a[half + i] * b[half + i]
        fourth += a[half + quarter + i] * b[half + quarter + i]
    for i in range(half + half, uint64(len(a))):
        first += a[i] * b[i]
    return (first + second) + (third + fourth)


@inlined
def _dot_and_distance(w: Any, x: Any, h: Any) -> tuple[Real, Real]:
    """w·x and ‖w − h‖², in one pass over w. As in `dot`, there are four sums."""
    half = uint64(len(w) // 2)
    linear = linear_rest = distance = distance_rest = like(x[0], 0.0)
    for i in range(half):
        j = half + i
        linear += w[i] * x[i]
        linear_rest += w[j] * x[j]
        distance += (w[i] - h[i]) * (w[i] - h[i])
        distance_rest += (w[j] - h[j]) * (w[j] - h[j])
    if len(w) % 2:
        j = half + half
        linear += w[j] * x[j]
        distance += (w[j] - h[j]) * (w[j] - h[j])
    return linear + linear_rest, distance + distance_rest


@inlined
def _output(parameters: tuple[Any, bool], x: Any) -> Real:
    weights, saturates = parameters
    linear = dot(weights, x)
    return tanh(linear) if saturates else linear


@inlined
def _row(values: Any, start: int, offsets: Indices, room: Any) -> tuple[Any]:
    """In a tuple, since numba lets a helper that counts no references return a slice in no other way."""
    if not len(offsets):
        return (values[start : start + len(room)],)
    for i in range(len(room)):
        room[i] = values[uint64(start + offsets[i])]
    return (room,)


def _adapt(
    settings: tuple[float, ...],
    saturates: bool,
    stored_memory: Any,
    stored_weights: Any,
    stored_room: Any,
    stored_values: Any,
    starts: Indices,
    offsets: Indices,
    targets: Any,
    first: int,
    stop: int,
    delay: int,
    stored_predictions: Any,
    true_weights: Any,
    stored_deviations: Any,
) -> None:
    memory, w, room = numbers(stored_memory), numbers(stored_weights), numbers(stored_room)
    values, d, truth = numbers(stored_values), numbers(targets), numbers(true_weights)
    predictions, deviations = numbers(stored_predictions), numbers(stored_deviations)
    for k in range(0 if first else min(delay, len(starts))):
        predictions[k] = _output((w, saturates), _row(values, starts[k], offsets, room)[0])
    for k in range(first, stop):
        if delay and k + delay < len(starts):
            predictions[k + delay] = _output((w, saturates), _row(values, starts[k + delay], offsets, room)[0])
        x = _row(values, starts[k], offsets, room)[0]
        if len(truth):
            linear, deviations[k] = _dot_and_distance(w, x, truth[min(k - first, len(truth) - 1)])
        else:
            linear = dot(w, x)
        prediction = tanh(linear) if saturates else linear
        if not delay:
            predictions[k] = prediction
        update(settings, memory, w, x, d[k], linear, prediction)  # noqa: F821
