"""The tables that show what a row model has learnt. A model gets each table whose protocol it follows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

import numpy as np

from sysid_cli.core.interfaces import Model, Plant, System
from sysid_cli.core.lags import Regression
from sysid_cli.core.notation.equation import CONSTANT, Equation
from sysid_cli.core.record import Array, Table

if TYPE_CHECKING:
    from sysid_cli.estimation.training import Epoch
    from sysid_cli.identifiers.kernel._history import Ellipsoids, GrowthHistory
    from sysid_cli.identifiers.neural._network import Network
    from sysid_cli.identifiers.sparse._model import Path

STORED_EPOCHS, STORED_SAMPLES, STORED_POINTS, GRID = 100, 500, 3000, 41


@runtime_checkable
class HasTerms(Protocol):
    @property
    def path(self) -> Path | None: ...

    def equation(self) -> Equation: ...


@runtime_checkable
class HasNetwork(Protocol):
    network: Network
    gains: Array
    history: Sequence[Epoch]

    def predict(self, x: Array) -> Array: ...


@runtime_checkable
class HasRules(Protocol):
    def growth(self) -> GrowthHistory: ...

    def clusters(self) -> Ellipsoids | None: ...


@runtime_checkable
class HasSingularValues(Protocol):
    singular_values: Array

    @property
    def order(self) -> int: ...


class Subject(NamedTuple):
    """A model with its rows, and the plant if that is simulated."""

    model: Model
    train: Regression
    test: Regression
    plant: Plant | None


def metrics_of(subject: Subject) -> dict[str, float]:
    metrics = subject.model.metrics(subject.test)
    if isinstance(subject.model, HasTerms) and (true := _true_terms(subject.model.equation(), subject)):
        metrics["recovered"] = float(true.chosen == true.of_plant)
    return metrics


def tables_of(subject: Subject) -> dict[str, Table]:
    """Small ones, for every run."""
    model, tables = subject.model, dict[str, Table]()
    if isinstance(model, HasTerms):
        equation = model.equation()
        tables["terms"] = terms_table(equation)
        if true := _true_terms(equation, subject):
            marks = [
                np.nan if term.name == CONSTANT or term.is_noise else term.factors in true.of_plant
                for term in equation.terms
            ]
            tables["terms"]["true"] = np.array(marks, float)
        tables["equations"] = {"text": np.array([equation.text()]), "latex": np.array([equation.latex()])}
        if (path := model.path) and len(path.sizes) > 1:
            errors = {"train_mse": path.training_errors(), "one_step_mse": path.errors(subject.test)}
            tables["paths"] = {"size": np.array(path.sizes), **errors}
    if isinstance(model, HasNetwork) and model.history:
        horizons, mse = map(np.array, zip(*model.history, strict=True))
        epochs = np.unique(np.geomspace(1, len(mse), STORED_EPOCHS).round().astype(np.int64) - 1)
        tables["training"] = {"epoch": epochs, "horizon": horizons[epochs], "mse": mse[epochs]}
    return tables | subject.model.tables(subject.test)


def details_of(subject: Subject) -> dict[str, Table]:
    """Large ones, for the first run."""
    model, train, tables = subject.model, subject.train, dict[str, Table]()
    if isinstance(model, HasNetwork) and subject.plant and len(model.network.inputs) > 1:
        tables |= _surface(model, train, subject.plant)
    if isinstance(model, HasRules):
        seen, rule, centres, width = model.growth()
        tables["rule_history"] = {"step": train.rows[seen - 1], "rule": rule, "centres": centres, "width": width}
        if len(train.columns) > 1 and (clusters := model.clusters()):
            tables |= _clusters(clusters, train)
    return tables | subject.model.details(train)


def system_tables(system: System) -> dict[str, Table]:
    """Small ones, of all outputs together."""
    if not isinstance(system, HasSingularValues):
        return {}
    states = np.arange(1, len(system.singular_values) + 1)
    return {"singular_values": {"state": states, "value": system.singular_values, "kept": states <= system.order}}


def terms_table(equation: Equation) -> Table:
    names: Table = {"term": np.array([term.name for term in equation.terms], str)}
    numbers = ("weight", "standard_error", "contribution")
    return names | {name: np.array([getattr(term, name) for term in equation.terms]) for name in numbers}


class _TrueTerms(NamedTuple):
    chosen: set[tuple[tuple[str, int], ...] | None]
    of_plant: set[tuple[tuple[str, int], ...]]


def _true_terms(equation: Equation, subject: Subject) -> _TrueTerms | None:
    """None unless the model and the plant are both polynomials."""
    chosen = {term.factors for term in equation.terms if term.name != CONSTANT and not term.is_noise}
    true = subject.plant.true_terms(subject.test.output) if subject.plant else None
    return None if true is None or None in chosen else _TrueTerms(chosen, true)


def _surface(model: HasNetwork, train: Regression, plant: Plant) -> dict[str, Table]:
    """The network and the plant, less the known part, over its first two inputs. The others are held fixed."""
    first, second = model.network.inputs[:2]
    low, high = train.x.min(axis=0), train.x.max(axis=0)
    x = np.tile(np.where((low <= 0) & (high >= 0), 0.0, train.x.mean(axis=0)), (GRID * GRID, 1))
    across, up = (np.linspace(low[j], high[j], GRID) for j in (first, second))
    x[:, first], x[:, second] = np.tile(across, GRID), np.repeat(up, GRID)
    if (true := plant.one_step(train.columns, x, train.output)) is None:
        return {}
    known, samples = x @ model.gains, train.x[:: -(-len(train) // STORED_SAMPLES)]
    surface: Table = {"across": x[:, first], "up": x[:, second], "true": true - known}
    surface["learnt"] = model.predict(x) - known
    for axis, j in (("across", first), ("up", second)):
        surface[f"{axis}_name"] = np.full(len(x), train.columns[j].name)
    return {"surface": surface, "surface_samples": {"across": samples[:, first], "up": samples[:, second]}}


def _clusters(clusters: Ellipsoids, train: Regression) -> dict[str, Table]:
    """The clusters and some of the rows, seen along the first regressor and the one that is least like it."""
    points, (rule, centres, covariances) = train.x[:: -(-len(train) // STORED_POINTS)], clusters
    likeness = np.abs(np.atleast_2d(np.corrcoef(points.T))[0, 1:])
    up = 1 + int(np.nan_to_num(likeness, nan=2.0).argmin())
    names = {f"{axis}_name": np.full(len(rule), train.columns[j].name) for axis, j in (("x", 0), ("y", up))}
    spreads = {"xx": covariances[:, 0, 0], "xy": covariances[:, 0, up], "yy": covariances[:, up, up]}
    table = {"rule": rule, **names, "x": centres[:, 0], "y": centres[:, up], **spreads}
    return {"clusters": table, "cluster_points": {"x": points[:, 0], "y": points[:, up]}}
