"""Training the weights of chosen terms on k-step or free-run error, and their covariance with or without that."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sysid_cli.core.record import Array, Record
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.covariance import covariance
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.estimation.training import Training
from sysid_cli.identifiers.sparse._model import SparseModel
from sysid_cli.identifiers.sparse._system import SparseSystem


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
    directions = np.zeros(np.sum([block.shape for block in blocks], axis=0))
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
