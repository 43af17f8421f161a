"""The recursion that every RLS filter shares.

With q = xᵀPx, and a weight a and an error e of the filter's own:

    k = aPx / (λ + aq),    w += ke,    P = (P − k xᵀP) / λ.

P is stored as its lower triangle, so it stays exactly symmetric.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import uint64
from pydantic import Field

from sysid_cli.core.compilation import inlined, specialise_inlined
from sysid_cli.core.record import Array
from sysid_cli.identifiers.adaptive._filter import AdaptiveFilter
from sysid_cli.identifiers.adaptive._model import Update
from sysid_cli.runtime.elementary import atanh
from sysid_cli.runtime.simd import Real, any_lane, at_least, at_most, like, where

# weigh(d, c, z, y, f, q, λ) gives a and the product a·e, which stays finite when a is 0.
# c is the target d clipped into the range of tanh, z = atanh c, y = w·x, and f is the prediction.
Weighing = Callable[[Real, Real, Real, Real, Real, Real, float], tuple[Real, Real]]
weigh: Weighing

ONE, TWO = np.uint64(1), np.uint64(2)

CLIP = 1 - 1e-3  # targets are clipped to this before atanh

# Bounds on a weight's variance, against wind-up: see `_limit_variance`.
OVER_START, OVER_BEST, OVER_INPUT = 10.0, 1000.0, 10.0
# The detector of abrupt changes: see `_has_changed`.
SHORT_RATE, LONG_RATE, ALARM, OUTLIER = 0.2, 0.01, 10.0, 5.0


class RecursiveLeastSquares(AdaptiveFilter):
    forgetting: float = Field(default=0.99, gt=0, le=1, description="λ: the memory is about 1/(1 − λ) samples.")
    regularization: float = Field(default=0.01, gt=0, description="δ: P starts at I/δ.")
    restart: bool = Field(default=False, description="Reset P to its start when the plant changes abruptly.")

    @abstractmethod
    def weighing(self) -> Weighing: ...

    def saturates(self) -> bool:
        return True

    def rule(self) -> tuple[Update, tuple[float, ...]]:
        settings = (self.forgetting, 1 / self.regularization, float(self.restart))
        return specialise_inlined(_update, weigh=self.weighing()), settings

    def initial_memory(self, taps: int) -> Array:
        memory = np.zeros(3 + 3 * taps + taps * (taps + 1) // 2)
        _, _, _, ceiling, p = _parts(memory, taps)
        ceiling[:] = OVER_START / self.regularization
        p[[i * (i + 3) // 2 for i in range(taps)]] = 1 / self.regularization
        return memory


@inlined
def _parts(memory: Any, n: int) -> tuple[Any, Any, Any, Any, Any]:
    """The detector's three numbers, room for Px, each input's peak power, each variance's ceiling, and P."""
    rest = memory[3:]
    return memory[:3], rest[:n], rest[n : 2 * n], rest[2 * n : 3 * n], rest[3 * n :]


def _update(settings: Any, memory: Any, w: Any, x: Any, d: Real, y: Real, f: Real) -> None:
    forgetting, initial, restart = settings
    # This comes first, so that the processor works on it and on the prediction's tanh at once.
    c = at_most(at_least(d, -CLIP), CLIP)
    z = atanh(c)
    detector, px, peak, ceiling, p = _parts(memory, len(w))
    if _passes_a_ceiling(p, x, peak, ceiling):
        _limit_variance(p, peak, ceiling, px)
    q = _multiply(p, x, px)
    a, weighted_error = weigh(d, c, z, y, f, q, forgetting)  # noqa: F821
    inverse = 1.0 / (forgetting + a * q)
    move = weighted_error * inverse
    for i in range(len(w)):
        w[i] += px[i] * move
    _downdate(p, px, a * inverse, 1.0 / forgetting)
    if restart:
        changed = _has_changed(detector, (d - f) * (d - f) * inverse, len(w))
        if any_lane(changed):
            _reset(p, ceiling, changed, initial)


