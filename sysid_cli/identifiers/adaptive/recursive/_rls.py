"""The recursion that every RLS filter shares.

With q = xᵀPx, and a weight a and an error e of the filter's own:

    k = aPx / (λ + aq),    w += ke,    P = (P − k xᵀP) / λ.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.core.compilation import inlined, specialise_inlined
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array
from sysid_cli.identifiers.adaptive._filter import AdaptiveFilter
from sysid_cli.identifiers.adaptive._model import Update
from sysid_cli.identifiers.adaptive.recursive._covariance import diagonal_matrix, downdate, multiply
from sysid_cli.identifiers.adaptive.recursive._wind_up import (
    OVER_START,
    bring_back,
    limit_variance,
    passes_a_ceiling,
    withhold,
)
from sysid_cli.runtime.elementary import atanh, tanh
from sysid_cli.runtime.simd import Real, any_lane, at_least, at_most, like, where

# weigh(d, c, z, y, f, q, λ) gives a and the product a·e, which stays finite when a is 0.
# c is the target d clipped into the range of tanh, z = atanh c, y = w·x, and f is the prediction.
Weighing = Callable[[Real, Real, Real, Real, Real, Real, float], tuple[Real, Real]]
weigh: Weighing

CLIP = 1 - 1e-3  # targets are clipped to this before atanh

# The detector of abrupt changes: see `_has_changed`.
SHORT_RATE, LONG_RATE, ALARM, OUTLIER = 0.2, 0.01, 10.0, 5.0


class RecursiveLeastSquares(AdaptiveFilter):
    forgetting: float = Field(default=0.99, gt=0, le=1, description="λ: the memory is about 1/(1 − λ) samples.")
    regularization: float = Field(default=0.01, gt=0, description="δ: P starts at I/δ.")
    restart: bool = Field(default=False, description="Reset P to its start when the plant changes abruptly.")

    @abstractmethod
    def weighing(self) -> Weighing: ...

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        return 8 * len(columns) ** 2

    def saturates(self) -> bool:
        return True

    def rule(self) -> tuple[Update, tuple[float, ...]]:
        settings = (self.forgetting, 1 / self.regularization, float(self.restart), float(self.saturates()))
        return specialise_inlined(_update, weigh=self.weighing()), settings

    def initial_memory(self, taps: int) -> Array:
        ceilings = np.full(taps, OVER_START / self.regularization)
        p = diagonal_matrix(taps, 1 / self.regularization)
        return np.concatenate([np.zeros(3 + 2 * taps), ceilings, p, np.zeros(2 * taps + 3)])


@inlined
def _parts(memory: Any, n: int) -> tuple[Any, Any, Any, Any, Any]:
    """The detector's three numbers, room for Px, each input's peak power, each variance's ceiling, and P."""
    rest = memory[3:]
    return memory[:3], rest[:n], rest[n : 2 * n], rest[2 * n : 3 * n], rest[3 * n :]


@inlined
def _faint_parts(memory: Any, n: int) -> tuple[Any, Any, Any]:
    """What follows P: which weights are faint, what is withheld of them, and three sums of evidence."""
    rest = memory[len(memory) - 2 * n - 3 :]
    return rest[:n], rest[n : 2 * n], rest[2 * n :]


def _update(settings: Any, memory: Any, w: Any, x: Any, d: Real, y: Real, f: Real) -> None:
    forgetting, initial, restart, saturates = settings
    # This comes first, so that the processor works on it and on the prediction's tanh at once.
    c = at_most(at_least(d, -CLIP), CLIP)
    z = atanh(c)
    detector, px, peak, ceiling, p = _parts(memory, len(w))
    unexcited, without = passes_a_ceiling(p, x, peak, ceiling), f
    if unexcited:
        faint, withheld, _ = _faint_parts(memory, len(w))
        added, part = bring_back(p, peak, ceiling, w, x, faint, withheld)
        y += added
        f = where(abs(added) > 0.0, tanh(y) if saturates else y, f)
        without = where(abs(part) > 0.0, tanh(y - part) if saturates else y - part, f)
        limit_variance(p, peak, ceiling, px)
    q = multiply(p, x, px)
    a, weighted_error = weigh(d, c, z, y, f, q, forgetting)  # noqa: F821
    inverse = 1.0 / (forgetting + a * q)
    move = weighted_error * inverse
    for i in range(len(w)):
        w[i] += px[i] * move
    downdate(p, px, a * inverse, 1.0 / forgetting)
    if restart:
        changed = _has_changed(detector, (d - f) * (d - f) * inverse, len(w))
        if any_lane(changed):
            _reset(p, ceiling, changed, initial)
    if unexcited:
        faint, withheld, evidence = _faint_parts(memory, len(w))
        withhold(p, ceiling, w, faint, withheld, evidence, d - f, d - without)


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
