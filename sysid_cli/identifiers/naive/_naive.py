"""Baselines that repeat one past output and learn nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_cli.core.compilation import inlined
from sysid_cli.core.interfaces import Model, StreamingIdentifier, StreamingModel
from sysid_cli.core.lags import Column, Regression, checked_rows
from sysid_cli.core.record import Array


class Naive(StreamingIdentifier):
    """Its `regressors` method picks the one lag to repeat."""

    def start(self, columns: tuple[Column, ...], rng: np.random.Generator) -> StreamingModel:
        return self.start_for(columns[0].signal, columns, rng)

    def start_for(self, output: str, columns: tuple[Column, ...], rng: np.random.Generator) -> StreamingModel:
        return Repeat([column.signal for column in columns].index(output), len(columns))

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Model:
        return Repeat(range(len(columns))[state["column"]], len(columns))


@dataclass(frozen=True)
class Repeat(StreamingModel):
    column: int
    width: int

    def predict(self, x: Array) -> Array:
        return np.array(checked_rows(x, self.width)[:, self.column], np.float64)

    def learn(self, x: Array, y: Array) -> Array:
        return self.predict(x)

    def learn_late(self, x: Array, y: Array, delay: int) -> Array:
        return self.predict(x)

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any]:
        return _repeat, self.column

    def code(self, x: list[str], prefix: str) -> list[tuple[str, str]]:
        return [(f"{prefix}y", x[self.column])]

    def state(self) -> dict[str, Any]:
        return {"column": self.column}

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": 0}


@inlined
def _repeat(column: int, x: Array) -> float:
    return x[column]
