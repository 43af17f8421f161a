"""The covariances of some signals and their lags, from which any regression among them follows without the rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sysid_cli.core.record import Array, Indices

RIDGE = 1e-12  # on signals of unit variance: it keeps the lags of noise-free data from being exactly dependent
FLOOR = 1e-9  # a smaller residual variance is made by that ridge, and must not favour more lags
BLOCK = 256  # rows of a covariance that are changed at once
SWEEPS = 3  # over all signals, in a search for their lags


class Moments(NamedTuple):
    """Lag j of signal i has the place j·signals + i."""

    covariance: Array
    means: Array
    rows: int
    signals: int

    @classmethod
    def of(cls, values: Array, ages: Indices, reach: int) -> Self:
        """Over the rows that follow on from `reach` others. The cost grows with `reach`, and not with its square."""
        (length, width), usable = values.shape, ages >= reach
        padded, size = np.zeros((reach + length, width)), (reach + 1) * width
        np.copyto(padded[reach:], values, where=np.isfinite(values))
        lagged = sliding_window_view(padded, length, axis=0)[::-1].mT  # lags × rows × signals
        now = np.vstack([lagged[0].T * usable, usable])  # the last row gives the means
        first, sums = (now @ lagged).transpose(1, 0, 2).reshape(width + 1, size), np.empty((size, size))
        sums[:width], sums[:, :width] = first[:-1], first[:-1].T
        # One more lag on both sides gains the row before each stretch, and loses its last.
        signs = np.convolve(usable, [1, -1])
        (edges,) = signs.nonzero()
        windows = padded[edges[:, None] + np.arange(reach - 1, -1, -1)].reshape(len(edges), -1)
        np.matmul(windows.T * signs[edges], windows, out=sums[width:, width:])
        by_lag = sums.reshape(reach + 1, width, size)
        for earlier, later in zip(by_lag[:-1, :, :-width], by_lag[1:, :, width:], strict=True):
            later += earlier
        rows = np.count_nonzero(usable)
        means = first[-1] / rows
        covariance = np.divide(sums, rows, out=sums)  # with a hundred inputs, each copy would take a gigabyte
        for top in range(0, size, BLOCK):
            covariance[top : top + BLOCK] -= means * means[top : top + BLOCK, None]
        covariance.flat[:: size + 1] += RIDGE
        return cls(covariance, means, int(rows), width)

    @property
    def reach(self) -> int:
        return len(self.means) // self.signals - 1

    def places(self, lags: Sequence[Sequence[int]]) -> list[int]:
        """Of these lags of each signal in turn."""
        return [lag * self.signals + signal for signal, each in enumerate(lags) for lag in each]

    def among(self, places: Sequence[int]) -> Array:
        return self.covariance.take(places, 0).take(places, 1)

    def regress(self, targets: Sequence[int], places: Sequence[int]) -> tuple[Array, Array]:
        """The weights, with a column for each target, and the covariance of the residuals."""
        both, count = self.among([*places, *targets]), len(places)
        weights = np.linalg.solve(both[:count, :count], both[:count, count:]).astype(float, copy=False)
        return weights, both[count:, count:] - both[count:, :count] @ weights

    def long_order(self, targets: Sequence[int], lags: Sequence[Sequence[int]], given: Sequence[int] = ()) -> int:
        """How many of each signal's `lags` predict the targets best, besides the places `given`.

        By Akaike's criterion, with Hurvich and Tsai's correction for few rows.
        """
        order = np.array(self.places(lags)).reshape(-1, max(map(len, lags))).T
        (most, width), count = order.shape, len(targets)
        factor = np.linalg.cholesky(self.among([*given, *order.ravel(), *targets]))[-count:]
        parts = factor[:, len(given) : -count].reshape(count, most, width).transpose(1, 0, 2)
        explained = parts @ parts.transpose(0, 2, 1)
        left = factor[:, -count:] @ factor[:, -count:].T + explained.sum(axis=0) - explained.cumsum(axis=0)
        sizes = len(given) + width * np.arange(1, most + 1)
        penalties = 2 * count * sizes / np.maximum(self.rows - sizes - count - 1, 1e-3)
        return 1 + int(np.argmin(np.linalg.slogdet(left + FLOOR * np.eye(count))[1] + penalties))


class AllowedLags(NamedTuple):
    """The lags of one signal that a model may use: so many in a row, from one of the `firsts` on."""

    firsts: range
    counts: range

    @property
    def reach(self) -> int:
        return max(self.firsts[-1] + self.counts[-1] - 1, 0)


def best_lags(moments: Moments, target: int, choices: Sequence[AllowedLags], strictness: float = 1.0) -> list[range]:
    """Each signal's lags by the Bayesian information criterion, whose penalty is multiplied by `strictness`.

    It settles one signal at a time. Those with a known first lag start at their longest, so that no delay has to
    stand in for dynamics that are missing.
    """
    penalty = strictness * math.log(moments.rows)

    def swept(lags: list[range], signals: list[int]) -> list[range]:
        lags = lags.copy()
        for signal in signals:
            lags[signal] = range(0)
            lags[signal] = _best_of_one(moments, target, moments.places(lags), signal, choices[signal], penalty)
        return lags

    def settled(lags: list[range], signals: list[int]) -> list[range]:
        for _ in range(SWEEPS):
            if lags == (lags := swept(lags, signals)):
                break
        return lags

    def score(lags: list[range]) -> float:
        variance = abs(moments.regress([target], moments.places(lags))[1].item())
        return moments.rows * math.log(variance + FLOOR) + penalty * sum(map(len, lags))

    unsettled = [signal for signal, (firsts, counts) in enumerate(choices) if len(firsts) * len(counts) > 1]
    lags = [range(firsts[0], firsts[0] + counts[-1] * (len(firsts) == 1)) for firsts, counts in choices]
    lags = swept(lags, [signal for signal in unsettled if not lags[signal]])
    if len(unsettled) < 2:
        return swept(lags, unsettled)
    # More lags of one signal can make up for fewer of another, so the order matters.
    return min(settled(lags, unsettled), settled(lags, unsettled[::-1]), key=score)


def _best_of_one(
    moments: Moments, target: int, others: list[int], signal: int, choice: AllowedLags, penalty: float
) -> range:
    firsts, counts = choice
    own = [lag * moments.signals + signal for lag in range(firsts[0], choice.reach + 1)]
    left = moments.regress([*own, target], others)[1] + RIDGE * np.eye(len(own) + 1)
    windows = np.arange(len(firsts))[:, None] + np.arange(counts[-1] + 1)
    windows[:, -1] = len(own)
    # The last row of a Cholesky factor holds what each further regressor explains of the target.
    shares = np.square(np.linalg.cholesky(left[windows[:, :, None], windows[:, None]])[:, -1])
    variances = shares[:, ::-1].cumsum(axis=1)[:, ::-1][:, counts]
    scores = moments.rows * np.log(variances + FLOOR) + penalty * np.array(counts)
    scores += 2 * np.log1p(np.arange(len(firsts)))[:, None]  # the best of many delays is partly luck
    first, count = divmod(int(scores.argmin()), len(counts))
    return range(firsts[first], firsts[first] + counts[count])
