"""Linear plants with known coefficients, simulated by SciPy alone."""

import numpy as np
from scipy.signal import dlsim, lfilter

from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record

B, F, C, D = [0, 0, 1.0, 0.5], [1, -1.5, 0.7], [1, 0.8], [1, -0.85]
TRUE = {"b2": 1.0, "b3": 0.5, "f1": -1.5, "f2": 0.7, "c1": 0.8, "d1": -0.85, "a1": -1.5, "a2": 0.7}
ORDERS = {
    "arx": {"na": 2, "nb": 2, "delay": 2},
    "armax": {"na": 2, "nb": 2, "nc": 1, "delay": 2},
    "oe": {"nf": 2, "nb": 2, "delay": 2},
    "bj": {"nf": 2, "nb": 2, "nc": 1, "nd": 1, "delay": 2},
}
# The noise filter under which each kind is the right model. Any will do for output error.
NOISES = {"arx": ([1], F), "armax": (C, F), "oe": (C, D), "bj": (C, D), "subspace": (C, F)}


def identified(record, kind, lags=None, **options):
    identifier = SystemIdentifier.model_validate({"kind": kind, **options})
    columns = identifier.regressors(lags or Regressors()).columns(record)
    return identifier.identify(record, columns, np.random.default_rng(0))


def values_of(system):
    return {name: value for name, value, _ in system.parameters()}


def single(rows, seed, noise=(C, D), level=0.3, feedback=0.0):
    """y = B/F·u + noise, caught in mid-run, with u = r − feedback·y."""
    r, e = np.random.default_rng(seed).standard_normal((2, rows + 200))
    v, closed = lfilter(*noise, level * e), np.pad(F, (0, 1)) + feedback * np.array(B)
    y = lfilter(B, closed, r) + lfilter(F, closed, v)
    return Record(y[200:], {"u": (r - feedback * y)[200:]})


def several(rows, seed, level=0.1):
    """A random plant of order 6 with three inputs and outputs and coloured noise: its record, and its poles."""
    rng = np.random.default_rng(seed)
    poles = np.array([0.9, 0.7, 0.8]) * np.exp(1j * np.array([0.2, 0.8, 1.6]))
    a = np.zeros((6, 6))
    for i, pole in enumerate(poles):
        a[2 * i : 2 * i + 2, 2 * i : 2 * i + 2] = [[pole.real, pole.imag], [-pole.imag, pole.real]]
    b, c, k = rng.standard_normal((6, 3)), rng.standard_normal((3, 6)), 0.3 * rng.standard_normal((6, 3))
    u, e = rng.standard_normal((2, rows, 3))
    y = dlsim((a, np.hstack([b, k]), c, np.hstack([np.zeros((3, 3)), np.eye(3)]), 1), np.hstack([u, level * e]))[1]
    return Record(y, dict(zip("uvw", u.T, strict=True)), ("x", "y", "z")), np.r_[poles, poles.conj()]


def poles_of(system):
    return np.linalg.eigvals(system.matrix[len(system.outputs) :, : system.order])


def distance(poles, others):
    """From each of the first to the nearest of the others, at most."""
    return np.abs(np.subtract.outer(poles, others)).min(axis=1).max()
