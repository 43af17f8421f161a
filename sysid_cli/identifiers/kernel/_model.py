"""The streaming model around a rule base, and its state as JSON data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import StreamingModel
from sysid_cli.core.lags import Column, Regression, checked_rows
from sysid_cli.core.model import Assignment, Compiled, predict_rows
from sysid_cli.core.record import Array
from sysid_cli.identifiers.kernel import _stream as stream
from sysid_cli.identifiers.kernel._clusters import chi_squared
from sysid_cli.identifiers.kernel._code import rules_code
from sysid_cli.identifiers.kernel._history import Ellipsoids, GrowthHistory, History, clusters_of
from sysid_cli.identifiers.kernel._moments import checked
from sysid_cli.identifiers.kernel._rules import RuleBase
from sysid_cli.identifiers.kernel._settings import KernelSettings

SAVED_HEAD = ("name", "terms", "width", "ridge")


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

    def compiled(self) -> Compiled:
        return stream.predict_row, self.rules.predictor()

    def code(self, x: list[str], prefix: str) -> list[Assignment]:
        return rules_code(self.rules.predictor(), x, prefix)

    def state(self) -> dict[str, Any]:
        return _save(self.rules)

    def metrics(self, test: Regression) -> dict[str, float]:
        return {"size": len(self.rules), "centres": float(self.rules.centre_counts().sum())}

    def growth(self) -> GrowthHistory:
        return self.history.growth(self.rules)

    def clusters(self) -> Ellipsoids | None:
        """None if it can have only one rule."""
        return clusters_of(self.rules) if self.rules.structure.max_rules > 1 else None


class KernelIdentifier(KernelSettings):
    def start(self, columns: tuple[Column, ...], rng: np.random.Generator) -> KernelModel:
        return KernelModel(self, columns)

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> KernelModel:
        model = KernelModel(self, columns)
        _load(model.rules, state)
        model.restored = True
        return model


def _save(rules: RuleBase) -> dict[str, Any]:
    """The large matrices are left out: they are learnt again if learning goes on."""
    return {
        "status": _numbers(rules.status[0], rules.status.dtype.names or ()),
        **_lists(_shared(rules)),
        "rules": [
            _numbers(rules.models.head[rule], SAVED_HEAD) | _lists(_own(rules, rule)) for rule in range(len(rules))
        ],
    }


def _load(rules: RuleBase, state: dict[str, Any]) -> None:
    # The kernels check no index, so the counts must fit the arrays.
    first = rules.inputs + 1
    counts_fit = all(first <= saved["terms"] <= first + rules.policy.budget for saved in state["rules"])
    if not (counts_fit and state["status"]["rules"] == len(state["rules"]) <= rules.structure.max_rules):
        raise InputError("the saved rules do not fit the model's settings. Fit the model again.")
    _fill({name: rules.status[name] for name in rules.status.dtype.names or ()}, state["status"])
    _fill(_shared(rules), state)
    for rule, saved in enumerate(state["rules"]):
        _fill({name: rules.models.head[name][rule : rule + 1] for name in SAVED_HEAD}, saved)
        _fill(_own(rules, rule), saved)


def _shared(rules: RuleBase) -> dict[str, Array]:
    return {"shift": rules.shift, "gain": rules.gain, "moments": rules.moments}


def _own(rules: RuleBase, rule: int) -> dict[str, Array]:
    """Views of one rule's part of the arrays."""
    models = rules.models
    terms = models.head["terms"][rule]
    gaussians = slice(rules.inputs + 1, terms)
    cluster = {f"cluster_{name}": array[rule : rule + 1] for name, array in rules.clusters._asdict().items()}
    return cluster | {
        "coefficients": models.coefficients[rule, :terms],
        "centres": models.centres[rule, :, gaussians],
        "masses": models.masses[rule, gaussians],
    }


def _numbers(record: np.void, names: Sequence[str]) -> dict[str, float]:
    return {name: record[name].item() for name in names}


def _lists(arrays: dict[str, Array]) -> dict[str, list[Any]]:
    return {name: array.tolist() for name, array in arrays.items()}


def _fill(arrays: dict[str, Array], saved: dict[str, Any]) -> None:
    for name, array in arrays.items():
        array[:] = saved[name]
