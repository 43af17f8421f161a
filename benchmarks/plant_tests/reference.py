"""The reference: a low-order process model with dead time, fitted with SciPy. It is told nothing about the plant.

Faulty readings are struck out first. Each form is then fitted to the free run from several starts, with a robust loss
and an offset, both from rest and from a free initial state. Schwarz's criterion picks among the fits.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.signal import lfilter

STARTS = 3  # of each form, the best of a grid
FROZEN = 6  # equal readings in a row, from a sensor that otherwise always changes


class Form(NamedTuple):
    poles: Callable[..., np.ndarray]  # in s, from the positive parameters
    numerators: list[list[float]]  # in 1/z. Each has a gain of its own, so two make a zero.
    dampings: tuple[float, ...] = ()  # from which to start
    integrates: bool = False
    at_rest: bool = True


def _pair(time: float, damping: float) -> np.ndarray:
    return (-damping + np.array([1, -1]) * np.sqrt(damping**2 - 1 + 0j)) / time


FORMS = [
    Form(lambda time: np.array([-1 / time]), [[0, 1]]),
    Form(lambda time: np.array([0, -1 / time]), [[0, 1, 1]], integrates=True),
    Form(_pair, [[0, 1, 1]], (0.15, 1.2)),
    Form(_pair, [[0, 1], [0, 0, 1]], (0.15, 1.2)),
]
FORMS += [form._replace(at_rest=False) for form in FORMS]


def free_run(log: pd.DataFrame, fresh: pd.DataFrame) -> np.ndarray:
    """On `fresh`, in deviations from its first row, which is steady."""
    u, ahead = (table.drop(columns="y").ffill().bfill().to_numpy() for table in (log, fresh))
    y, units = _cleaned(log.y), u.std(axis=0)
    _, form, parameters, gains = min((_fit(form, (u - u[0]) / units, y) for form in FORMS), key=lambda fit: fit[0])
    forced, _ = _responses(form, parameters, (ahead - ahead[0]) / units)
    return fresh.y.iloc[0] + forced @ gains[: forced.shape[1]]


def _cleaned(y: pd.Series) -> np.ndarray:
    repeats = y.diff() == 0
    frozen = (y.groupby((~repeats).cumsum()).transform("size") >= FROZEN) & (repeats.mean() < 0.2)
    y = y.mask(frozen | (y == 0))
    span = y.quantile(0.97) - y.quantile(0.03)
    return y.mask((y - y.rolling(5, center=True, min_periods=1).median()).abs() > 0.25 * span).to_numpy()


def _responses(form: Form, parameters: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those to the inputs, and those to the initial state. Each input has a dead time, then logarithms of the rest."""
    rows = np.arange(len(u))
    forced, free = [], [np.ones(len(u))]
    for values, (dead_time, *logarithms) in zip(u.T, parameters.reshape(u.shape[1], -1), strict=True):
        denominator = np.poly(np.exp(form.poles(*np.exp(logarithms)))).real
        delayed = np.interp(rows - dead_time, rows, values)
        forced += [lfilter(numerator, denominator, delayed) for numerator in form.numerators]
        if not form.at_rest:
            free += [lfilter([1], denominator, rows == row) for row in range(len(denominator) - 1)]
    if form.integrates:  # the input that holds it still is unknown
        free.append(rows / len(u))
    return np.column_stack(forced), np.column_stack(free)


def _fit(form: Form, u: np.ndarray, y: np.ndarray) -> tuple[float, Form, np.ndarray, np.ndarray]:
    """The criterion, the form, its parameters and its gains."""
    known, count = ~np.isnan(y), u.shape[1]
    measured, spread, latest = y[known] - np.nanmean(y), np.nanstd(y), len(y) / 3

    def solve(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = np.hstack(_responses(form, parameters, u))[known]
        gains = np.linalg.lstsq(x, measured, rcond=1e-10)[0]
        return (measured - x @ gains) / spread, gains

    def misfit(parameters: np.ndarray) -> float:
        return float(np.abs(solve(parameters)[0]).mean())

    shapes = list(itertools.product(np.log([1.5, 4, 12, 40]), *[np.log(form.dampings)] * bool(form.dampings)))
    grid = [(dead_time, *shape) for dead_time in np.geomspace(0.5, min(0.9 * latest, 150), 12) for shape in shapes]
    starts = [np.tile(grid[0], (count, 1))]
    for place in range(count):  # an input at a time
        others = starts[0]
        starts = sorted((np.vstack([others[:place], point, others[place + 1 :]]) for point in grid), key=misfit)
    bounds = [np.tile([dead_time] + [end] * len(shapes[0]), count) for dead_time, end in ((0, -4), (latest, 8))]
    options = {"bounds": bounds, "loss": "soft_l1", "f_scale": 2 * misfit(starts[0]), "ftol": 1e-5, "max_nfev": 40}
    fits = [least_squares(lambda point: solve(point)[0], start.ravel(), **options) for start in starts[:STARTS]]
    best = min(fits, key=lambda fit: fit.cost).x
    errors, gains = solve(best)
    poles = np.concatenate([form.poles(*np.exp(each[1:])) for each in best.reshape(count, -1)])
    if np.abs(poles[poles != 0].real).min() < 3 / len(y):  # so slow a mode has not settled: its gain is a guess
        return np.inf, form, best, gains
    # Errors that linger are worth fewer independent rows.
    lingering = np.clip(np.corrcoef(errors[1:], errors[:-1])[0, 1], 0, 0.9)
    rows = len(errors) * (1 - lingering) / (1 + lingering)
    return 2 * rows * np.log(misfit(best)) + (len(best) + len(gains)) * np.log(rows), form, best, gains
