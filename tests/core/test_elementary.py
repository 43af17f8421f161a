import numpy as np
import pytest

from sysid_cli.core.compilation import specialise
from sysid_cli.runtime import elementary
from sysid_cli.runtime.simd import numbers, pack


def apply(given, result):
    x, y = numbers(given), numbers(result)
    for i in range(len(x)):
        y[i] = function(x[i])  # noqa: F821


def evaluate(name, x):
    y = np.empty_like(x)
    specialise(apply, function=getattr(elementary, name))(x, y)
    return y


RNG = np.random.default_rng(0)
SMALL = RNG.choice([-1, 1], 4000) * 10.0 ** RNG.uniform(-30, 0, 4000)
CASES = {
    "tanh": (np.tanh, RNG.uniform(-25, 25, 4000)),
    "atanh": (np.arctanh, np.tanh(RNG.uniform(-12, 12, 4000))),
    "exp": (np.exp, RNG.uniform(-700, 700, 4000)),
}


@pytest.mark.parametrize("name", CASES)
def test_near_full_precision_on_floats_and_lanes(name):
    exact, wide = CASES[name]
    x = np.concatenate([SMALL, wide, RNG.uniform(-1, 1, 4000)])
    np.testing.assert_allclose(evaluate(name, x), exact(x), rtol=2e-15)
    np.testing.assert_allclose(evaluate(name, pack(list(x.reshape(8, -1))))["lanes"].T.ravel(), exact(x), rtol=2e-15)


def test_log_is_exact_over_all_numbers():
    x = np.concatenate([10.0 ** RNG.uniform(-323, 308, 4000), 1 + SMALL, [0, -1, np.inf, np.nan, 1, 2, 0.5, 1.7e308]])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(evaluate("log", x), np.log(x), rtol=2e-15)
        np.testing.assert_allclose(evaluate("log", pack(list(x.reshape(8, -1))))["lanes"].T.ravel(), np.log(x), 2e-15)


def test_limits_and_nan_pass_through():
    x = np.array([np.inf, -np.inf, 1e300, 0.0, np.nan])
    np.testing.assert_array_equal(evaluate("tanh", x), [1, -1, 1, 0, np.nan])
    np.testing.assert_array_equal(evaluate("exp", np.array([-np.inf, -800, 0, np.nan])), [0, 0, 1, np.nan])
