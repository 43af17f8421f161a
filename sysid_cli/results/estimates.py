"""Averages over runs, with their 95% intervals."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrik, stdtrit

from sysid_cli.core.record import Array
from sysid_cli.results.naming import SAMPLES_TO_FLOOR, SECONDS_PER_SAMPLE, TIMING
from sysid_cli.results.stored import Results

# A curve is held against the noise floor as means of so many squared errors, or chance alone would lift it above.
FLOOR_ERRORS = 100


class Estimate(NamedTuple):
    """With one run there is no interval, and `low` and `high` equal the value."""

    value: float
    low: float
    high: float
    runs: int


NO_ESTIMATE = Estimate(math.nan, math.nan, math.nan, 0)


def t_factor(runs: int) -> float:
    """Standard errors in half of a 95% interval."""
    return float(stdtrit(runs - 1, 0.975)) if runs > 1 else 0.0


def band(mean: Any, error: Any, runs: int) -> tuple[Any, Any]:
    """The interval of a positive mean, symmetric in dB. Squared errors are skewed, and it stays above zero."""
    with np.errstate(all="ignore"):
        factor = np.exp(t_factor(runs) * np.nan_to_num(np.divide(error, mean)))
    return mean / factor, mean * factor


def mean_of(values: Array) -> Estimate:
    if not len(values):
        return NO_ESTIMATE
    mean, error = float(values.mean()), _standard_error(values)
    reach = t_factor(len(values)) * error
    low, high = band(mean, error, len(values)) if values.min() > 0 else (mean - reach, mean + reach)
    return Estimate(mean, float(low), float(high), len(values))


def median_of(values: Array) -> Estimate:
    """The interval lies between two order statistics. Under six runs it is their whole range."""
    if not len(values):
        return NO_ESTIMATE
    # The count of values below the true median is binomial. So many lie beyond each end of the interval.
    ordered, beyond = np.sort(values), int(np.nan_to_num(bdtrik(0.025, len(values), 0.5)))
    return Estimate(float(np.median(ordered)), float(ordered[beyond]), float(ordered[-1 - beyond]), len(values))


def ratio_of_means(first: Array, second: Array) -> Estimate:
    """For paired runs, by the delta method on the logarithm."""
    if not len(first):
        return NO_ESTIMATE
    if first.mean() == 0 or second.mean() == 0:
        # There is no logarithm, so the interval says only whether the difference is clear.
        difference = mean_of(second - first)
        ratio = 1.0 if difference.value == 0 else (0.0 if difference.value > 0 else math.inf)
        clear = difference.low > 0 or difference.high < 0
        return Estimate(ratio, ratio if clear else 0.0, ratio if clear else math.inf, len(first))
    ratio, relative = float(first.mean() / second.mean()), first / first.mean() - second / second.mean()
    low, high = band(ratio, ratio * _standard_error(relative), len(first))
    return Estimate(ratio, float(low), float(high), len(first))


def _standard_error(values: Array) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else 0.0


def per_run(results: Results, point: dict[str, Any], label: str, metric: str) -> Array:
    """The metric in each run, in order. NaN where the run has none."""
    table = TIMING if metric == SECONDS_PER_SAMPLE and results.has(TIMING) else "trials"
    trials, values = results.rows(table, point, label), np.full(point["runs"], np.nan)
    if metric in trials:
        values[trials["run"].to_numpy()] = trials[metric].to_numpy(float)
    return values


def noise_floor(results: Results, point: dict[str, Any]) -> float:
    """The mean noise variance at a point; 0 if there is none, or it is unknown."""
    variances = np.concatenate([per_run(results, point, label, "noise_variance") for label in results.labels])
    return float(np.nanmean(variances)) if np.isfinite(variances).any() else 0.0


def changes_of(point: dict[str, Any]) -> list[int]:
    """The samples at which a point's plant changes abruptly."""
    return [point["change_at"], *point.get("later_changes", [])] if point["change_at"] else []


def estimate(results: Results, point: dict[str, Any], label: str, metric: str) -> Estimate:
    """The mean of a metric over the runs that have it."""
    if metric == SAMPLES_TO_FLOOR:
        return _samples_to_floor(results, point, label)
    values = per_run(results, point, label, metric)
    return mean_of(values[np.isfinite(values)])


def _samples_to_floor(results: Results, point: dict[str, Any], label: str) -> Estimate:
    """Samples from the start, or from an abrupt change, until the mean EMSE is under the noise and stays there.

    It must stay until the next change or the end. The interval is where the edges of the curve's band get there.
    """
    curve, floor = results.rows("curves", point, label), noise_floor(results, point)
    changes = changes_of(point)
    start = changes[0] if changes else 0
    stop = changes[1] if len(changes) > 1 else math.inf
    curve = curve[(curve["step"] >= start) & (curve["step"] < stop)]
    if curve.empty or not floor:
        return NO_ESTIMATE
    runs = int(curve["runs"].iloc[0])
    window = min(math.ceil(FLOOR_ERRORS / runs), math.ceil(len(curve) / 10))
    emse, error = (np.convolve(curve[name], np.ones(window) / window, "valid") for name in ("emse", "emse_se"))
    waits = np.append(curve["step"].to_numpy()[: len(emse)] - start, math.inf)

    def wait(values: Array) -> float:
        last_above = np.flatnonzero(~(values < floor)).max(initial=-1)  # NaN counts as above
        return float(waits[last_above + 1])

    low, high = band(emse, error, runs)
    return Estimate(wait(emse), wait(low), wait(high), runs)
