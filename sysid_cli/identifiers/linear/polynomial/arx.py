"""ARX: A(q)·y = B(q)·u + e (Ljung, System Identification, section 4.2)."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sysid_cli.core.errors import OptionError
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Record
from sysid_cli.identifiers.linear._signals import Auto, Signals
from sysid_cli.identifiers.linear._system import LinearSystem
from sysid_cli.identifiers.linear.polynomial._identifier import InitialGuess, Order, PolynomialIdentifier
from sysid_cli.identifiers.linear.polynomial._prior import Prior, posteriors
from sysid_cli.identifiers.linear.polynomial._regression import check_size, regressed
from sysid_cli.identifiers.linear.polynomial._structure import LagPolynomial, Realisation, Structure

PRIOR_LAGS, PRIOR_WEIGHTS = 50, 500  # the most that automatic orders give a signal, and all signals together


class Arx(PolynomialIdentifier):
    """Least squares on past outputs and inputs. Short models are biased by coloured noise, and long ones are not."""

    na: Order | Auto = Field(default="auto", description="The number of past values of each output.")
    prior: Prior | None = Field(
        default=None,
        description="Shrinks a long model: `ridge` grows geometrically with the lag, and `tc` also favours smooth "
        f"responses. Automatic orders are then up to {PRIOR_LAGS}, and no delay is searched.",
    )
    decay: float | None = Field(
        default=None, gt=0, lt=1, description="Of the prior's variance with each lag. Default: the likeliest."
    )
    strength: float | None = Field(
        default=None, gt=0, description="The ridge on the first lag of standardised signals. Default: the likeliest."
    )

    damping = 1e-13  # the error is quadratic

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.prior and (self.decay or self.strength):
            raise OptionError("applies only with a `prior`.", "decay" if self.decay else "strength")
        return self

    def starts(self, signals: Signals, output: str) -> Iterator[InitialGuess]:
        return regressed(self, signals, output, 0, [1.0])

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> LinearSystem:
        if not self.prior:
            return super().identify(train, columns, rng)
        signals, count = self.signals(train, columns), len(train.outputs)
        longest = max(min(PRIOR_LAGS, PRIOR_WEIGHTS // len(signals.means), signals.span // 5), 1)
        shifts, na = {name: each[0] for name, each in signals.firsts.items()}, self.given("na")
        lags = [range(1, 1 + (longest if na is None else na))] * count
        for name in shifts:
            lags.append(range(self.given("nb", name) or longest))
            signals.check_excitation(name, len(lags[-1]))
        check_size(sum(map(len, lags)))
        moments = signals.moments(shifts, max(each.stop for each in lags) - 1)
        places, weights, covariances = moments.places(lags), [], []
        # The offset follows from the means, and A stands on the other side of the equation.
        signs = np.where(np.arange(len(places)) < count * len(lags[0]), -1.0, 1.0)
        mapping = np.vstack([np.diag(signs), -moments.means[places]])
        for target, found in enumerate(posteriors(moments, count, lags, self.prior, self.decay, self.strength)):
            weights.append(mapping @ found.weights)
            covariances.append(mapping @ found.covariance @ mapping.T)
            weights[-1][-1] += moments.means[target]
            covariances[-1][-1, -1] += found.noise / moments.rows
        polynomials = [LagPolynomial("a", name, lags[0]) for name in train.outputs]
        for (name, shift), each in zip(shifts.items(), lags[count:], strict=True):
            polynomials.append(LagPolynomial("b", name, range(shift, shift + len(each))))
        structures = [Structure(name, tuple(polynomials)) for name in train.outputs]
        return Realisation(structures, signals).finished(weights, covariances)
