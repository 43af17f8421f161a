"""The weights' covariance P. It is stored as its lower triangle, row by row, so it stays exactly symmetric."""

from typing import Any

import numpy as np
from numba import uint64

from sysid_cli.core.compilation import inlined
from sysid_cli.core.record import Array
from sysid_cli.runtime.simd import Real

ONE, TWO = np.uint64(1), np.uint64(2)


def diagonal_matrix(taps: int, variance: float) -> Array:
    p, rows = np.zeros(taps * (taps + 1) // 2), np.arange(taps)
    p[on_diagonal(rows)] = variance
    return p


@inlined
def on_diagonal(i: Any) -> Any:
    """Where the variance of weight i stands."""
    return i * (i + 3) // 2


@inlined
def place_of(i: int, j: int) -> int:
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


@inlined
def multiply(p: Any, x: Any, px: Any) -> Real:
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
def downdate(p: Any, v: Any, gain: Real, scale: float) -> None:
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
