"""The delta method: from the covariance of a model's parameters to standard errors of its frequency response."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.fitted.control.difference import DifferenceEquations

NUDGE = 1e-3  # of a standard error: the step by which the delta method differentiates
BLOCK = 500_000  # complex numbers in the largest array of a block of frequencies


def principal_axes(covariance: Array) -> Iterator[Array]:
    """Vectors whose outer products sum to it. Correlations are decomposed, since θ may mix very different units."""
    units = np.sqrt(np.abs(covariance.diagonal()))
    moving = np.flatnonzero(units)
    variances, directions = np.linalg.eigh((covariance[np.ix_(moving, moving)] / units[moving]).T / units[moving])
    for variance, direction in zip(variances, directions.T, strict=True):
        if variance > 0:
            axis = np.zeros(len(units))
            axis[moving] = units[moving] * direction * math.sqrt(variance)
            yield axis


def uncertain_response(
    equations: DifferenceEquations, nudged: DifferenceEquations | None, z: Any
) -> tuple[Any, Array, Array]:
    """The response at the points `z`, and the standard errors of its magnitude and phase.

    `nudged` has a column of weights for the equations themselves, and one for each principal axis.
    """
    shape, widest = (len(z), equations.outputs, equations.inputs), nudged or equations
    response, errors = np.empty(shape, complex), np.full((2, *shape), np.nan)
    size = max(widest.size * (widest.size + widest.inputs), math.prod(shape[1:]) * max(widest.weights.shape))
    if nudged:
        moves = (nudged.weights[:, 1:] - nudged.weights[:, :1]) / NUDGE
        nudged = replace(nudged, weights=nudged.weights[:, 0])
    for start in range(0, len(z), length := BLOCK // size + 1):
        block = slice(start, start + length)
        response[block] = values = equations.response(z[block])
        if nudged:
            # Turned back by the phase, the real part of a change moves the magnitude, and the rest the phase.
            slopes = nudged.response_slopes(z[block]) * np.exp(-1j * np.angle(values))[..., None]
            for error, part in zip(errors, (slopes.real, slopes.imag), strict=True):
                error[block] = np.linalg.norm(np.tensordot(part, moves, 1), axis=-1)
            errors[1, block] /= np.where(values == 0, 1.0, np.abs(values))
    return response, errors[0], errors[1]
