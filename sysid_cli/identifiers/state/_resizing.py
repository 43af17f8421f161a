"""Adding states and units to a network, and changing its coordinates. Neither changes what it predicts."""

from dataclasses import replace

import numpy as np

from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers.state._equations import ACTIVATIONS, Activation, Shape
from sysid_cli.identifiers.state._system import GUARD, StateSystem, between

SPREAD = 0.7  # of a new unit's argument
POLES = (0.0, 0.6, 0.9, 0.98)  # of new states, in turn


def places(shape: Shape, states: Indices, units: Indices) -> Indices:
    """Where the weights of the network that has only these states and units stand among all."""
    inner, outer, _ = shape.matrices(np.arange(shape.size, dtype=float))
    signals = np.r_[states, shape.states : shape.signals]
    results = np.r_[states, shape.states : len(outer)]
    kept = inner[np.ix_(units, signals)], outer[np.ix_(results, np.r_[signals, shape.signals + units])]
    return np.append(*kept).astype(np.int64)


def narrowed(system: StateSystem, states: Indices, units: Indices) -> StateSystem:
    """With only these states and units."""
    shape = system.shape
    return replace(
        system,
        shape=shape._replace(states=len(states), activations=tuple(shape.activations[unit] for unit in units)),
        weights=system.weights[places(shape, states, units)],
        bounds=np.hstack([system.bounds[:, states], system.bounds[:, shape.states :]]).copy(order="C"),
        encoder=system.encoder[np.r_[states, shape.states : shape.order]],
        reach=system.reach.take(units, axis=1),
    )


def sorted_by_kind(system: StateSystem) -> StateSystem:
    """So that the count of each kind of unit describes it."""
    kinds = [ACTIVATIONS.index(each) for each in system.shape.activations]
    return narrowed(system, np.arange(system.shape.states), np.argsort(kinds, kind="stable"))


def widened(
    system: StateSystem, states: int, activations: tuple[Activation, ...], rng: np.random.Generator
) -> StateSystem:
    """With so many more states and these units, at random. They follow the others, and nothing follows them yet."""
    old, units = system.shape, len(activations)
    shape = old._replace(states=old.states + states, activations=old.activations + activations)
    weights = np.zeros(shape.size)
    weights[places(shape, np.arange(old.states), np.arange(old.units))] = system.weights
    inner, outer, _ = shape.matrices(weights)
    known = np.r_[: old.states, shape.states : shape.signals - 1]
    inner[old.units :, known] = _directions(system, units, rng)
    inner[old.units :, -1] = rng.uniform(-1, 1, units)
    for state, drive in enumerate(_directions(system, states, rng), old.states):
        pole = POLES[(state - old.states) // 2 % len(POLES)]
        outer[state, known], outer[state, state] = np.sqrt(1 - pole) * drive, pole
    return replace(
        system,
        shape=shape,
        weights=weights,
        bounds=np.insert(system.bounds, [old.states] * states, between(GUARD, states), axis=1).copy(order="C"),
        encoder=np.insert(system.encoder, [old.states] * states, 0.0, axis=0),
        reach=np.hstack([system.reach, between(np.inf, units)]),
    )


def _directions(system: StateSystem, count: int, rng: np.random.Generator) -> Array:
    """Weights of the states and inputs. Plants often bend an input, an output, or one signal in several places."""
    shape = system.shape
    inner, outer, _ = shape.matrices(system.weights)
    width = shape.signals - 1
    likely = np.vstack([np.eye(width)[shape.order :], outer[shape.states :, :width], inner[:, :width]])
    directions = rng.standard_normal((count, width))
    directions[1::2] = likely[np.resize(rng.permutation(len(likely)), count // 2)] + 1e-3 * directions[1::2]
    sizes = SPREAD * np.exp(0.4 * rng.standard_normal((count, 1)))
    return np.asarray(sizes * directions / np.linalg.norm(directions, axis=1, keepdims=True))


def whitened(system: StateSystem, states: Array) -> StateSystem:
    """In coordinates in which these values of its states have zero mean, unit variance and no correlation.

    Training is far better conditioned in them.
    """
    shape, count = system.shape, system.shape.states
    mean = states[:, :count].mean(axis=0)
    variances, axes = np.linalg.eigh((centred := states[:, :count] - mean).T @ centred / len(states))
    root = axes * np.sqrt(np.maximum(variances, 1e-8 * variances.max()) + 1e-16) @ axes.T
    old_by_new = np.eye(shape.signals + shape.units)
    old_by_new[:count, :count], old_by_new[:count, shape.signals - 1] = root, mean
    weights, encoder = system.weights.copy(), system.encoder.copy()
    inner, outer, _ = shape.matrices(weights)
    inner[:], outer[:] = inner @ old_by_new[: shape.signals, : shape.signals], outer @ old_by_new
    outer[:count, shape.signals - 1] -= mean
    encoder[:count, -1] -= mean
    outer[:count], encoder[:count] = np.linalg.solve(root, outer[:count]), np.linalg.solve(root, encoder[:count])
    return replace(system, weights=weights, encoder=encoder)
