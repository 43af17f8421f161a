"""The sparse models of all outputs as one system: the training of its weights, and their covariance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from sysid_cli.core.narx import Narx
from sysid_cli.core.notation.equation import CONSTANT, Equation
from sysid_cli.core.record import Array, Record
from sysid_cli.core.runs import Runs
from sysid_cli.core.system import Parameter
from sysid_cli.estimation.covariance import covariance
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.estimation.training import Training
from sysid_cli.identifiers.sparse._model import SparseModel

MOST_WEIGHTS = 300  # whose covariance is saved: it then takes 2 MB


@dataclass(frozen=True)
class SparseSystem(Narx):
    models: tuple[SparseModel, ...]
    # The covariance of θ, or what computes it: that takes longer than least squares, and most fits never need it.
    spread: Array | Callable[[], Array] | None = field(default=None, repr=False, compare=False)

    def with_state(self, state: dict[str, Any]) -> Self:
        """With any covariance that was saved."""
        if state.get("covariance") is None:
            return self
        return replace(self, spread=np.array(state["covariance"], float).reshape(len(self.theta), len(self.theta)))

    @cached_property
    def covariance(self) -> Array | None:
        spread = self.spread
        if callable(spread):
            spread = spread() if len(self.theta) <= MOST_WEIGHTS else None
        return spread if spread is not None and np.isfinite(spread).all() else None

    def with_standard_errors(self) -> Self:
        """Each model's come from the covariance, where that is known."""
        if self.covariance is None:
            return self
        cuts = np.cumsum([len(model.weights) for model in self.models])[:-1]
        pairs = zip(self.models, np.split(np.sqrt(np.abs(self.covariance.diagonal())), cuts), strict=True)
        return replace(self, models=tuple(replace(m, standard_errors=own) for m, own in pairs), spread=self.covariance)

    def parameters(self) -> list[Parameter]:
        return term_weights([model.equation() for model in self.with_standard_errors().models])

    def state(self) -> dict[str, Any]:
        saved = self.covariance is not None and len(self.covariance) <= MOST_WEIGHTS
        return Narx.state(self.with_standard_errors()) | {
            "covariance": np.asarray(self.covariance).tolist() if saved else None
        }


def term_weights(equations: list[Equation]) -> list[Parameter]:
    """Each under its term's name, after the output's if there are several."""
    return [
        Parameter(
            f"{each.output}: " * (len(equations) > 1) + ("constant" if term.name == CONSTANT else term.name),
            term.weight,
            term.standard_error,
        )
        for each in equations
        for term in each.terms
    ]


def narx_of(models: Sequence[SparseModel], train: Record | None = None) -> SparseSystem:
    """Given the record whose one-step errors they were fitted on, it can tell their covariance."""
    system = SparseSystem(models[0].columns, tuple(model.output for model in models), tuple(models))
    return system if train is None else replace(system, spread=partial(_one_step_covariance, system, train))


def refined(models: Sequence[SparseModel], train: Record, training: Training, errors: bool = True) -> SparseSystem:
    """The same terms for each output, trained together from these weights. `errors` renews their standard errors."""
    if not any(len(model.terms) for model in models):
        return narx_of(models, train if errors else None)
    start, directions = _error_of(narx_of(models), train)
    error, weights, _ = training.run(start)
    system = narx_of(models).with_theta(start.system.theta + directions @ weights)
    if not errors:
        return system
    spread = covariance(error, weights)
    if np.isnan(spread).any():  # the derivatives of an unstable run overflow
        spread = covariance(replace(error, runs=error.runs.restarted(1)), weights)
    return replace(system, spread=directions @ spread @ directions.T).with_standard_errors()


def _error_of(system: SparseSystem, train: Record) -> tuple[PredictionError, Array]:
    """The free-run error by the weights of standardised terms, and how θ moves with those."""
    blocks = [model.directions for model in system.models]
    directions = np.zeros((sum(len(block) for block in blocks), sum(block.shape[1] for block in blocks)))
    row = column = 0
    for block in blocks:
        directions[row : (row := row + len(block)), column : (column := column + block.shape[1])] = block
    spreads, parametrisation = np.nanstd(train.y, axis=0), Parametrisation.linear(system.theta, directions)
    scales = np.where(spreads > 0, spreads, 1.0)
    return PredictionError.of(system, Runs.of(system, train), scales, parametrisation), directions


def _one_step_covariance(system: SparseSystem, train: Record) -> Array:
    """The textbook's σ²·(XᵀX)⁻¹ takes the errors as white, and is far too small where the terms miss something."""
    error, directions = _error_of(system, train)
    if directions.size:
        error = replace(error, runs=error.runs.restarted(1))
        spread = covariance(error, error.start())
        if ridge := system.models[0].path and system.models[0].path.ridge:
            gram = error.normal_equations(error.start())[0]
            terms = np.concatenate([np.arange(m.directions.shape[1]) < len(m.terms) for m in system.models])
            directions = directions @ np.linalg.solve(gram + ridge * np.diag(terms * gram.diagonal()), gram)
        return np.asarray(directions @ spread @ directions.T)
    return directions @ directions.T
