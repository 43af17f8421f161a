"""Poles and zeros, computed so that those of a delay stay exactly at the origin.

A root that is repeated n times moves by the nth root of any rounding error: at n = 100, most of the way to the unit
circle. So only eliminations are used here, which keep the zeros of a matrix, and LAPACK's balancing then sets those
roots apart before it computes any.
"""

from typing import Any

import numpy as np

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array
from sysid_cli.fitted.control.stepping import Jacobians

CANCELLED = 1e-11  # a difference this small beside its terms is rounding
COMMON = 1e-5  # a pole and a zero cancel if they are this close, beside the pole's distance from the unit circle
ON_CIRCLE = 1e-9
MAX_ROOTS = 2500  # they take about ten seconds


def eigenvalues(matrix: Array) -> Any:
    """Complex, with the largest first. An integrator's is exactly 1."""
    if len(matrix) > MAX_ROOTS:
        raise InputError(f"this model's lags give it {len(matrix):,} poles or zeros, and {MAX_ROOTS:,} can be found.")
    roots = np.linalg.eigvals(matrix).astype(complex)
    near = np.abs(roots - 1) < ON_CIRCLE**0.5
    # Rounding splits a double integrator far more than it moves the mean of the two.
    together = near.any() and abs(roots[near].mean() - 1) < ON_CIRCLE and np.abs(roots[near] - 1).max() < 1e-6
    roots[near if together else np.abs(roots - 1) < ON_CIRCLE] = 1.0
    return roots[np.lexsort((-roots.imag, -np.abs(roots)))]


def invariant_zeros(system: Jacobians) -> Any:
    """By reduction to a square, invertible D, as in Emami-Naeini and Van Dooren (Automatica, 1982)."""
    states = len(system.A)
    pencil, states = _reduced(np.block([[system.A, system.B], [system.C, system.D]]), states)
    pencil, states = _reduced(pencil.T, states)
    a, b, c, d = pencil[:states, :states], pencil[:states, states:], pencil[states:, :states], pencil[states:, states:]
    return eigenvalues(_minus(a, b @ np.linalg.solve(d, c)) if d.size else a)


def without_common(poles: Any, zeros: Any) -> tuple[Any, Any]:
    """Those that are not at the origin and do not cancel."""
    kept, zeros = [], zeros[zeros != 0]
    for pole in poles[poles != 0]:
        distances = np.abs(zeros - pole)
        if len(zeros) and distances.min() <= COMMON * abs(1 - abs(pole)) + ON_CIRCLE:
            zeros = np.delete(zeros, distances.argmin())
        else:
            kept.append(pole)
    return np.array(kept, complex), zeros


def step_shares(poles: Any, zeros: Any) -> Array:
    """The size of each pole's term in the step response, over the gain. Infinite if that has no meaning."""
    with np.errstate(all="ignore"):
        by_poles = np.log(np.abs((1 - poles) / (1 - poles / poles[:, None])))
        np.fill_diagonal(by_poles, 0.0)
        by_zeros = np.log(np.abs((1 - zeros / poles[:, None]) / (1 - zeros)))
        # The terms describe the response only once every zero has acted.
        late = np.log(np.abs(poles)) * (1 + max(len(zeros) - len(poles), 0))
        shares = np.exp(by_poles.sum(axis=1) + by_zeros.sum(axis=1) + late)
    return np.full(len(poles), np.inf) if (poles == 1).any() else np.nan_to_num(shares, nan=np.inf)


def _reduced(pencil: Array, states: int) -> tuple[Array, int]:
    """[A B; C D] with the same zeros, in which the columns of D are independent."""
    pencil = pencil.copy()
    while (column := _column_without_feedthrough(pencil, states)) is not None:
        drive = pencil[:states, column].copy()
        pencil = np.delete(pencil, column, axis=1)
        if not drive.any():
            continue
        # In coordinates in which this input drives one state alone, that state is free, and becomes an input.
        pivot = int(np.abs(drive).argmax())
        others = np.setdiff1d(np.flatnonzero(drive), pivot)
        shares = drive[others] / drive[pivot]
        pencil[others] = _minus(pencil[others], np.outer(shares, pencil[pivot]))
        sizes = np.abs(pencil[:, others]) @ np.abs(shares)
        freed = _minus(pencil[:, pivot], -pencil[:, others] @ shares, sizes)
        pencil = np.delete(np.column_stack([np.delete(pencil, pivot, axis=1), freed]), pivot, axis=0)
        states -= 1
    return pencil, states


def _column_without_feedthrough(pencil: Array, states: int) -> int | None:
    """Combines the inputs, in place, until one has a column of zeros in D. None if D's columns are independent."""
    for column in range(states, pencil.shape[1]):
        if not pencil[states:, column].any():
            return column
        row = states + np.abs(pencil[states:, column]).argmax()
        later = pencil[:, column + 1 :]
        later[:] = _minus(later, np.outer(pencil[:, column], later[row] / pencil[row, column]))
    return None


def _minus(a: Array, b: Array, sizes: Array | float = 0.0) -> Array:
    difference = a - b
    return np.where(np.abs(difference) <= CANCELLED * (np.abs(a) + sizes), 0.0, difference)
