"""An adaptive filter that weighs a pool of terms, and a constant, in place of the regressors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sysid_cli.core.basis import Basis, Terms
from sysid_cli.core.compilation import specialise_inlined
from sysid_cli.core.interfaces import StreamingModel
from sysid_cli.core.lags import Column, Regression, checked_rows
from sysid_cli.core.model import Assignment, predict_rows
from sysid_cli.core.record import Array
from sysid_cli.identifiers.adaptive._model import FilterModel
from sysid_cli.runtime.elementary import tanh

BLOCK = 1024  # rows whose terms are held at once

weighted_sum: Callable[[Any, Array], float]


class ExpandedFilter(StreamingModel):
    """It predicts 0 until it has the `calibration` rows among which to place its terms, and then learns those."""

    def __init__(
        self, columns: tuple[Column, ...], basis: Basis, calibration: int, make: Callable[[int], FilterModel]
    ) -> None:
        self.columns, self.basis, self.calibration, self.make = columns, basis, calibration, make
        self.waiting = np.zeros((0, len(columns) + 1))  # regressors and targets
        self.parts: tuple[Terms, FilterModel] | None = None
        if not basis.needs_rows:
            self._use(basis.build(columns, self.waiting[:, :-1]))

    def learn(self, x: Array, y: Array) -> Array:
        return self.learn_late(x, y, 0)

    def learn_late(self, x: Array, y: Array, delay: int) -> Array:
        if np.shape(x) != (len(y), len(self.columns)):
            raise ValueError(f"expected regressors of shape {(len(y), len(self.columns))}, got {np.shape(x)}")
        predictions, first = np.zeros(len(y)), 0
        if self.parts:
            predictions[:delay] = self.predict(x[:delay])
        else:
            first = self.calibration - len(self.waiting)
            self.waiting = np.vstack([self.waiting, np.column_stack([x[:first], y[:first]])])
            if len(self.waiting) == self.calibration:
                rows, self.waiting = self.waiting, self.waiting[:0]
                self._use(self.basis.build(self.columns, rows[:, :-1]))
                self.learn(rows[:, :-1], rows[:, -1])
        for start in range(first, len(y), max(BLOCK, delay)):
            assert self.parts
            terms, weigher = self.parts
            stop = start + max(BLOCK, delay)
            values, targets = terms.matrix(x[start : stop + delay]), np.array(y[start:stop], float)
            predictions[start + delay : stop + delay] = weigher.adapt(values, targets, delay)[delay:]
        return predictions

    def predict(self, x: Array) -> Array:
        compiled, x = self.compiled(), checked_rows(x, len(self.columns))
        return predict_rows(compiled, x) if compiled else np.zeros(len(x))

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any] | None:
        if not self.parts:
            return None
        terms, weigher = self.parts
        helper, parameters = terms.weighted(weigher.weights)
        return specialise_inlined(_output, weighted_sum=helper), (parameters, weigher.saturates)

    def code(self, x: list[str], prefix: str) -> list[Assignment] | None:
        if not self.parts or (code := self.parts[0].code(x, prefix)) is None:
            return None
        return code[0] + self.parts[1].code([*(f"({term})" for term in code[1]), "1.0"], prefix)

    def state(self) -> dict[str, Any]:
        if not self.parts:
            return {"waiting": self.waiting.tolist()}
        return {"terms": self.parts[0].state(), **self.parts[1].state()}

    def load(self, state: dict[str, Any]) -> None:
        if "waiting" in state:
            self.waiting = np.array(state["waiting"], float).reshape(-1, len(self.columns) + 1)
        else:
            self._use(self.basis.load(self.columns, state["terms"])).load(state)

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": len(self.parts[1].weights) if self.parts else 0}

    def _use(self, terms: Terms) -> FilterModel:
        self.parts = terms, self.make(len(terms) + 1)
        return self.parts[1]


def _output(parameters: Any, row: Array) -> float:
    linear = weighted_sum(parameters[0], row)  # noqa: F821
    return tanh(linear) if parameters[1] else linear
