"""Regression with a prior that impulse responses decay (Pillonetto, Dinuzzo, Chen, De Nicolao and Ljung, 2014)."""

import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.identifiers.linear._moments import FLOOR, Moments

Prior = Literal["ridge", "tc"]

DECAYS = (0.3, 0.5, 0.65, 0.8, 0.9, 0.96)  # of a coefficient's variance, from one lag to the next
BALANCES = (0.01, 1.0, 100.0)  # the variance of the inputs' coefficients over that of the outputs'
STRENGTHS = np.logspace(-9, 5, 57)


class Posterior(NamedTuple):
    score: float  # −2 ln of the marginal likelihood, but for a constant
    basis: Array
    coordinates: Array
    variances: Array  # of the coordinates, over the noise's
    noise: float

    @property
    def weights(self) -> Array:
        return self.basis @ self.coordinates

    @property
    def covariance(self) -> Array:
        return np.asarray(self.noise * (self.basis * self.variances) @ self.basis.T)


def posteriors(
    moments: Moments, outputs: int, lags: Sequence[range], prior: Prior, decay: float | None, strength: float | None
) -> list[Posterior]:
    """For each output, under the prior that makes its data likeliest. A `strength` is the ridge on the first lag."""
    places, rows = moments.places(lags), moments.rows
    both = rows * moments.among([*places, *range(outputs)])
    gram, products, totals = both[:-outputs, :-outputs], both[:-outputs, -outputs:], both.diagonal()[-outputs:]
    ridges = (STRENGTHS if strength is None else np.array([strength]))[:, None]
    of_inputs, best = np.arange(len(places)) >= sum(map(len, lags[:outputs])), dict[int, Posterior]()
    balances = BALANCES if strength is None and 0 < of_inputs.mean() < 1 else [1.0]
    for rate, balance in itertools.product([decay] if decay else DECAYS, balances):
        root = _root(prior, lags, rate) * np.where(of_inputs, np.sqrt(balance), 1.0)
        # In this basis the prior is white and the regressors are orthogonal, so every ridge costs only a sum.
        values, vectors = np.linalg.eigh(root.T @ gram @ root)
        basis, values = root @ vectors, np.maximum(values, 0.0)
        projections = basis.T @ products
        left = np.maximum(totals - (1 / (values + ridges)) @ np.square(projections), 0.0) + FLOOR * rows
        scores = (rows - 1) * np.log(left) + np.log1p(values / ridges).sum(axis=1)[:, None]
        for output, at in enumerate(scores.argmin(axis=0)):
            if output not in best or scores[at, output] < best[output].score:
                variances, noise = 1 / (values + ridges[at]), left[at, output] / (rows - 1)
                best[output] = Posterior(
                    scores[at, output], basis, variances * projections[:, output], variances, noise
                )
    return [best[output] for output in range(outputs)]


def _root(prior: Prior, lags: Sequence[range], decay: float) -> Array:
    """R with R·Rᵀ the prior covariance: decayⁱ on the diagonal, and for `tc` decay^max(i, j) beside it."""
    ages = np.concatenate([np.arange(len(each)) for each in lags])
    if prior == "ridge":
        return np.diag(decay ** (ages / 2))
    signals = np.repeat(np.arange(len(lags)), [len(each) for each in lags])
    is_last = np.append(signals[1:] != signals[:-1], True)
    return np.asarray(np.triu(signals == signals[:, None]) * np.sqrt(decay**ages * np.where(is_last, 1.0, 1 - decay)))
