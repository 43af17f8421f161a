"""Linear filters for making data. Importing `scipy.signal` would take longer than most experiments do."""

import functools
import math
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from sysid_cli.core.compilation import kernel
from sysid_cli.core.errors import OptionError
from sysid_cli.core.options import Options
from sysid_cli.core.record import Array

MAX_TAPS, MAX_POLES = 100_000, 500
MAX_RADIUS = 1 - 1e-5  # a slower pole needs millions of samples to settle
SETTLED = 1e-8  # what is left of the slowest mode at the end of an impulse response


def _stable(a: list[float]) -> list[float]:
    if a[0] == 0:
        raise OptionError("its first coefficient cannot be 0.")
    if (radius := _radius(tuple(a))) > MAX_RADIUS:
        raise OptionError(f"has a pole of radius {radius:.6g}, so it does not settle. The limit is {MAX_RADIUS}.")
    return a


def not_all_zero(values: list[float]) -> list[float]:
    if not any(values):
        raise OptionError("needs a value other than 0.")
    return values


Numerator = Annotated[
    list[float],
    Field(max_length=MAX_TAPS, description="The numerator: b[0] + b[1]·z⁻¹ + ..."),
    AfterValidator(not_all_zero),
]
Denominator = Annotated[
    list[float],
    Field(min_length=1, max_length=MAX_POLES + 1, description="The denominator: a[0] + a[1]·z⁻¹ + ..."),
    AfterValidator(_stable),
]


class Colour(Options):
    """The filter B/A that colours white noise."""

    b: Numerator = Field(default=[1.0])
    a: Denominator = Field(default=[1.0])

    def run_in(self) -> int:
        """After so many samples, the output is stationary."""
        return len(impulse_response(tuple(self.b), tuple(self.a))) - 1

    def gain(self) -> float:
        """The standard deviation of the output over that of a white input."""
        return float(np.linalg.norm(impulse_response(tuple(self.b), tuple(self.a))))

    def apply(self, white: Array) -> Array:
        """The output, less its run-in."""
        return divide(convolve(np.array(self.b), white), self.a)[self.run_in() :]


def convolve(weights: Array, x: Array, samples: range | None = None) -> Array:
    """Σ weights[i]·x[k − i] at these samples k, by default all. x is 0 before its start."""
    samples = range(len(x)) if samples is None else samples
    y = np.zeros(len(samples))
    _convolve(weights, with_history(x, samples, len(weights) - 1), y)
    return y


def with_history(x: Array, samples: range, lags: int) -> Array:
    """A copy of these samples and of so many before them."""
    taken, given = np.zeros(lags + len(samples)), x[max(samples.start - lags, 0) : samples.stop]
    taken[len(taken) - len(given) :] = given
    return taken


def divide(x: Array, a: list[float]) -> Array:
    """x filtered by 1/A, from rest."""
    y = x / a[0]
    if len(a) > 1:
        _feed_back(np.array(a) / a[0], y)
    return y


@functools.lru_cache(8)
def impulse_response(b: tuple[float, ...], a: tuple[float, ...]) -> Array:
    radius = _radius(a)
    tail = len(a) - 1 + (math.ceil(math.log(SETTLED, radius)) if radius else 0)
    return divide(np.concatenate([b, np.zeros(tail)]), list(a))


@functools.lru_cache(64)
def _radius(a: tuple[float, ...]) -> float:
    return float(np.abs(np.roots(a)).max(initial=0.0))


@kernel
def _convolve(weights: Array, x: Array, y: Array) -> None:
    """Adds to y. x starts with the history of the first sample."""
    taps = len(weights)
    # Blocks of samples stay in the cache, and taking four taps at once saves three passes over each.
    for start in range(0, len(y), 1024):
        part = y[start : start + 1024]
        for i in range(0, taps - 3, 4):
            a, b, c, d = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
            past = x[start + taps - 4 - i :]
            for k in range(len(part)):
                part[k] += a * past[k + 3] + b * past[k + 2] + c * past[k + 1] + d * past[k]
        for i in range(taps - taps % 4, taps):
            a, past = weights[i], x[start + taps - 1 - i :]
            for k in range(len(part)):
                part[k] += a * past[k]


@kernel
def _feed_back(a: Array, y: Array) -> None:
    for k in range(len(y)):
        value = y[k]
        for i in range(1, min(k + 1, len(a))):
            value -= a[i] * y[k - i]
        y[k] = value
