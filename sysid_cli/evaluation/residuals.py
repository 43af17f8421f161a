"""Correlation tests of one-step residuals (Billings and Voon, International Journal of Control 44(1), 1986).

What a model leaves unexplained should be unrelated to its own past and to every input.
"""

from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.record import Array, Indices, Record

MAX_LAGS = 40
NORMAL_95, NORMAL_99 = 1.959964, 2.326348  # two-sided and one-sided


class Correlation(NamedTuple):
    against: str  # what the residuals are compared with
    lags: Indices
    values: Array
    band: Array  # 95% of the values of unrelated signals lie within plus or minus this
    passes: bool

    @property
    def outside(self) -> int:
        return int((np.abs(self.values) > self.band).sum())

    def plain(self) -> dict[str, Any]:
        counts = {"lags": len(self.lags), "outside": self.outside}
        largest = round(float(np.abs(self.values).max()), 6)
        return {"against": self.against, **counts, "largest": largest, "passes": self.passes}


def residual_tests(one_step: Array, record: Record) -> list[Correlation]:
    """For each output in turn, given the one-step predictions of a record."""
    tests = []
    for name, y, residuals in zip(record.outputs, record.y.T, (record.y - one_step).T, strict=True):
        # What an exact fit leaves is rounding, whose patterns mean nothing.
        exact, whose = np.nanstd(residuals) < 1e-9 * np.nanstd(y), f" (for {name})" * (len(record.outputs) > 1)
        tests += [
            test._replace(against=test.against + whose) for test in correlation_tests(residuals * (not exact), record)
        ]
    return tests


def correlation_tests(residuals: Array, record: Record) -> list[Correlation]:
    """The residuals' autocorrelation, then their correlation with each past input and with its square."""
    known = ~np.isnan(residuals)
    reach, ages = int(np.clip(known.sum() // 5, 1, MAX_LAGS)), record.ages()
    errors = _standardised(residuals)
    lags = np.arange(1, reach + 1)
    own, pairs = _correlate(errors, errors, lags, ages)
    tests = [_judged("their own past", lags, own, pairs, 1.0, np.eye(reach))]
    for name, values in record.inputs.items():
        centred = values - np.nanmean(values)
        for label, signal in ((name, centred), (f"{name} squared", centred**2)):
            if np.nanstd(signal) > 1e-9 * np.nanmax(np.abs(signal)):
                scaled, lags = _standardised(signal), np.arange(reach + 1)
                memory = _correlate(scaled, scaled, lags, ages)[0]
                # Bartlett's formula: two slow signals correlate more by chance than two white ones.
                inflation = max(1 + 2 * float(own @ memory[1:]), 1.0)
                alike = memory[np.abs(lags[:, None] - lags)]
                tests.append(_judged(label, lags, *_correlate(errors, scaled, lags, ages), inflation, alike))
    return tests


def _standardised(values: Array) -> Array:
    return (values - np.nanmean(values)) / (float(np.nanstd(values)) or 1.0)


def _correlate(later: Array, earlier: Array, lags: Indices, ages: Indices) -> tuple[Array, Array]:
    """The mean product at each lag, and the count of its pairs. No pair spans a break."""
    sums, pairs = np.zeros(len(lags)), np.zeros(len(lags))
    for index, lag in enumerate(lags):
        products = (later[lag:] * earlier[: len(later) - lag])[ages[lag:] >= lag]
        sums[index], pairs[index] = np.nansum(products), (~np.isnan(products)).sum() or 1
    return sums / pairs, pairs


def _judged(against: str, lags: Indices, values: Array, pairs: Array, inflation: float, alike: Array) -> Correlation:
    """Some lags lie outside the band by chance, so the verdict is on their sum of squares, at the 1% level.

    `alike` holds the correlations among the values. The sum is close to a scaled chi-squared variable (Satterthwaite),
    whose cube root is close to normal (Wilson and Hilferty).
    """
    deviations = np.sqrt(inflation / pairs)
    spread = 2 * np.square(alike).sum() / (9 * len(lags) ** 2)
    passes = np.mean(np.square(values / deviations)) ** (1 / 3) <= 1 - spread + NORMAL_99 * spread**0.5
    return Correlation(against, lags, values, NORMAL_95 * deviations, bool(passes))
