"""The adapter that makes a system of row models: one for each output, all reading the same regressors."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sysid_cli.core.compilation import specialise_inlined
from sysid_cli.core.lags import Column
from sysid_cli.core.model import Assignment, Gradient, Model
from sysid_cli.core.record import Array
from sysid_cli.core.system import Code, Derivatives, Equations, Step, System

# These stand for a row model's helpers in the templates below.
predict_row: Callable[[Any, Array], float]
gradient: Gradient


@dataclass(frozen=True)
class Narx(System):
    """Its θ holds that of each model in turn, and so does its state."""

    columns: tuple[Column, ...]
    outputs: tuple[str, ...]
    models: tuple[Model, ...]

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
        return {"models": [model.state() for model in self.models]}

    def first_states(self, rows: Array) -> Array:
        return np.full((len(rows), self.order), np.nan)

    @property
    def theta(self) -> Array:
        return np.concatenate([model.theta for model in self.models])

    def with_theta(self, theta: Array) -> Self:
        models, start = [], 0
        for model in self.models:
            models.append(model.with_theta(theta[start : (start := start + len(model.theta))]))
        return replace(self, models=tuple(models))

    def predict_rows(self, rows: Array) -> Array | None:
        return None if self.order else np.column_stack([model.predict(rows) for model in self.models])

    def equations(self) -> Equations:
        compiled = [pair for model in self.models if (pair := model.compiled())]
        if len(compiled) < len(self.models) or len({helper for helper, _ in compiled}) > 1:
            return Equations(self.models, _step_in_python, compiled=False)
        helper, each = compiled[0][0], tuple(parameters for _, parameters in compiled)
        if self.order:
            longer = np.empty(len(self.columns) + self.models[0].state_size)
            return Equations((each, longer), specialise_inlined(_step_with_state, predict_row=helper))
        sizes = tuple(len(model.theta) for model in self.models)
        return Equations((each, sizes), *_helpers(helper, self.models[0].gradient()))

    def code(self, row: list[str], state: list[str], prefix: str) -> Code | None:
        lines: list[Assignment] = []
        predictions, following, first = list[str](), list[str](), list[str]()
        for index, model in enumerate(self.models):
            own = model.code(row + state[len(first) :][: model.state_size], f"{prefix}{index}_")
            if own is None:
                return None
            lines += own
            predictions.append(own[-1][0])
            following += [name for name, _ in own[-1 - model.state_size : -1]]
            first += model.start_code(row)
        return Code(lines, predictions + following, first)


@functools.cache
def _helpers(value: Callable[[Any, Array], float], by: Gradient | None) -> tuple[Step, Derivatives | None]:
    return specialise_inlined(_step, predict_row=value), by and specialise_inlined(_derivatives, gradient=by)


def _step(parameters: Any, state: Array, row: Array, results: Array) -> None:
    models = parameters[0]
    for i in range(len(models)):
        results[i] = predict_row(models[i], row)  # noqa: F821


def _derivatives(parameters: Any, state: Array, row: Array, by_theta: Array, by_state: Array, by_row: Array) -> None:
    (models, sizes), start = parameters, 0
    for i in range(len(models)):
        gradient(models[i], row, by_theta[i, start : start + sizes[i]], by_row[i])  # noqa: F821
        start += sizes[i]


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