@inlined
def _multiply(p: Any, x: Any, px: Any) -> Real:
    """Sets px = P·x, and returns xᵀPx."""
    # Here and below, rows go in pairs, which halves the loops and the traffic on the vector. An odd count
    # leaves row 0 to go alone. Unsigned indices spare numba a test for negative ones.
    first = upper = uint64(len(x) % 2)
    px[0] = p[0] * x[0]
    half = px[0] * x[0] * (0.5 * first)  # of xᵀPx: the terms below the diagonal, and half of those on it
    for i in range(first, uint64(len(x)), TWO):
        lower, xa, xb = upper + i + ONE, x[i], x[i + ONE]
        a = own_a = p[upper + i] * xa + p[lower + i] * xb
        b = own_b = p[lower + i] * xa + p[lower + i + ONE] * xb
        for j in range(i):
            pa, pb = p[upper + j], p[lower + j]
            a += pa * x[j]
            b += pb * x[j]
            px[j] += pa * xa + pb * xb
        px[i], px[i + ONE] = a, b
        half += xa * (a - 0.5 * own_a) + xb * (b - 0.5 * own_b)
        upper = lower + i + TWO
    return 2.0 * half


@inlined
def _downdate(p: Any, v: Any, gain: Real, scale: float) -> None:
    """P = (P − gain·vvᵀ)·scale"""
    first = upper = uint64(len(v) % 2)
    gain = gain * scale
    if first:
        p[0] = p[0] * scale - gain * v[0] * v[0]
    for i in range(first, uint64(len(v)), TWO):
        lower, a, b = upper + i + ONE, gain * v[i], gain * v[i + ONE]
        for j in range(i + ONE):
            vj = v[j]
            p[upper + j] = p[upper + j] * scale - a * vj
            p[lower + j] = p[lower + j] * scale - b * vj
        p[lower + i + ONE] = p[lower + i + ONE] * scale - b * v[i + ONE]
        upper = lower + i + TWO


@inlined
def _passes_a_ceiling(p: Any, x: Any, peak: Any, ceiling: Any) -> bool:
    """Whether any weight's variance is above its ceiling. It keeps the peaks and the ceilings up to date."""
    diagonal, excess = uint64(0), like(x[0], 0.0)
    for i in range(uint64(len(x))):
        peak[i] = at_least(peak[i], x[i] * x[i])
        lowest = ceiling[i] = at_most(ceiling[i], OVER_BEST * p[diagonal])
        excess = at_least(excess, p[diagonal] - lowest)
        diagonal += i + TWO
    return any_lane(excess > 0.0)


@inlined
def _limit_variance(p: Any, peak: Any, ceiling: Any, column: Any) -> None:
    """Stops wind-up: forgetting inflates P without end in directions that the input does not excite.

    A weight whose variance passes its ceiling is "measured" at its present value. That halves the variance,
    moves no weight, and leaves the excited directions free to track. The variance must also be large for
    the size of the input, because small inputs need a large P. With ordinary excitation nothing happens.
    """
    for i in range(len(peak)):
        variance = p[i * (i + 3) // 2]
        wound_up = (variance > ceiling[i]) & ((variance * peak[i] > OVER_INPUT) | (peak[i] < 1e-200))
        if any_lane(wound_up):
            for j in range(len(peak)):
                column[j] = p[max(i, j) * (max(i, j) + 1) // 2 + min(i, j)]
            _downdate(p, column, where(wound_up, 1.0 / (variance + ceiling[i]), 0.0), 1.0)


@inlined
def _has_changed(detector: Any, surprise: Real, taps: int) -> Any:
    """Whether the short-run mean of the normalised squared error is far above its long-run level."""
    short, level, age = detector[0], detector[1], detector[2] + 1.0
    # After a start or a restart, the filter first has to settle.
    settled = age > 3.0 * taps + 20.0
    short += SHORT_RATE * (surprise - short)
    changed = settled & (short > ALARM * level + 1e-20)
    # Clipping keeps the change itself out of the level. It still follows a lasting rise in the noise.
    clipped = where(settled, at_most(surprise, OUTLIER * level + 1e-20), surprise)
    detector[0] = short
    detector[1] = level + at_least(1.0 / age, LONG_RATE) * (clipped - level)
    detector[2] = where(changed, 0.0, age)
    return changed


@inlined
def _reset(p: Any, ceiling: Any, changed: Any, initial: float) -> None:
    index = 0
    for i in range(len(ceiling)):
        ceiling[i] = where(changed, like(ceiling[i], OVER_START * initial), ceiling[i])
        for j in range(i + 1):
            p[index] = where(changed, like(p[index], initial if i == j else 0.0), p[index])
            index += 1
