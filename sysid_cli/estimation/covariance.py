"""The covariance of trained weights, by the sandwich formula H⁻¹·M·H⁻¹ (Ljung, System Identification, chapter 9).

H is JᵀJ, and M is the covariance of Jᵀe. The plain formula σ²·H⁻¹ takes the errors as white, and those of a run
are not: each disturbance lingers.
"""

import math

import numpy as np

from sysid_cli.core.compilation import kernel
from sysid_cli.core.record import Array
from sysid_cli.estimation.prediction_error import PredictionError

MANY_RUNS = 50  # from so many on, their own scatter gives M
HELD_VALUES, SHORTEST_BLOCK = 2**20, 2048  # of the Jacobian. Errors in different blocks count as independent.
MOST_ORDER = 20  # of the errors' autoregression
ROUNDING = 1e-15  # a smaller share of the largest eigenvalue counts as 0


def covariance(error: PredictionError, weights: Array) -> Array:
    """NaN if the derivatives overflow, as those of an unstable run do."""
    runs, size = error.runs, len(weights)
    curvature, scatter = np.zeros((2, size, size))
    by_runs = runs.horizon > 1 and len(runs.starts) >= MANY_RUNS
    with np.errstate(all="ignore"):
        for rows, jacobian, errors, factor in error.blocks(weights, max(HELD_VALUES // size, SHORTEST_BLOCK)):
            flat = factor * jacobian.reshape(errors.size, -1)
            curvature += flat.T @ flat
            if by_runs:
                firsts = np.flatnonzero(np.diff(runs.numbers[rows], prepend=-2))
                scores = np.add.reduceat(np.einsum("kop,ko->kp", jacobian, errors), firsts)
            else:
                scores = _by_innovation(jacobian, errors, runs.scored[rows].sum(axis=0))
            scatter += factor**2 * (scores.T @ scores)
    if not np.isfinite(curvature + scatter).all():
        return np.full((size, size), np.nan)
    units = np.sqrt(curvature.diagonal())  # so that the rank does not depend on the weights' units
    units[units < 1e-100] = 1.0
    values, directions = np.linalg.eigh(curvature / units / units[:, None])
    kept = np.abs(values) > ROUNDING * values.max(initial=0.0)
    directions = directions[:, kept] / units[:, None]
    inverse = directions / values[kept] @ directions.T
    return np.asarray(inverse @ scatter @ inverse * len(error) / max(len(error) - size, 1))


def _by_innovation(jacobian: Array, errors: Array, counts: Array) -> Array:
    """A matrix S with M = SᵀS, if each output's error is white noise through 1/A(q).

    An innovation then moves Jᵀe by the rows of J from its own on, weighed by the impulse response of 1/A.
    """
    filtered, innovations = jacobian.copy(), np.empty(errors.T.shape)
    for output, each in enumerate(errors.T):
        polynomial = autoregression(each)
        innovations[output] = np.convolve(each, polynomial)[: len(each)] / math.sqrt(max(counts[output], 1))
        _filter_backwards(filtered, output, polynomial)
    products = innovations @ innovations.T
    variances, directions = np.linalg.eigh(np.where(np.isfinite(products), products, 0.0))
    return np.einsum("kop,oi->kip", filtered, directions * np.sqrt(np.abs(variances))).reshape(errors.size, -1)


@kernel
def _filter_backwards(values: Array, output: int, polynomial: Array) -> None:
    """Divides one output's rows by A(q), from the last to the first."""
    for k in range(len(values) - 1, -1, -1):
        for lag in range(1, min(len(polynomial), len(values) - k)):
            now, later = values[k, output], values[k + lag, output]
            for p in range(len(now)):
                now[p] -= polynomial[lag] * later[p]


def autoregression(errors: Array) -> Array:
    """A(q), by Burg's method, which keeps it stable. Akaike's criterion picks its order."""
    polynomials = np.zeros((min(MOST_ORDER, len(errors) // 10) + 1,) * 2)
    polynomials[:, 0] = 1.0
    order = _burg(np.array(errors, float), np.array(errors, float), polynomials)
    return polynomials[order, : order + 1]


@kernel
def _burg(forward: Array, backward: Array, polynomials: Array) -> int:
    """Fills in a polynomial for each order, and gives the best order. It overwrites the two copies of the errors."""
    best, score, lowest = 0, 0.0, 0.0
    for order in range(1, len(polynomials)):
        ahead, product, energy = forward[order:], 0.0, 0.0
        for k in range(len(ahead)):
            product += ahead[k] * backward[k]
            energy += ahead[k] * ahead[k] + backward[k] * backward[k]
        reflection = -2 * product / energy
        if not abs(reflection) < 1:
            break
        for lag in range(1, order + 1):
            polynomials[order, lag] = polynomials[order - 1, lag] + reflection * polynomials[order - 1, order - lag]
        for k in range(len(ahead)):
            ahead[k], backward[k] = ahead[k] + reflection * backward[k], backward[k] + reflection * ahead[k]
        score += len(forward) * math.log1p(-reflection * reflection) + 2
        if score < lowest:
            best, lowest = order, score
    return best
