"""The adapter that makes a system of row models: one for each output, all reading the same regressors."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.compilation import specialise_inlined
from sysid_cli.core.lags import Column
from sysid_cli.core.model import Assignment, Gradient, Model
from sysid_cli.core.notation.expressions import held, sum_of
from sysid_cli.core.record import Array
from sysid_cli.core.system import Code, Derivatives, Equations, Step, System

# These stand for a row model's helpers in the templates below.
predict_row: Callable[[Any, Array], float]
gradient: Gradient


class Continuation(NamedTuple):
    """How a model goes on beyond its training range: its regressors are held in a box, and the rest acts linearly."""

    box: Array  # a row of lowest regressors, and one of highest
    slopes: Array  # outputs × regressors
    limits: Array  # likewise of the outputs


NO_CONTINUATION = Continuation(np.zeros((2, 0)), np.zeros((0, 0)), np.zeros((2, 0)))


@dataclass(frozen=True)
class Narx(System):
    """Its θ holds that of each model in turn, and so does its state."""

    columns: tuple[Column, ...]
    outputs: tuple[str, ...]
    models: tuple[Model, ...]
    continuation: Continuation | None = None

    @property
    def order(self) -> int:
        return sum(model.state_size for model in self.models)

    @property
    def row_models(self) -> dict[str, Model]:
        return dict(zip(self.outputs, self.models, strict=True))

    @property
    def remark(self) -> str:
        return "; ".join(dict.fromkeys(model.remark for model in self.models if model.remark))

    def metrics(self) -> dict[str, float]:
        return {}

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {"models": [model.state() for model in self.models]}
        return state | ({"continuation": [each.tolist() for each in self.continuation]} if self.continuation else {})

    def with_continuation(self, state: dict[str, Any]) -> Self:
        """With any that was saved."""
        if "continuation" not in state:
            return self
        arrays = [np.array(each, float) for each in state["continuation"]]
        width, count = len(self.columns), len(self.outputs)
        if [each.shape for each in arrays] != [(2, width), (count, width), (2, count)]:
            raise ValueError("the continuation does not fit the regressors")
        return replace(self, continuation=Continuation(*arrays))

    def first_states(self, rows: Array) -> Array:
        return np.full((len(rows), self.order), np.nan)

    @property
    def theta(self) -> Array:
        return np.concatenate([model.theta for model in self.models])

    def with_theta(self, theta: Array) -> Self:
        models, start = [], 0
        for model in self.models:
            stop = start + len(model.theta)
            models.append(model.with_theta(theta[start:stop]))
            start = stop
        return replace(self, models=tuple(models))

    def predict_rows(self, rows: Array) -> Array | None:
        if self.order or self.continuation:
            return None
        return np.column_stack([model.predict(rows) for model in self.models])

    def equations(self) -> Equations:
        compiled = [pair for model in self.models if (pair := model.compiled())]
        if len(compiled) < len(self.models) or len({helper for helper, _ in compiled}) > 1:
            return Equations(self.models, _step_in_python, compiled=False)
        helper, each = compiled[0][0], tuple(parameters for _, parameters in compiled)
        if self.order:
            longer = np.empty(len(self.columns) + self.models[0].state_size)
            return Equations((each, longer), specialise_inlined(_step_with_state, predict_row=helper))
        sizes = tuple(len(model.theta) for model in self.models)
        beyond = (*(self.continuation or NO_CONTINUATION), np.empty(len(self.columns)))
        return Equations((each, sizes, beyond), *_helpers(helper, self.models[0].gradient()))

    def code(self, row: list[str], state: list[str], prefix: str) -> Code | None:
        lines: list[Assignment] = []
        given = row
        if self.continuation:
            lines += [(f"{prefix}in{j}", held(name, *self.continuation.box[:, j])) for j, name in enumerate(row)]
            row = [name for name, _ in lines]
        predictions, following, first = list[str](), list[str](), list[str]()
        for index, model in enumerate(self.models):
            own = model.code(row + state[len(first) :][: model.state_size], f"{prefix}{index}_")
            if own is None:
                return None
            lines += own
            predictions.append(own[-1][0])
            following += [name for name, _ in own[-1 - model.state_size : -1]]
            first += model.start_code(row)
        beyond = self.continuation or NO_CONTINUATION
        for index, slopes in enumerate(beyond.slopes):
            excess = (f"({name} - {inside})" for name, inside in zip(given, row, strict=True))
            total = sum_of([(1, predictions[index]), *zip(slopes, excess, strict=True)])
            lines.append((f"{prefix}out{index}", held(total, *beyond.limits[:, index])))
            predictions[index] = lines[-1][0]
        return Code(lines, predictions + following, first)


@functools.cache
def _helpers(predict: Callable[[Any, Array], float], gradient: Gradient | None) -> tuple[Step, Derivatives | None]:
    derivatives = specialise_inlined(_derivatives, gradient=gradient) if gradient else None
    return specialise_inlined(_step, predict_row=predict), derivatives


def _step(parameters: Any, state: Array, row: Array, results: Array) -> None:
    models, _, (box, slopes, limits, inside) = parameters
    for j in range(box.shape[1]):
        inside[j] = min(max(row[j], box[0, j]), box[1, j])
    for i in range(len(models)):
        results[i] = predict_row(models[i], inside if len(slopes) else row)  # noqa: F821
    for i in range(len(slopes)):
        for j in range(len(row)):
            results[i] += slopes[i, j] * (row[j] - inside[j])
        results[i] = min(max(results[i], limits[0, i]), limits[1, i])


def _derivatives(parameters: Any, state: Array, row: Array, by_theta: Array, by_state: Array, by_row: Array) -> None:
    (models, sizes, (_, slopes, _, inside)), start = parameters, 0
    for i in range(len(models)):
        gradient(models[i], inside if len(slopes) else row, by_theta[i, start : start + sizes[i]], by_row[i])  # noqa: F821
        start += sizes[i]
        for j in range(slopes.shape[1]):
            if inside[j] != row[j]:
                by_row[i, j] = slopes[i, j]


def _step_with_state(parameters: Any, state: Array, row: Array, results: Array) -> None:
    models, longer = parameters
    size = len(longer) - len(row)
    for j in range(len(row)):
        longer[j] = row[j]
    for i in range(len(models)):
        for j in range(size):
            longer[len(row) + j] = state[i * size + j]
        results[i] = predict_row(models[i], longer)  # noqa: F821
        for j in range(size):
            results[len(models) + i * size + j] = longer[len(row) + j]


def _step_in_python(models: tuple[Model, ...], state: Array, row: Array, results: Array) -> None:
    results[:] = [model.predict(row[None])[0] for model in models]
