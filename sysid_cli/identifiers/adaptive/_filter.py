"""Adaptive filters: models that are linear in their weights, with or without a tanh at the output."""

from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.core.basis import Basis
from sysid_cli.core.interfaces import Model, Plant, StreamingIdentifier, StreamingModel
from sysid_cli.core.lags import Column, Regression
from sysid_cli.core.record import Array
from sysid_cli.identifiers.adaptive._expansion import ExpandedFilter
from sysid_cli.identifiers.adaptive._model import FilterModel, Update

MAX_TERMS = 3000


class AdaptiveFilter(StreamingIdentifier):
    fits_at_random = False

    basis: Basis | None = Field(
        default=None, description="Weigh this pool of terms and a constant, in place of the regressors."
    )
    calibration: int = Field(
        default=100,
        ge=2,
        description="A stream places a radial basis among so many first rows, and until then predicts 0. "
        "Under holdout it takes all the training rows.",
    )

    @abstractmethod
    def rule(self) -> tuple[Update, tuple[float, ...]]:
        """The compiled update, and the settings to pass to it."""

    @abstractmethod
    def saturates(self) -> bool:
        """Whether the model is tanh(w·x) rather than w·x."""

    def initial_memory(self, taps: int) -> Array:
        """What the update keeps between samples, besides the weights."""
        return np.zeros(0)

    def misadjustment(self, plant: Plant, taps: int, seen: Array) -> Array | None:
        """In theory, the EMSE over the noise variance after `seen` samples. None where no theory applies."""
        return None

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if self.basis:
            self.basis.check(len(columns), rows, MAX_TERMS, streamed=True)

    def start(self, columns: tuple[Column, ...], rng: np.random.Generator) -> StreamingModel:
        return self._blank(columns, self.calibration)

    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        model = self._blank(train.columns, len(train))
        model.learn(train.x, train.y)
        return model

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Model:
        model = self._blank(columns, self.calibration)
        model.load(state)
        return model

    def weigher(self, taps: int, dtype: Any = np.float64) -> FilterModel:
        """A blank filter of so many weights."""
        return FilterModel(self.rule, self.saturates(), self.initial_memory(taps), taps, dtype)

    def _blank(self, columns: tuple[Column, ...], calibration: int) -> FilterModel | ExpandedFilter:
        if self.basis is None:
            return self.weigher(len(columns))
        self.check(columns, calibration)
        return ExpandedFilter(columns, self.basis, calibration, self.weigher)
