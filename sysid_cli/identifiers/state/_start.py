"""Where a network starts: scaled signals, and the linear models that a long ARX model reduces to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sysid_cli.core.lags import Column, regressions
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.estimation.scaling import Margin, by_signal, limits_of, moments_of
from sysid_cli.identifiers.linear._moments import Moments
from sysid_cli.identifiers.state._equations import Shape
from sysid_cli.identifiers.state._system import GUARD, StateSystem, between, driving

LAGS, MOST_REGRESSORS, ROWS_PER_REGRESSOR = 50, 1000, 10  # of the long ARX model
# Times the residual variance over the rows. Without it, the gain at frequencies that no input excites is all noise,
# and can be so large that the states are spent on it.
RIDGE = 100.0
HANKEL_BLOCKS, HANKEL_SIDE = 150, 600  # at most
STABLE = 0.995  # the largest pole to start from


def last_outputs(columns: tuple[Column, ...]) -> list[int]:
    return [place for place, column in enumerate(columns) if column.role == "output" and column.lag == 1]


def shrinkage(dynamics: Array, radius: float = STABLE) -> float:
    """The factor that brings all poles within the radius."""
    return radius / max(float(np.abs(np.linalg.eigvals(dynamics)).max()), radius)


@dataclass(frozen=True)
class ScaledRows:
    """The complete rows of a record, scaled."""

    columns: tuple[Column, ...]
    outputs: tuple[str, ...]
    x: Array
    y: Array
    ages: Indices
    scaling: tuple[Array, Array, Array, Array]
    margin: Margin | None

    @classmethod
    def of(cls, train: Record, columns: tuple[Column, ...], margin: Margin | None) -> Self:
        each = regressions(train, columns)
        moments = {rows.output: moments_of(rows.y, False) for rows in each}
        x_shift, x_scale = by_signal(columns, each[0].x, outputs=moments)
        y_shift, y_scale = np.array(list(moments.values())).T.copy()
        x, y = (each[0].x - x_shift) / x_scale, (np.column_stack([rows.y for rows in each]) - y_shift) / y_scale
        return cls(columns, train.outputs, x, y, each[0].ages(), (x_shift, x_scale, y_shift, y_scale), margin)

    def blank(self, shape: Shape) -> StateSystem:
        """A network whose weights are all zero."""
        limits = [limits_of(output, self.margin) or (-GUARD, GUARD) for output in self.y.T]
        bounds = np.array([(-GUARD, GUARD)] * shape.states + limits).T.copy()
        arrays = np.zeros(shape.size), np.zeros((shape.order, len(self.columns) + 1)), *self.scaling, bounds
        reach = between(np.inf, shape.units)
        return StateSystem(self.columns, self.outputs, shape, driving(self.columns), *arrays, reach)

    def linear(self, shape: Shape) -> StateSystem:
        """The part of the ARX model's impulse response that so many states hold best (Ho and Kalman; Kung 1978)."""
        (direct, observed, reached, dynamics), system = self._realisation, self.blank(shape)
        outer, count = shape.matrices(weights := system.weights.copy())[1], min(shape.states, len(dynamics))
        outer[:count, :count] = dynamics[:count, :count] * shrinkage(dynamics[:count, :count])
        outer[:count, shape.order : -1], outer[shape.states :, :count] = reached[:count], observed[:, :count]
        outer[shape.states :, shape.order : -1] = direct
        return replace(system, weights=weights)

    @cached_property
    def _realisation(self) -> tuple[Array, Array, Array, Array]:
        """D, C, B and A, with the states in order of their Hankel singular values."""
        outputs, inputs = len(self.outputs), len(driving(self.columns))
        blocks = min(HANKEL_BLOCKS, HANKEL_SIDE // max(outputs, inputs) + 1)
        response, lags = self._impulse_response(2 * blocks + 1), np.add.outer(np.arange(blocks), np.arange(blocks))
        hankel, shifted = (response[lags + by].transpose(0, 2, 1, 3).reshape(blocks * outputs, -1) for by in (1, 2))
        left, values, right = np.linalg.svd(hankel, full_matrices=False)
        roots = np.sqrt(values + 1e-12 * values[0] + 1e-100)
        dynamics = left.T @ shifted @ right.T / np.outer(roots, roots)
        return response[0], left[:outputs] * roots, right[:, :inputs] * roots[:, None], dynamics

    def _impulse_response(self, length: int) -> Array:
        """Lags × outputs × inputs."""
        values, count = np.hstack([self.y, self.x[:, driving(self.columns)]]), len(self.outputs)
        width = values.shape[1]
        most = min(LAGS, min(MOST_REGRESSORS, len(values) // ROWS_PER_REGRESSOR) // width, int(np.median(self.ages)))
        moments, direct = Moments.of(values, self.ages, most), list(range(count, width))
        lags = most and moments.long_order(range(count), [range(1, most + 1)] * width, direct)
        regression = range(count), range(count, (lags + 1) * width)
        ridge = RIDGE * abs(moments.regress(*regression)[1].trace()) / count / moments.rows + 1e-9
        ridges = np.where(np.arange(len(moments.means)) % width < count, 1e-9, ridge)
        weights = moments._replace(covariance=moments.covariance + np.diag(ridges)).regress(*regression)[0]
        by_lag = np.vstack([np.zeros((count, count)), weights]).reshape(lags + 1, width, count).transpose(0, 2, 1)
        feedback, response = by_lag[1:, :, :count], np.zeros((lags + max(length, lags + 1), count, width - count))
        response[lags : 2 * lags + 1] = by_lag[:, :, count:]
        if lags:  # an unstable response would drown all else
            companion = np.vstack([np.hstack(list(feedback)), np.eye((lags - 1) * count, lags * count)])
            feedback = feedback * shrinkage(companion, 1.0) ** np.arange(1, lags + 1)[:, None, None]
        for k in range(lags, len(response)):
            response[k] += np.einsum("loi,liu->ou", feedback[::-1], response[k - lags : k])
        return response[lags:]
