"""Training the weights of chosen terms on k-step or free-run error."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sysid_cli.core.narx import Narx
from sysid_cli.core.record import Record
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.covariance import covariance
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.estimation.training import Training
from sysid_cli.identifiers.sparse._model import SparseModel


def narx_of(models: Sequence[SparseModel]) -> Narx:
    return Narx(models[0].columns, tuple(model.output for model in models), tuple(models))


def refined(models: Sequence[SparseModel], train: Record, training: Training, errors: bool = True) -> Narx:
    """The same terms for each output, trained together from these weights. `errors` renews their standard errors."""
    system = narx_of(models)
    if not any(len(model.terms) for model in models):
        return system
    blocks = [model.directions for model in models]
    directions = np.zeros(np.sum([block.shape for block in blocks], axis=0))
    row = column = 0
    for block in blocks:
        directions[row : (row := row + len(block)), column : (column := column + block.shape[1])] = block
    scales = np.nanstd(train.y, axis=0) + 1e-300
    parametrisation = Parametrisation.linear(system.theta, directions)
    error, weights, _ = training.run(PredictionError.of(system, Runs.of(system, train), scales, parametrisation))
    system = system.with_theta(parametrisation.theta(weights))
    if not errors:
        return system
    spread = covariance(error, weights)
    if np.isnan(spread).any():  # the derivatives of an unstable run overflow
        spread = covariance(replace(error, runs=error.runs.restarted(1)), weights)
    cuts = np.cumsum([len(model.weights) for model in models])[:-1]
    deviations = np.sqrt(np.abs((directions @ spread * directions).sum(axis=1)))
    parts = zip(models, np.split(system.theta, cuts), np.split(deviations, cuts), strict=True)
    return narx_of([replace(model, weights=own, standard_errors=each) for model, own, each in parts])
