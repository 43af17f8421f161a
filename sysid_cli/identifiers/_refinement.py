"""The derivatives of a weighted sum of terms, and its training on k-step or free-run error."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from sysid_cli.core.basis import Limits, Terms
from sysid_cli.core.compilation import specialise_inlined
from sysid_cli.core.lags import Regression
from sysid_cli.core.record import Array
from sysid_cli.core.scaling import Scaling
from sysid_cli.core.sensitivities import Differentiable, SimulationError
from sysid_cli.core.training import Horizon, Training
from sysid_cli.identifiers._pool import Pool

# These stand for a `Formula`'s helpers in the templates below.
term: Callable[..., float]
add_slopes: Callable[..., None]
shared: Callable[..., float]
add_shared_slopes: Callable[..., None]


class Trainable(NamedTuple):
    """Training sees the weights of standardised terms, since its steps are damped alike in all of them."""

    model: Differentiable
    scaling: Scaling
    to_user: Array  # the matrix that turns those weights into the user's

    @classmethod
    def of(cls, terms: Terms, train: Regression, constant: bool = True, limits: Limits | None = None) -> Self:
        pool, formula = Pool.of(terms, train.x, train.y, constant), terms.formula()
        means, spreads = pool.means[:-1], pool.norms / np.sqrt(len(train))
        unit, gains = spreads.item(-1), 1 / spreads[:-1]
        to_user = np.diag(np.append(gains, 1.0))
        to_user[-1, :-1] = -means * gains

        width = len(train.columns)
        model = Differentiable(
            specialise_inlined(_value, term=formula.term, shared=formula.shared),
            specialise_inlined(
                _derivatives,
                add_slopes=formula.add_slopes,
                shared=formula.shared,
                add_shared_slopes=formula.add_shared_slopes,
            ),
            (formula.parameters, unit, means, gains, np.empty(width), np.empty(len(terms))),
            limits and (limits[0] / unit, limits[1] / unit),
        )
        return cls(
            model, Scaling(np.zeros(width), np.full(width, unit), 0.0, unit), unit * to_user[:, : len(terms) + constant]
        )

    def train(self, weights: Array, rows: Regression, horizon: Horizon, epochs: int) -> tuple[Array, Array]:
        """Better weights and their standard errors, all in the user's units."""
        size = self.to_user.shape[1]
        start = np.asarray(np.linalg.solve(self.to_user[:size], weights[:size]), float)
        found = Training(horizon=horizon, epochs=epochs).run(self.model, start, rows, self.scaling).weights
        error = SimulationError.of(self.model, rows, self.scaling).restarted(None if horizon == "free" else horizon)
        with np.errstate(all="ignore"):
            curvature = error.normal_equations(found)[0]
        if not np.isfinite(curvature).all():  # the sensitivities of an unstable run overflow
            curvature = error.restarted(1).normal_equations(found)[0]
        covariance = np.linalg.pinv(curvature, hermitian=True) * error.mse(found) / max(len(rows) - len(found), 1)
        return self.to_user @ found, np.sqrt(np.abs((self.to_user @ covariance * self.to_user).sum(axis=1)))


def _value(parameters: Any, weights: Array, row: Array) -> float:
    terms, unit, means, gains, x, values = parameters
    for i in range(len(row)):
        x[i] = row[i] * unit
    total, factor = weights[len(values)] if len(weights) > len(values) else 0.0, shared(terms, x)  # noqa: F821
    for j in range(len(values)):
        values[j] = factor * term(terms, x, j)  # noqa: F821
        total += weights[j] * gains[j] * (values[j] - means[j])
    return total


def _derivatives(parameters: Any, weights: Array, row: Array, by_weight: Array, by_row: Array) -> None:
    terms, unit, means, gains, x, values = parameters
    for i in range(len(by_row)):
        by_row[i] = 0.0
    total, factor = 0.0, shared(terms, x)  # noqa: F821
    for j in range(len(values)):
        weight = weights[j] * gains[j] * unit
        by_weight[j] = gains[j] * (values[j] - means[j])
        total += weight * values[j]
        add_slopes(terms, x, j, weight * factor, by_row)  # noqa: F821
    if len(weights) > len(values):
        by_weight[len(values)] = 1.0
    add_shared_slopes(terms, x, total, by_row)  # noqa: F821
