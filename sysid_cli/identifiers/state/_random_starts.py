"""A small network from several random starts, trained on ever longer runs. That suits a short record."""

from dataclasses import replace

import numpy as np

from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import PredictionError
from sysid_cli.estimation.training import Training
from sysid_cli.identifiers.state._convergence import Decay, decays_of, states_on, with_reach
from sysid_cli.identifiers.state._equations import Shape
from sysid_cli.identifiers.state._start import ScaledRows, last_outputs, shrinkage
from sysid_cli.identifiers.state._system import StateSystem, regress

FUTURE = 12  # outputs that the first states are to predict
TOLERANCE = 1e-3


def best_of_starts(
    start: ScaledRows, shape: Shape, train: Record, count: int, epochs: int, decay: Decay, rng: np.random.Generator
) -> StateSystem:
    """All have the same linear model, each with other random units."""
    blank, x = start.blank(shape), np.column_stack([start.x, np.ones(len(start.x))])
    past, u = np.delete(x, blank.inputs, axis=1), x[:, blank.inputs]
    states = _first_states(shape, past, x[:, last_outputs(start.columns)], u, start.y, start.ages, rng)
    blank = replace(blank, encoder=regress(x, states[:, : shape.order], 1e-12).T.copy())
    starts = [blank.with_theta(_first_weights(shape, states, u, start.ages, rng)) for _ in range(count)]
    runs = Runs.of(blank, train)
    training = Training("free", epochs, tolerance=TOLERANCE, estimate_decay=decay == "auto" and shape.units > 0)
    errors = (PredictionError.of(each, runs, blank.y_scale) for each in starts)
    system = training.best_of(errors, decays_of(shape, decay)).system
    assert isinstance(system, StateSystem)
    return with_reach(system, *states_on(system, runs))


def _first_states(
    shape: Shape, past: Array, last: Array, u: Array, y: Array, depths: Indices, rng: np.random.Generator
) -> Array:
    """A state is what the past says about future outputs, beyond what future inputs do. These say the most.

    The last outputs are put after them.
    """
    length = max(FUTURE, shape.states)
    rows = np.flatnonzero(depths[length:] >= length)
    future = rows[:, None] + np.arange(length)
    known = np.hstack([past[rows], u[future].reshape(len(rows), length * shape.inputs)])
    told = past @ regress(known, y[future].reshape(len(rows), length * shape.outputs), 1e-6)[: past.shape[1]]
    given = np.column_stack([np.ones(len(y)), last * shape.feedback])
    told -= given @ regress(given, told, 1e-12)
    states = told @ np.linalg.eigh(told.T @ told)[1][:, : -shape.states - 1 : -1]
    # If the past has less to say than there are states, the rest must still have some size.
    states += 1e-6 * past @ rng.standard_normal((past.shape[1], shape.states))
    return np.column_stack([states / (states.std(axis=0) + 1e-12), last])


def _first_weights(shape: Shape, states: Array, u: Array, depths: Indices, rng: np.random.Generator) -> Array:
    """The linear model that best leads from each state to the next, and random units that hardly act."""
    weights, rows = np.zeros(shape.size), np.flatnonzero(depths[1:])
    inner, outer, _ = shape.matrices(weights)
    signals = np.column_stack([states[rows, : shape.order], u[rows], np.ones(len(rows))])
    outer[:, : shape.signals] = regress(signals, states[rows + 1], 1e-9).T
    poles = outer[: shape.order, : shape.order]
    poles *= shrinkage(poles)
    inner[:] = rng.standard_normal(inner.shape) * 0.35 / np.sqrt(shape.signals - 1)
    inner[:, -1] = 0.4 * rng.standard_normal(shape.units)
    outer[:, shape.signals :] = 0.003 * rng.standard_normal((len(outer), shape.units))
    return weights
