"""The covariance of trained weights, by the sandwich formula H⁻¹·M·H⁻¹ (Ljung, System Identification, chapter 9).

H is JᵀJ, and M is the covariance of Jᵀe. The plain formula σ²·H⁻¹ takes the errors as white, and those of a run
are not: each disturbance lingers.
"""

import math

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.estimation.prediction_error import PredictionError

MANY_RUNS = 50  # from so many on, their own scatter gives M
HELD_VALUES, SHORTEST_BLOCK = 2**20, 2048  # of the Jacobian. Errors in different blocks count as independent.
MOST_ORDER = 20  # of the errors' autoregression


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
    inverse = np.linalg.pinv(curvature / units / units[:, None], hermitian=True) / units / units[:, None]
    return np.asarray(inverse @ scatter @ inverse * len(error) / max(len(error) - size, 1))


def _by_innovation(jacobian: Array, errors: Array, counts: Array) -> Array:
    """A matrix S with M = SᵀS, if each output's error is white noise through 1/A(q).

    An innovation then moves Jᵀe by the rows of J from its own on, weighed by the impulse response of 1/A.
    """
    length, (rows, outputs) = 2 * len(errors), errors.shape  # the zeros keep the filter from wrapping around
    polynomials = [autoregression(each) for each in errors.T]
    innovations = np.array([np.convolve(each, a)[:rows] for each, a in zip(errors.T, polynomials, strict=True)])
    spectra = np.array([np.fft.rfft(a, length) for a in polynomials]).T.conj()
    filtered = np.fft.irfft(np.fft.rfft(jacobian, length, axis=0) / spectra[:, :, None], length, axis=0)[:rows]
    innovations /= np.sqrt(np.maximum(counts, 1))[:, None]
    variances, directions = np.linalg.eigh(np.nan_to_num(innovations @ innovations.T))
    return np.einsum("kop,oi->kip", filtered, directions * np.sqrt(np.abs(variances))).reshape(rows * outputs, -1)


def autoregression(errors: Array) -> Array:
    """A(q), by Burg's method, which keeps it stable. Akaike's criterion picks its order."""
    forward, backward, polynomial = errors[1:], errors[:-1], np.ones(1)
    best, score, lowest = polynomial, 0.0, 0.0
    for _ in range(min(MOST_ORDER, len(errors) // 10)):
        reflection = -2 * float(forward @ backward) / (float(forward @ forward + backward @ backward) or 1.0)
        if not abs(reflection) < 1:
            break
        polynomial = np.append(polynomial, 0.0) + reflection * np.append(0.0, polynomial[::-1])
        forward, backward = (forward + reflection * backward)[1:], (backward + reflection * forward)[:-1]
        score += len(errors) * math.log1p(-(reflection**2)) + 2
        if score < lowest:
            best, lowest = polynomial, score
    return best
