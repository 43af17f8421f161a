import numpy as np
from scipy.signal import lfilter

from sysid_cli.core.record import Record
from sysid_cli.evaluation.residuals import correlation_tests


def against(residuals, u, breaks=()):
    return {test.against: test for test in correlation_tests(residuals, Record(residuals, {"u": u}, breaks=breaks))}


def share_outside(tests):
    return sum(test.outside for test in tests) / sum(len(test.lags) for test in tests)


def test_about_one_lag_in_twenty_of_white_residuals_is_outside_the_band():
    rng, runs = np.random.default_rng(0), []
    for _ in range(150):
        residuals = rng.standard_normal(600)
        residuals[rng.integers(600, size=20)] = np.nan
        runs.append(against(residuals, lfilter([1], [1, -0.9], rng.standard_normal(600)), breaks=(250,)))
    for name in ("their own past", "u", "u squared"):
        assert 0.035 < share_outside([run[name] for run in runs]) < 0.065
        assert np.mean([run[name].passes for run in runs]) > 0.96


def test_slow_residuals_are_not_blamed_on_a_slow_input():
    signals = lfilter([1], [1, -0.85], np.random.default_rng(1).standard_normal((100, 2, 1500)))
    runs = [against(*pair) for pair in signals]
    assert not any(run["their own past"].passes for run in runs)
    assert 0.03 < share_outside([run["u"] for run in runs]) < 0.08


def test_a_missed_effect_shows_at_its_lag():
    noise, u = np.random.default_rng(2).standard_normal((2, 1000))
    for name, other, effect in (("u", "u squared", u), ("u squared", "u", u**2)):
        tests = against(noise + 0.3 * np.roll(effect, 4), u)
        assert (tests[name].passes, tests[other].passes) == (False, True)
        assert tests[name].lags[tests[name].values.argmax()] == 4
