"""The streaming model around a rule base."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import StreamingModel
from sysid_cli.core.lags import Column, Regression, checked_rows
from sysid_cli.core.model import predict_rows
from sysid_cli.core.record import Array
from sysid_cli.identifiers.kernel import _stream as stream
from sysid_cli.identifiers.kernel._clusters import chi_squared
from sysid_cli.identifiers.kernel._history import Ellipsoids, Growth, History, clusters_of
from sysid_cli.identifiers.kernel._moments import checked
from sysid_cli.identifiers.kernel._rules import RuleBase
from sysid_cli.identifiers.kernel._saving import load, save
from sysid_cli.identifiers.kernel._settings import KernelSettings


class KernelModel(StreamingModel):
    def __init__(self, settings: KernelSettings, columns: tuple[Column, ...]) -> None:
        settings.check(columns, 0)
        self.rules = RuleBase(settings, len(columns))
        structure = self.rules.structure
        boundary = chi_squared(structure.coverage, len(columns))
        clips = settings.trend == "linear"
        self.options = stream.StreamSettings(settings.scale, clips, structure.max_rules, boundary)
        self.predictor, self.history = self.rules.predictor(), History()
        self.restored = False

    def learn(self, x: Array, y: Array, weights: Array | None = None) -> Array:
        """A row of weight 2 counts as two rows in the least-squares fit."""
        return self.learn_late(x, y, 0, weights)

    def learn_late(self, x: Array, y: Array, delay: int, weights: Array | None = None) -> Array:
        rules = self.rules
        x, y = checked(x, y, rules.inputs)
        weights = np.ones(len(y)) if weights is None else checked(x, weights, rules.inputs)[1]
        if (weights < 0).any():
            raise InputError("a row's weight cannot be negative.")
        if self.restored:
            rules.relearn_all()
            self.restored = False
        predictions = np.empty(len(y))
        if delay:
            predictions[:delay] = self.predict(x[:delay])
        state = (self.predictor, rules.moments, rules.clusters, rules.models, self.options, rules.policy)
        row, resumed = 0, False
        while True:
            row, event = stream.advance(*state, x, y, weights, delay, row, resumed, predictions)
            if event == stream.DONE:
                return predictions
            if event == stream.NEW_RULE:
                rules.add_rule(x[row], y[row])
            elif event == stream.RESCALE:
                rules.rescale()
            else:
                rules.review()
            self.history.note(rules)
            resumed = True

    def predict(self, x: Array) -> Array:
        return predict_rows(self.compiled(), checked_rows(x, self.rules.inputs))

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any]:
        return stream.predict_row, self.rules.predictor()

    def state(self) -> dict[str, Any]:
        return save(self.rules)

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": len(self.rules), "centres": float(self.rules.centre_counts().sum())}

    def growth(self) -> Growth:
        return self.history.growth(self.rules)

    def clusters(self) -> Ellipsoids | None:
        """None if it can have only one rule."""
        return clusters_of(self.rules) if self.rules.structure.max_rules > 1 else None


class KernelIdentifier(KernelSettings):
    def start(self, columns: tuple[Column, ...], rng: np.random.Generator) -> KernelModel:
        return KernelModel(self, columns)

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> KernelModel:
        model = KernelModel(self, columns)
        load(model.rules, state)
        model.restored = True
        return model
