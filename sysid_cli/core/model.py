"""A row model: the easy way to write a regression or a filter. It predicts one output from one row of regressors."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from sysid_cli.core.compilation import specialise
from sysid_cli.core.lags import Regression
from sysid_cli.core.record import Array, Table

Assignment = tuple[str, str]  # a name and an expression
Compiled = tuple[Callable[[Any, Array], float], Any]  # a helper f(parameters, row), and its parameters
Gradient = Callable[[Any, Array, Array, Array], None]

# Stands for a model's compiled helper in the template below.
predict_row: Callable[[Any, Array], float]


class Model(ABC):
    """A fitted model. It takes regressors and gives predictions in the user's units."""

    remark: str = ""  # what the user should know about this fit

    @property
    def state_size(self) -> int:
        """How many numbers it carries from one sample to the next.

        They follow the regressors in the row of its `compiled` helper, which overwrites them. At a start they are NaN.
        In `code` they follow the regressors too, and the lines just before the prediction are their next values.
        """
        return 0

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """One prediction for each row of regressors. The model does not change."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that `Identifier.restore` needs to predict again, as JSON data."""

    def compiled(self) -> Compiled | None:
        """A compiled helper `f(parameters, row)` that predicts one row, and its parameters.

        With it, free run is compiled. Without it, free run calls `predict` for each sample.
        """
        return None

    def gradient(self) -> Gradient | None:
        """A compiled helper `g(parameters, row, by_theta, by_row)` that overwrites the prediction's derivatives.

        It is called just after the `compiled` helper, with the same parameters and row.
        """
        return None

    @property
    def theta(self) -> Array:
        """The parameters that training can change."""
        return np.zeros(0)

    def with_theta(self, theta: Array) -> Self:
        return self

    def code(self, x: list[str], prefix: str) -> list[Assignment] | None:
        """The model as assignments (name, expression) that are valid in both Python and C, for export.

        `x` names the regressors, every new name starts with `prefix`, and the last is the prediction.
        Expressions hold float literals, earlier names, + - * / ( ), functions of C's maths library, and lists, which
        the helpers in `fitted/codegen/listing.py` read.
        """
        return None

    def start_code(self, x: list[str]) -> list[str]:
        """For export: an expression of the regressors for each carried number, to start from."""
        return []

    def metrics(self, test: Regression) -> dict[str, float]:
        """Columns that this model adds to the trials table, such as `size`."""
        return {}

    def tables(self, test: Regression) -> dict[str, Table]:
        """Small tables of a plug-in's own, to store for every run."""
        return {}

    def details(self, train: Regression) -> dict[str, Table]:
        """Large tables of a plug-in's own, stored for the first run only."""
        return {}


class StreamingModel(Model):
    @abstractmethod
    def learn(self, x: Array, y: Array) -> Array:
        """Learns the rows in order, and returns the prediction made before each was learnt."""

    def learn_late(self, x: Array, y: Array, delay: int) -> Array:
        """Like `learn`, when each target arrives only after `delay` more rows were predicted."""
        if delay == 0:
            return self.learn(x, y)
        predictions = np.empty(len(y))
        predictions[:delay] = self.predict(x[:delay])
        for k in range(len(y)):
            if k + delay < len(y):
                predictions[k + delay] = self.predict(x[k + delay : k + delay + 1])[0]
            self.learn(x[k : k + 1], y[k : k + 1])
        return predictions


def predict_rows(compiled: Compiled, x: Array) -> Array:
    """`Model.predict` for a model that has a compiled helper."""
    y = np.empty(len(x))
    specialise(_each_row, predict_row=compiled[0])(compiled[1], np.require(x, np.float64, ["C", "W"]), y)
    return y


def _each_row(parameters: Any, x: Array, y: Array) -> None:
    for k in range(len(x)):
        y[k] = predict_row(parameters, x[k])  # noqa: F821
