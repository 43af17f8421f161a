"""Where a state-space network starts: a linear model by a subspace method, and a map from regressors to states."""

import numpy as np

from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers.state._equations import Shape

FUTURE = 12  # outputs that the first states are to predict
STABLE = 0.995  # the largest pole to start from


def regress(x: Array, y: Array, ridge: float) -> Array:
    return np.asarray(np.linalg.solve(x.T @ x + ridge * (len(x) + 1) * np.eye(x.shape[1]), x.T @ y), float)


def first_states(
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


def first_weights(shape: Shape, states: Array, u: Array, depths: Indices, rng: np.random.Generator) -> Array:
    """The linear model that best leads from each state to the next, and random corners that hardly act."""
    weights, rows = np.zeros(shape.size), np.flatnonzero(depths[1:])
    inner, outer, _ = shape.matrices(weights)
    signals = np.column_stack([states[rows, : shape.order], u[rows], np.ones(len(rows))])
    outer[:, : shape.signals] = regress(signals, states[rows + 1], 1e-9).T
    poles = outer[: shape.order, : shape.order]
    poles *= STABLE / max(np.abs(np.linalg.eigvals(poles)).max(), STABLE)
    inner[:] = rng.standard_normal(inner.shape) * 0.35 / np.sqrt(shape.signals - 1)
    inner[:, -1] = 0.4 * rng.standard_normal(shape.units)
    outer[:, shape.signals :] = 0.003 * rng.standard_normal((len(outer), shape.units))
    return weights
