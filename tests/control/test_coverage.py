"""Over 200 records with coloured noise, 95% intervals must hold the truth about as often as they say."""

import numpy as np
import pytest
import scipy.signal
from fitted import member

from sysid_cli import FittedModel
from sysid_cli.core.record import Record

RECORDS, ROWS, Z95 = 200, 1000, 1.96
OMEGA = np.geomspace(0.01, 2.0, 12)


def coloured(rng, size):
    return scipy.signal.lfilter([size, 0.3 * size], [1, -0.8], rng.standard_normal(ROWS + 100))[100:]


def excitation(rng):
    """It starts at rest."""
    return np.pad(rng.uniform(-1, 1, ROWS - 20), (20, 0))


def second_order(rng):
    u, b, f = excitation(rng), [0, 0, 0.2, 0.1], [1, -1.5, 0.7]
    truth = {"b2": 0.2, "b3": 0.1, "f1": -1.5, "f2": 0.7}
    return u, scipy.signal.lfilter(b, f, u) + coloured(rng, 0.05), truth, scipy.signal.freqz(b, f, OMEGA)[1]


def finite_response(rng):
    u, b = scipy.signal.lfilter([1], [1, -0.7], excitation(rng)), [0, 0.8, 0.4]
    y = scipy.signal.lfilter(b, [1], u) + coloured(rng, 0.2)
    return u, y, {"u[k-1]": 0.8, "u[k-2]": 0.4}, scipy.signal.freqz(b, 1, OMEGA)[1]


def bilinear(rng):
    """Its response is that at u = 0.2."""
    u, y = excitation(rng), np.zeros(ROWS)
    for k in range(1, ROWS):
        y[k] = 0.6 * y[k - 1] + 0.8 * u[k - 1] + 0.2 * u[k - 1] * y[k - 1]
    truth, level = {"y[k-1]": 0.6, "u[k-1]": 0.8, "y[k-1]*u[k-1]": 0.2}, 0.8 * 0.2 / (0.4 - 0.2 * 0.2)
    return u, y + coloured(rng, 0.03), truth, scipy.signal.freqz([0, 0.8 + 0.2 * level], [1, -0.64], OMEGA)[1]


def lag_with_dead_time(rng):
    """2·exp(−4.4s)/(10s + 1), whose input is held between samples."""
    u, pole, late = scipy.signal.lfilter([1], [1, -0.8], excitation(rng)), np.exp(-1 / 10), np.exp(-0.6 / 10)
    b, a = np.pad([2 * (1 - late), 2 * (late - pole)], (5, 0)), [1, -pole]
    truth = {"gain": 2.0, "time_constant": 10.0, "dead_time": 4.4}
    return u, scipy.signal.lfilter(b, a, u) + coloured(rng, 0.05), truth, scipy.signal.freqz(b, a, OMEGA)[1]


ORDERS = {"delay": 2, "nb": 2, "nf": 2}
CASES = {
    "least squares": ({"kind": "least_squares"}, {"u": [1, 2]}, finite_response),
    "refined polynomial": ({"kind": "frols", "terms": 3, "refine": "free"}, {"y": [1], "u": [1]}, bilinear),
    "process": ({"kind": "process", "order": 1}, {"u": [1]}, lag_with_dead_time),
    "oe": ({"kind": "oe", **ORDERS}, {"u": [1]}, second_order),
    "bj": ({"kind": "bj", **ORDERS, "nc": 1, "nd": 1}, {"u": [1]}, second_order),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_intervals_hold_the_truth(case):
    settings, lags, plant = CASES[case]
    parameters, magnitudes = [], []
    for seed in range(RECORDS):
        u, y, truth, response = plant(np.random.default_rng(seed))
        record = Record(y, {"u": u})
        model = FittedModel.of([member(settings, record, **lags)], record)
        found = model.parameters.loc[list(truth)]
        parameters.append(np.abs(found.value - list(truth.values())) < Z95 * found.standard_error)
        _, estimate, errors, _ = model.linearize({"u": 0.2}).frequency_response(OMEGA)
        magnitudes.append(np.abs(np.abs(estimate) - np.abs(response)) < Z95 * errors)
    for held in (parameters, magnitudes):
        print(case, np.mean(held), np.mean(held, axis=0))
        assert 0.92 <= np.mean(held) <= 0.98
        assert np.mean(held, axis=0).min() >= 0.9  # one figure alone has a standard error of 1.5%
