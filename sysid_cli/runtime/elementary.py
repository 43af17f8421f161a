"""tanh, atanh, exp and log for kernels, to a few units in the last place.

libm's versions take one number at a time. These are branch-free arithmetic, so they run on eight lanes,
and plain loops over floats that call them are vectorised.
"""

import math

from sysid_cli.runtime.compilers import jitable
from sysid_cli.runtime.simd import (
    Real,
    at_least,
    at_most,
    copy_sign,
    exponent_of,
    low_bits_as_exponent,
    magnitude,
    power_of_two_below,
    where,
)

# No reassociation here: it would cancel the rounding tricks.
_exact = jitable(fastmath={"contract"}, forceinline=True, _nrt=False)

LN2 = math.log(2)
SQRT2 = math.sqrt(2)
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # k · LN2_HIGH is exact
ROUNDER = 1.5 * 2**52 + 1023  # adding it rounds to an integer, left in the low bits with the exponent bias


@_exact
def _split_exp(x: Real) -> tuple[Real, Real]:
    """(s, p) with exp(x) = s·(1 + p), where s is a power of two."""
    shifted = x * (1 / LN2) + ROUNDER
    k = shifted - ROUNDER
    r = x - k * LN2_HIGH - k * LN2_LOW
    # Taylor's series to r¹³, grouped so that the terms do not wait for each other.
    r2 = r * r
    r4 = r2 * r2
    low = (1 / 2 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320 + r * (1 / 362880))
    high = (1 / 3628800 + r * (1 / 39916800)) + r2 * (1 / 479001600 + r * (1 / 6227020800))
    return low_bits_as_exponent(shifted), r + r2 * (low + r4 * (middle + r4 * high))


@_exact
def exp(x: Real) -> Real:
    """Gives 0 below -708, and saturates above 709."""
    scale, rest = _split_exp(at_most(at_least(x, -708.0), 709.0))
    return where(x < -708.0, 0.0, scale * rest + scale)


@_exact
def tanh(x: Real) -> Real:
    scale, rest = _split_exp(at_most(2.0 * magnitude(x), 40.0))
    expm1 = scale * rest + (scale - 1.0)
    return copy_sign(expm1 / (expm1 + 2.0), x)


@_exact
def atanh(x: Real) -> Real:
    """For |x| < 1."""
    # atanh x = ½ ln((1 + x)/(1 − x)). Taking out the nearest power of two leaves atanh of a small s.
    ratio = SQRT2 * (1.0 + x) / (1.0 - x)
    power = power_of_two_below(ratio)
    below = power * (1.0 - x)
    s = where(magnitude(power - 1.0) < 0.25, x, (1.0 + x - below) / (1.0 + x + below))
    s2 = s * s
    s4 = s2 * s2
    s8 = s4 * s4
    low = (1 / 3 + s2 * (1 / 5)) + s4 * (1 / 7 + s2 * (1 / 9))
    high = (1 / 11 + s2 * (1 / 13)) + s4 * (1 / 15 + s2 * (1 / 17)) + s8 * (1 / 19 + s2 * (1 / 21))
    return exponent_of(ratio) * (LN2 / 2) + (s + s * s2 * (low + s8 * high))


@_exact
def log(x: Real) -> Real:
    # Taking out the nearest power of two leaves an m near 1, and ln m = 2 atanh((m − 1)/(m + 1)).
    # Extreme numbers are first scaled, so that this power is an ordinary number.
    shift = where(x < 1e-300, 64.0, where(x > 1e300, -64.0, 0.0))
    scaled = x * where(x < 1e-300, 2.0**64, where(x > 1e300, 2.0**-64, 1.0))
    power = power_of_two_below(SQRT2 * scaled)
    result = (exponent_of(power) - shift) * LN2 + 2.0 * atanh((scaled - power) / (scaled + power))
    return where(x > 0.0, where(x < math.inf, result, x), where(x >= 0.0, -math.inf, math.nan))


@_exact
def sign(x: Real) -> Real:
    return where(x > 0.0, 1.0, where(x < 0.0, -1.0, x))
