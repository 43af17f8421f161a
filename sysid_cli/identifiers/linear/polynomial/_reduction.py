"""Structures for output-error and Box-Jenkins models, by fitting ratios to the frequency response of a long ARX model.

That model is nearly unbiased, in closed loop too. Each frequency counts by the inverse of its variance, as in Zhu's
asymptotic method (Multivariable System Identification for Process Control, 2001).
"""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array
from sysid_cli.identifiers.linear._moments import FLOOR
from sysid_cli.identifiers.linear._signals import LONG_LAGS, Auto, Signals
from sysid_cli.identifiers.linear._training import INITIAL, Initial
from sysid_cli.identifiers.linear.polynomial._identifier import STRICTNESS, InitialGuess, PolynomialIdentifier
from sysid_cli.identifiers.linear.polynomial._regression import check_size, counts
from sysid_cli.identifiers.linear.polynomial._structure import LagPolynomial, Structure, stabilised

Poles = Annotated[int, Field(ge=0, le=30)]

MOST_POLES, MOST_NOISE = 5, 3  # that are searched
NEARBY = 3  # delays on each side of the ARX model's that are tried
ITERATIONS = 5
# The grid is densest at low frequencies, where all of a quickly sampled plant's response lies.
_EVEN = (np.arange(128) + 0.5) / 128
FREQUENCIES, WIDTHS = np.pi * _EVEN**2, 2 * np.pi * _EVEN / len(_EVEN)


class Ratio(NamedTuple):
    lags: range  # of the numerator
    numerator: Array
    denominator: Array
    misfit: float  # about χ²

    def score(self, penalty: float) -> float:
        return self.misfit + penalty * (len(self.numerator) + len(self.denominator))


