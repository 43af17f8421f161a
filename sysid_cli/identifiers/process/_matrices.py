"""From weights to the matrix of a sampled linear system. Each function takes a batch, so differences cost little."""

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.identifiers.process._draft import LEVEL, LONGEST, NOISE, RAMP, SHORTEST, Draft, Form, Key, Ranges

Batch = dict[Key, Array]  # each weight's value in each member of a batch


def continuous(form: Form, tau: Array, damping: Array, third: Array) -> Array:
    """[A B] above a row of zeros, for a gain of 1. The states are z, τz', the third lag's, and the integrator's."""
    size = form.states
    matrix = np.zeros((len(tau), size + 1, size + 1))
    if form.order == 1:
        matrix[:, 0, 0], matrix[:, 0, size] = -1 / tau, 1 / tau
    else:
        matrix[:, 0, 1], matrix[:, 1, 0], matrix[:, 1, 1] = 1 / tau, -1 / tau, -2 * damping / tau
        matrix[:, 1, size if form.order == 2 else 2] = 1 / tau
    if form.order == 3:
        matrix[:, 2, 2], matrix[:, 2, size] = -1 / third, 1 / third
    if form.integrator:
        matrix[:, size - 1, 0] = 1 / form.unit
    return matrix


def held(matrices: Array) -> Array:
    """The state's rows of [Φ Γ], for an input that is held over each matrix's time."""
    from scipy.linalg import expm  # only a fit pays for the import

    return np.asarray(expm(matrices))[:, :-1]


def readouts(form: Form) -> tuple[int, int]:
    """The state that gives the output, and the one that a zero adds to it."""
    return (form.states - 1, 0) if form.integrator else (0, min(1, form.order - 1))


def times(batch: Batch, name: str, index: int) -> Array:
    return np.exp(batch.get((name, index), batch[LEVEL]).clip(SHORTEST, LONGEST))


def matrices(draft: Draft, batch: Batch, lags: dict[int, int], ranges: Ranges) -> Array:
    """The rows give the output and then the states, of each input in turn and then of the noise.

    The columns take those states, each input at its whole lag and one more, any last error, and 1.
    """
    noise, y_half = draft.noise_order, ranges.half[-1]
    order = sum(form.states for form in draft.forms.values()) + noise
    matrix = np.zeros((len(batch[LEVEL]), 1 + order, order + 2 * len(draft.forms) + bool(noise) + 1))
    matrix[:, 0, -1], first, ramp = y_half * batch[LEVEL], 0, batch.get(RAMP)
    for place, (index, form) in enumerate(draft.forms.items()):
        tau, (main, lead), last = times(batch, "tau", index), readouts(form), first + form.states
        rates = continuous(form, tau, form.damping(batch.get(("zeta", index), tau)), times(batch, "third", index))
        delay = batch["delay", index] * form.unit if form.dead_time is None else np.full(len(tau), form.dead_time)
        # The newer sample acts for the part of a step that the fraction of the dead time leaves it.
        share = 1 - (delay - lags[index]).clip(-0.5, 1.5)
        whole, newer = held(np.concatenate([rates, rates * share[:, None, None]])).reshape(2, len(tau), form.states, -1)
        rows = matrix[:, 1 + first : 1 + last]
        rows[:, :, first:last] = whole[:, :, :-1]
        rows[:, :, order + 2 * place] = newer[:, :, -1] / ranges.half[index]
        rows[:, :, order + 2 * place + 1] = (whole - newer)[:, :, -1] / ranges.half[index]
        matrix[:, 0, first + main] = gain = y_half * batch["gain", index]
        if form.zero:
            matrix[:, 0, first + lead] = gain * batch["zero", index] * (tau / form.unit if form.integrator else 1)
        if form.integrator and ramp is not None:
            rows[:, main, -1], ramp = ramp / form.unit, None
        first = last
    if noise:
        poles, zeros = (_stable_polynomial([np.tanh(batch[key]) for key in NOISE[i : 2 * noise : 2]]) for i in (0, 1))
        matrix[:, 1 + first :, first], matrix[:, 1 + first :, -2] = poles, (poles - zeros) / y_half
        if noise == 2:
            matrix[:, 1 + first, first + 1] = 1.0
        matrix[:, 0] += y_half * matrix[:, 1 + first]
    return matrix


def _stable_polynomial(reflections: list[Array]) -> Array:
    """a in 1 − a₁q⁻¹ − a₂q⁻², whose roots lie within the unit circle."""
    first, *second = reflections
    return np.column_stack([first * (1 - second[0]), second[0]] if second else [first])
