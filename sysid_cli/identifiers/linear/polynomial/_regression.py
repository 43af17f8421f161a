"""Structures for ARX and ARMAX by linear regression, in which the residuals of a long ARX model stand for the noise.

That is the method of Hannan and Rissanen (Biometrika 69(1), 1982).
"""

from collections.abc import Iterable, Iterator

import numpy as np

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array, Indices
from sysid_cli.identifiers.linear._moments import AllowedLags, Moments, best_lags
from sysid_cli.identifiers.linear._signals import LONG_LAGS, MOST_LAGS, LinearIdentifier, Signals
from sysid_cli.identifiers.linear.polynomial._identifier import InitialGuess
from sysid_cli.identifiers.linear.polynomial._structure import LagPolynomial, Structure, stabilised

MOST_NC = 5
MOST_WEIGHTS = 2000  # of one output


def counts(given: int | None, least: int, most: int) -> range:
    return range(least, max(most, least) + 1) if given is None else range(given, given + 1)


def check_size(weights: int) -> None:
    if not 0 < weights <= MOST_WEIGHTS:
        raise InputError(f"each output would have {weights:,} coefficients, and can have from 1 to {MOST_WEIGHTS:,}.")


def regressed(
    identifier: LinearIdentifier, signals: Signals, output: str, nc: int | None, strictness: Iterable[float]
) -> Iterator[InitialGuess]:
    outputs, most = signals.record.outputs, signals.most(MOST_LAGS)
    target, shifts = outputs.index(output), {name: each[0] for name, each in signals.firsts.items()}
    choices = [
        AllowedLags(range(1, 2), counts(identifier.given("na"), int(name == output and not shifts), most))
        for name in outputs
    ]
    for name, firsts in signals.firsts.items():
        signals.check_excitation(name, identifier.given("nb", name) or 2)
        delays, longest = (1, min(most, 2)) if name in signals.narrow else (len(firsts), most)
        choices.append(AllowedLags(range(delays), counts(identifier.given("nb", name), 1, longest)))
    check_size(sum(choice.counts[-1] for choice in choices))
    noise = AllowedLags(range(1, 2), counts(nc, 0, min(most, MOST_NC)))
    reach = max(choice.reach for choice in [*choices, noise])
    values, ages = signals.scaled(shifts, reach)
    if noise.reach:
        values = np.column_stack([values, _innovations(signals, output, values, ages, shifts)])
        choices.append(noise)
    moments = Moments.of(values, ages, reach)
    kinds = [*(("a", name) for name in outputs), *(("b", name) for name in shifts), ("c", output)]
    for lags in dict.fromkeys(tuple(best_lags(moments, target, choices, each)) for each in strictness):
        weights = np.append(moments.regress([target], moments.places(lags))[0], 0.0)
        polynomials = [
            LagPolynomial(letter, name, range(own.start + shifts.get(name, 0), own.stop + shifts.get(name, 0)))
            for (letter, name), own in zip(kinds, lags, strict=False)
        ]
        structure = Structure(output, tuple(polynomials))
        for (letter, _, _), own in structure.parts.items():
            if letter in "ac":
                weights[own] = -weights[own] if letter == "a" else stabilised(weights[own])
        yield InitialGuess(structure, weights)


def _innovations(signals: Signals, output: str, values: Array, ages: Indices, shifts: dict[str, int]) -> Array:
    """The residuals of a long ARX model, and 0 where its lags are missing."""
    most, target = signals.most(LONG_LAGS), signals.record.outputs.index(output)
    firsts = [1] * len(signals.record.outputs)
    firsts += [signals.likely_delays[output][name] - shift for name, shift in shifts.items()]
    if np.count_nonzero(ages >= (reach := max(firsts) + most - 1)) < 2:
        return np.zeros(len(values))
    moments = Moments.of(values, ages, reach)
    # With no more lags than the model has, the past residuals would be a sum of its other regressors.
    order = min(moments.long_order([target], [range(first, first + most) for first in firsts]) + MOST_NC, most)
    places = moments.places([range(first, first + order) for first in firsts])
    weights = moments.regress([target], places)[0][:, 0]
    residuals = values[:, target] - moments.means[target] + weights @ moments.means[places]
    for signal, first, own in zip(values.T, firsts, weights.reshape(-1, order), strict=True):
        residuals[first:] -= np.convolve(signal, own)[: len(values) - first]
    return np.where(ages >= max(firsts) + order - 1, residuals, 0.0)
