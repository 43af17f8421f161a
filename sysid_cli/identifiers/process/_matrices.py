"""From weights to the matrix of a sampled linear system. Training asks for thousands, so this is compiled."""

import math

import numpy as np

from sysid_cli.core.compilation import helper, inlined, kernel
from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers.process._draft import EARLIEST, LONGEST, SHORTEST, Form

# The columns of a table of channels, each of which is the path from one input.
ORDER, INTEGRATOR, POLES, LAG, GAIN, TAU, ZETA, THIRD, ZERO, DELAY = range(10)
WEIGHTS = ("gain", "tau", "zeta", "third", "zero", "delay")  # whose places stand from GAIN on, or −1
POLE_CODES = {"any": 0, "real": 1, "complex": -1}
UNIT, DEAD_TIME, HALF = range(3)  # of its constants
TERMS = 10  # of Taylor's series, for a matrix whose norm is under 1/8


def readouts(form: Form) -> tuple[int, int]:
    """The state that gives the output, and the one that a zero adds to it."""
    return (form.states - 1, 0) if form.integrator else (0, min(1, form.order - 1))


@inlined
def _multiply(a: Array, b: Array, size: int, factor: float, product: Array) -> None:
    for i in range(size):
        for j in range(size):
            total = 0.0
            for k in range(size):
                total += a[i, k] * b[k, j]
            product[i, j] = factor * total


@helper
def sample(
    order: int, integrator: int, unit: float, lags: tuple[float, float, float], time: float, work: Array
) -> None:
    """Puts [Φ Γ] into work[0], for a gain of 1 and an input that is held for `time`. `work` is 3 × 5 × 5.

    The states are z, τz', the third lag's, and the integrator's.
    """
    (tau, damping, third), size, result, rates, spare = lags, order + integrator, work[0], work[1], work[2]
    squarings = max(int(math.log2(8 * abs(time) * max((2 + 2 * damping) / tau, 2 / third, 1.0) + 1e-300)) + 1, 0)
    step = time * 0.5**squarings
    for i in range(size + 1):
        for j in range(size + 1):
            result[i, j] = rates[i, j] = 0.0
    if order == 1:
        rates[0, 0], rates[0, size] = -step / tau, step / tau
    else:
        rates[0, 1], rates[1, 0], rates[1, 1] = step / tau, -step / tau, -2 * damping * step / tau
        rates[1, size if order == 2 else 2] = step / tau
    if order == 3:
        rates[2, 2], rates[2, size] = -step / third, step / third
    if integrator:
        rates[size - 1, 0] = step / unit
    # The exponential less the identity, which keeps the digits of a slow lag: by Horner's rule, and then by squaring.
    for turn in range(TERMS + squarings):
        term = TERMS - turn
        _multiply(rates if term > 0 else result, result, size + 1, 1 / max(term, 1), spare)
        for i in range(size + 1):
            for j in range(size + 1):
                result[i, j] = spare[i, j] + (rates[i, j] / term if term > 0 else 2 * result[i, j])
    for i in range(size):
        result[i, i] += 1.0


@kernel
def fill(weights: Array, channels: Indices, constants: Array, shared: Indices, y_half: float, matrices: Array) -> None:
    """A matrix for each row of `weights`. `shared` has the places of the level, the ramp and the noise's weights.

    Its rows give the output and then the states, of each channel in turn and then of the noise. Its columns take those
    states, each input at its whole lag and at one more, any last error, and 1.
    """
    order, work = matrices.shape[1] - 1, np.empty((3, 5, 5))
    for member in range(len(weights)):
        w, matrix, first, ramp = weights[member], matrices[member], 0, shared[1]
        matrix[0, -1] = y_half * w[shared[0]]
        for c in range(len(channels)):
            own, unit, tap = channels[c], constants[c, UNIT], order + 2 * c
            size, zeta = own[ORDER] + own[INTEGRATOR], min(max(w[own[ZETA]], -7.0), 7.0) if own[ZETA] >= 0 else 0.0
            tau, third = math.exp(min(max(w[own[TAU]], SHORTEST), LONGEST)), 1.0
            if own[THIRD] >= 0:
                third = math.exp(min(max(w[own[THIRD]], SHORTEST), LONGEST))
            damping = math.exp(zeta if own[POLES] == 0 else own[POLES] * math.log(math.cosh(zeta)))
            delay = w[own[DELAY]] * unit if own[DELAY] >= 0 else constants[c, DEAD_TIME]
            # The newer sample acts for the part of a step that the fraction of the dead time leaves it.
            for newer, time in enumerate((1.0, 1 - min(max(delay - own[LAG], EARLIEST), 1.5))):
                sample(own[ORDER], own[INTEGRATOR], unit, (tau, damping, third), time, work)
                for i in range(size):
                    matrix[1 + first + i, tap] = work[0, i, size] / constants[c, HALF]
                    matrix[1 + first + i, tap + 1] += (1 - 2 * newer) * matrix[1 + first + i, tap]
                    for j in range(0 if newer else size):
                        matrix[1 + first + i, first + j] = work[0, i, j]
            main, gain = first + (size - 1) * own[INTEGRATOR], y_half * w[own[GAIN]]
            matrix[0, main] = gain
            if own[ZERO] >= 0:
                matrix[0, first + 1 - own[INTEGRATOR]] = gain * w[own[ZERO]] * (tau / unit if own[INTEGRATOR] else 1.0)
            if own[INTEGRATOR] and ramp >= 0:
                matrix[1 + main, -1], ramp = w[ramp] / unit, -1
            first += size
        # Reflection coefficients keep the roots of both of the noise's polynomials within the unit circle.
        # Two zeros near it would make the predictor's errors grow, so their product is held lower.
        pole, zero = (math.tanh(w[shared[4]]), 0.8 * math.tanh(w[shared[5]])) if order - first == 2 else (0.0, 0.0)
        for i in range(order - first):
            a, b = (pole, zero) if i else (math.tanh(w[shared[2]]) * (1 - pole), math.tanh(w[shared[3]]) * (1 - zero))
            matrix[1 + first + i, first], matrix[1 + first + i, -2] = a, (a - b) / y_half
            if i:
                matrix[1 + first, first + 1], matrix[0, first + 1] = 1.0, y_half
            else:
                matrix[0, first], matrix[0, -2] = y_half * a, a - b
