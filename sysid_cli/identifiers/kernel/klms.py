"""Quantised kernel least mean squares (Chen, Zhao, Zhu and Príncipe, IEEE Trans. Neural Networks 23(1), 2012)."""

import math
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from sysid_cli.core.compilation import helper, kernel
from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import Model, StreamingIdentifier, StreamingModel
from sysid_cli.core.lags import Column, Regression, checked_rows
from sysid_cli.core.model import Assignment, Compiled, predict_rows
from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers.kernel._code import dictionary_code
from sysid_cli.identifiers.kernel._moments import COUNT, SPREAD, add_sample, checked, no_moments
from sysid_cli.runtime.elementary import exp

BLOCK = 1000  # rows for each call of the kernel, which Ctrl-C must wait for


class Klms(StreamingIdentifier):
    """Quantised kernel LMS: step·error goes to the nearest Gaussian, or to a new one if none is near."""

    step: float = Field(default=0.5, gt=0, description="μ: it is stable below 2.")
    width: float | None = Field(
        default=None,
        ge=1e-100,
        le=1e100,
        description="σ of the Gaussians, in standard deviations of the regressors so far. "
        "Default: half the square root of their number.",
    )
    quantum: float = Field(default=0.2, ge=0, description="A centre within this many widths counts as near.")
    budget: int = Field(default=1000, ge=1, le=100_000, description="The most centres. Then the nearest always learns.")

    def start(self, columns: tuple[Column, ...], rng: np.random.Generator) -> StreamingModel:
        return KlmsModel(self, len(columns))

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Model:
        model = KlmsModel(self, len(columns))
        if len(state["coefficients"]) > self.budget:
            raise InputError("the saved centres do not fit the model's settings. Fit the model again.")
        model.dictionary.size[0] = len(state["coefficients"])
        for name, array in model.arrays().items():
            array[:] = state[name]
        return model


class Dictionary(NamedTuple):
    width: float
    size: Indices
    level: Array  # the first target, which takes the output's offset
    moments: Array
    centres: Array  # one in each column, in the user's units
    coefficients: Array
    distances: Array  # from the last row, squared and in widths


class KlmsModel(StreamingModel):
    def __init__(self, settings: Klms, inputs: int) -> None:
        self.settings, self.inputs = settings, inputs
        width, budget = settings.width or math.sqrt(inputs) / 2, settings.budget
        arrays = np.zeros(1), no_moments(inputs), np.zeros((inputs, budget)), np.zeros(budget), np.zeros(budget)
        self.dictionary = Dictionary(width, np.zeros(1, np.int64), *arrays)

    def learn(self, x: Array, y: Array) -> Array:
        return self.learn_late(x, y, 0)

    def learn_late(self, x: Array, y: Array, delay: int) -> Array:
        x, y = checked(x, y, self.inputs)
        predictions = np.empty(len(y))
        settings = self.settings.step, self.settings.quantum
        for start in range(-delay, len(y), BLOCK):
            _learn(self.dictionary, *settings, x, y, delay, start, predictions)
        return predictions

    def predict(self, x: Array) -> Array:
        return predict_rows(self.compiled(), checked_rows(x, self.inputs))

    def compiled(self) -> Compiled:
        return _output, self.dictionary._replace(distances=np.zeros(self.settings.budget))

    def arrays(self) -> dict[str, Array]:
        d, count = self.dictionary, self.dictionary.size[0]
        used = {"centres": d.centres[:, :count], "coefficients": d.coefficients[:count]}
        return {"level": d.level, "moments": d.moments, **used}

    def code(self, x: list[str], prefix: str) -> list[Assignment]:
        return dictionary_code(self.arrays(), self.dictionary.width, x, prefix)

    def state(self) -> dict[str, Any]:
        return {name: array.tolist() for name, array in self.arrays().items()}

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": 1, "centres": self.dictionary.size[0]}


@helper
def _output(d: Dictionary, x: Array) -> float:
    count, distances, centres, coefficients = d.size[0], d.distances, d.centres, d.coefficients
    for j in range(count):
        distances[j] = 0.0
    for i in range(len(x)):
        if d.moments[SPREAD, i] > 0.0:
            value, gain = x[i], 1.0 / (d.width * d.moments[SPREAD, i])
            for j in range(count):
                gap = (centres[i, j] - value) * gain
                distances[j] += gap * gap
    total = 0.0
    for j in range(count):
        total += coefficients[j] * exp(-0.5 * distances[j])
    return d.level[0] + total


@kernel
def _learn(
    d: Dictionary, step: float, quantum: float, x: Array, y: Array, delay: int, start: int, predictions: Array
) -> None:
    for k in range(start, min(start + BLOCK, len(y))):
        if k + delay < len(y):
            predictions[k + delay] = _output(d, x[k + delay])
        if k < 0:
            continue
        if d.moments[COUNT, 0] == 0.0:
            d.level[0] = y[k]
        add_sample(d.moments, x[k], y[k])
        error = y[k] - _output(d, x[k])
        count, nearest, least = d.size[0], 0, math.inf
        for j in range(count):
            if d.distances[j] < least:
                nearest, least = j, d.distances[j]
        if least > quantum * quantum and count < len(d.coefficients):
            for i in range(x.shape[1]):
                d.centres[i, count] = x[k, i]
            nearest, d.size[0] = count, count + 1
        d.coefficients[nearest] += step * error