class RatioIdentifier(PolynomialIdentifier):
    nf: Poles | dict[str, Poles] | Auto = Field(
        default="auto", description="The number of poles of the plant, or one for each input by name."
    )
    initial: Initial = Field(default="auto", description=INITIAL)

    def first_state(self) -> Initial:
        return self.initial

    def noise_orders(self) -> tuple[int | None, int | None]:
        """Of C and D."""
        return 0, 0

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        super().check(columns, rows)
        if not any(column.role == "input" for column in columns):
            raise InputError(f"{self.kind()} needs an input. For a series alone, use armax.")

    def starts(self, signals: Signals, output: str) -> Iterator[InitialGuess]:
        delays, orders = {}, {}
        for name, allowed in signals.firsts.items():
            likely = signals.likely_delays[output][name]
            # The first samples of a smooth response are lost in noise, so an ARX model's delay is often too long.
            earliest = likely - NEARBY - min(likely // 4, signals.most(LONG_LAGS) // 3)
            delays[name] = range(max(earliest, allowed.start), min(likely + NEARBY + 1, allowed.stop))
            nb, nf = self.given("nb", name), self.given("nf", name)
            signals.check_excitation(name, None if nb is None or nf is None else nb + nf)
            poles = counts(nf, 1, signals.most(MOST_POLES))
            orders[name] = [(b, f) for f in poles for b in counts(nb, 1, f + 2 if f else signals.most(LONG_LAGS))]
        check_size(sum(max(map(sum, each)) for each in orders.values()))
        noise, responses = _long_model(signals, output, delays)
        plants = {
            name: [_fitted(*responses[name], delays[name], *each) for each in orders[name]] for name in signals.firsts
        }
        nc, nd = (counts(given, 0, signals.most(MOST_NOISE)) for given in self.noise_orders())
        noises = [_fitted(*noise, [1], c, d, leading=1.0) for c in nc for d in nd]
        for strictness in STRICTNESS:
            penalty, polynomials, weights = strictness * math.log(len(signals.record)), [], []
            for name, ratios in [*plants.items(), (output, noises)]:
                lags, numerator, denominator, _ = ratios[int(np.argmin([each.score(penalty) for each in ratios]))]
                above, below = "cd" if name == output else "bf"
                polynomials += [
                    LagPolynomial(above, name, lags),
                    LagPolynomial(below, name, range(1, len(denominator) + 1)),
                ]
                weights += [stabilised(numerator) if name == output else numerator, denominator]
            yield InitialGuess(Structure(output, tuple(polynomials)), np.concatenate([*weights, [0.0]]))


class Response(NamedTuple):
    values: Any  # complex, at each frequency
    precisions: Array  # that make a χ² of the squared differences


def _long_model(signals: Signals, output: str, delays: dict[str, range]) -> tuple[Response, dict[str, Response]]:
    """The responses to the noise, and to each input."""
    most, target = signals.most(LONG_LAGS), signals.record.outputs.index(output)
    moments = signals.moments({name: each.start for name, each in delays.items()}, most)

    def lags(order: int) -> list[range]:
        outputs = [range(1, 1 + order * (name == output)) for name in signals.record.outputs]
        return outputs + [range(order)] * len(delays)

    order = min(moments.long_order([target], lags(most)) + max(2 * NEARBY, *map(len, delays.values())), most)
    places = moments.places(lags(order))
    weights, variance = moments.regress([target], places)
    spread = np.linalg.inv(moments.among(places)) * (abs(variance.item()) + FLOOR) / moments.rows
    past, blocks = _shifts(range(1, order + 1)), weights.reshape(-1, order)
    noise, responses = 1 / (1 - past @ blocks[0]), {}
    # Each coefficient brings one independent value of the response, and slow poles crowd more into low frequencies.
    density = WIDTHS * (order / np.pi + 0.5 / (FREQUENCIES + 0.01))
    for index, (name, each) in enumerate(delays.items(), 1):
        driving = _shifts(range(each.start, each.start + order))
        values, own = noise * (driving @ blocks[index]), np.r_[:order, index * order : (index + 1) * order]
        slopes = np.hstack([values[:, None] * past, driving]) * noise[:, None]
        variances = np.abs((slopes @ spread[np.ix_(own, own)] * slopes.conj()).sum(axis=1))
        responses[name] = Response(values, density / variances)
    return Response(noise, moments.rows * WIDTHS / np.pi / np.abs(noise) ** 2), responses


def _fitted(
    values: Any, precisions: Array, delays: Sequence[int], above: int, below: int, leading: float = 0.0
) -> Ratio:
    """(leading + numerator)/(1 + denominator) at its best delay, by the iteration of Sanathanan and Koerner."""
    past = _shifts(range(1, below + 1))
    driving = _shifts(delays).T[:, :, None] * _shifts(range(above))
    terms = np.concatenate([driving, np.broadcast_to(-values[:, None] * past, (len(delays), *past.shape))], axis=2)
    divisors, weights = np.ones((len(delays), len(values))), np.zeros((len(delays), above + below))
    for _ in range(ITERATIONS if below else int(above > 0)):
        weights = _solved(terms, values - leading, precisions / np.abs(divisors) ** 2)
        divisors = 1 + weights[:, above:] @ past.T
    fitted = (leading + np.einsum("dfp,dp->df", driving, weights[:, :above])) / divisors
    misfits = np.abs(values - fitted) ** 2 @ precisions
    best = int(np.nan_to_num(misfits, nan=np.inf).argmin())
    numerator, denominator = weights[best, :above], weights[best, above:]
    if (stable := stabilised(denominator)) is not denominator and above:
        divisor = 1 + past @ stable
        numerator = _solved(driving[best] / divisor[:, None], values - leading / divisor, precisions)
    return Ratio(range(delays[best], delays[best] + above), numerator, stable, float(misfits[best]))


def _solved(terms: Any, targets: Any, precisions: Array) -> Array:
    """Real weights by least squares, for each of any leading axes."""
    weighted = np.swapaxes(terms.conj() * precisions[..., None], -1, -2)
    gram = (weighted @ terms).real
    gram += np.eye(gram.shape[-1]) * (1e-14 * gram + 1e-300)
    return np.asarray(np.linalg.solve(gram, (weighted @ targets).real[..., None])[..., 0])


def _shifts(lags: Sequence[int]) -> Any:
    """q to the power −lag, with a row for each frequency."""
    return np.exp(-1j * np.outer(FREQUENCIES, lags))
