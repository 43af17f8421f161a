"""What keeps an RLS filter from bursting when an input has been idle, or has only jittered, and then moves."""

from typing import Any

from numba import uint64

from sysid_cli.core.compilation import inlined
from sysid_cli.identifiers.adaptive.recursive._covariance import TWO, downdate, on_diagonal, place_of
from sysid_cli.runtime.simd import Real, any_lane, at_least, at_most, like, where

# A variance has a ceiling: so many times its start, and so many times its lowest value. It may pass the ceiling
# while its product with its input's peak power stays under the third bound.
OVER_START, OVER_BEST, OVER_INPUT = 10.0, 1000.0, 10.0
NOTHING = 1e-200  # the peak power of an input that has always been zero
# The evidence for faint weights fades at this rate. They count as useful if they halve the squared error, or if
# what they gain is three standard errors above zero.
FADING, HALF, STANDARD_ERRORS = 0.995, 0.5, 3.0


@inlined
def passes_a_ceiling(p: Any, x: Any, peak: Any, ceiling: Any) -> bool:
    """Whether any weight's variance is above its ceiling. It keeps the peaks and the ceilings up to date."""
    diagonal, excess = uint64(0), like(x[0], 0.0)
    for i in range(uint64(len(x))):
        peak[i] = at_least(peak[i], x[i] * x[i])
        lowest = ceiling[i] = at_most(ceiling[i], OVER_BEST * p[diagonal])
        excess = at_least(excess, p[diagonal] - lowest)
        diagonal += i + TWO
    return any_lane(excess > 0.0)


@inlined
def limit_variance(p: Any, peak: Any, ceiling: Any, column: Any) -> None:
    """Stops wind-up: forgetting inflates P without end in directions that the input does not excite.

    A weight whose variance passes its ceiling is "measured" at its present value. That halves the variance,
    moves no weight, and leaves the excited directions free to track. The variance must also be large for
    the size of the input, because small inputs need a large P. With ordinary excitation nothing happens.
    """
    for i in range(len(peak)):
        variance = p[on_diagonal(i)]
        wound_up = (variance > ceiling[i]) & ((variance * peak[i] > OVER_INPUT) | (peak[i] < NOTHING))
        if any_lane(wound_up):
            for j in range(len(peak)):
                column[j] = p[place_of(i, j)]
            downdate(p, column, where(wound_up, 1.0 / (variance + ceiling[i]), 0.0), 1.0)
            # Far above the ceiling, that subtraction leaves only rounding error in the weight's own row.
            for j in range(len(peak)):
                p[place_of(i, j)] = where(wound_up, column[j] * ceiling[i] / (variance + ceiling[i]), p[place_of(i, j)])


@inlined
def bring_back(p: Any, peak: Any, ceiling: Any, w: Any, x: Any, faint: Any, withheld: Any) -> tuple[Real, Real]:
    """Marks the faint weights, and gives them back what `withhold` took. Returns what that adds to w·x, and their part.

    A weight is faint if its input has been so small that its variance was let past the ceiling. That input may be in
    small units, or it may be mere jitter, whose weight grows huge by fitting the noise. So the recursion goes on
    exactly, but the model has the faint weights only while they improve its predictions. Once an input moves, its
    weight is no longer faint, and what was withheld is dropped.
    """
    added = part = like(x[0], 0.0)
    for i in range(len(w)):
        variance = p[on_diagonal(i)]
        is_faint = (variance > ceiling[i]) & (variance * peak[i] <= OVER_INPUT) & (peak[i] >= NOTHING)
        back = where(is_faint, withheld[i], 0.0)
        w[i] += back
        faint[i], withheld[i] = where(is_faint, 1.0, 0.0), like(back, 0.0)
        added += back * x[i]
        part += faint[i] * w[i] * x[i]
    return added, part


@inlined
def withhold(
    p: Any, ceiling: Any, w: Any, faint: Any, withheld: Any, evidence: Any, error: Real, without: Real
) -> None:
    """Takes the faint weights out of w unless they are useful, given this sample's error with and without them."""
    gain = (without - error) * (without + error)
    fading = where(gain * gain > 0.0, FADING, 1.0)  # so that a lane with no faint weights is left as it is
    evidence[0] = gained = fading * evidence[0] + gain
    evidence[1] = spread = fading * fading * evidence[1] + gain * gain
    evidence[2] = left = fading * evidence[2] + where(gain * gain > 0.0, without * without, 0.0)
    useless = (gained <= HALF * left) & ((gained <= 0.0) | (gained * gained <= STANDARD_ERRORS**2 * spread))
    for i in range(len(w)):
        withheld[i] = where(useless & (faint[i] > 0.0) & (p[on_diagonal(i)] > ceiling[i]), w[i], 0.0)
        w[i] -= withheld[i]
