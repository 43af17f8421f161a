"""The few weights on which a Wiener model is trained: a transfer function stands for its impulse response."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sysid_cli.core.lags import Column, Regression
from sysid_cli.core.record import Array, Indices
from sysid_cli.data.filtering import divide
from sysid_cli.estimation.scaling import Scaling
from sysid_cli.identifiers.block_oriented._wiener_model import SHARPNESS, WienerModel


@dataclass(frozen=True)
class WienerStructure:
    """The weights are the denominator, the numerators, the scaled curve, and how much each input is bent."""

    columns: tuple[Column, ...]
    scaling: Scaling
    order: int
    corners: int
    # For each regressor and numerator weight: which sample of the poles' impulse response joins them, or -1.
    delays: Indices
    owners: Array  # for each input that is bent and each regressor: 1 if that is one of its lags

    @classmethod
    def of(cls, columns: tuple[Column, ...], scaling: Scaling, order: int, corners: int) -> Self:
        inputs = [column for column in columns if column.role == "input"]
        firsts = {column.signal: min(c.lag for c in inputs if c.signal == column.signal) for column in inputs}
        taps = [(name, first + shift) for name, first in firsts.items() for shift in range(order + 1)]
        delays = [
            [c.lag - lag if c.role == "input" and c.signal == name else -1 for name, lag in taps] for c in columns
        ]
        return cls(columns, scaling, order, corners, np.maximum(delays, -1), np.zeros((0, len(columns))))

    def with_input_curves(self, weights: Array) -> tuple[Self, Array]:
        names = dict.fromkeys(column.signal for column in self.columns if column.role == "input")
        owners = np.array([[column.signal == name for column in self.columns] for name in names], float)
        return replace(self, owners=owners), np.append(weights, np.zeros(2 * len(names)))

    def model(self, weights: Array) -> WienerModel:
        return WienerModel(self.scaling.x_shift, self.scaling.x_scale, self.corners, self.theta(weights))

    def theta(self, weights: Array) -> Array:
        transfer, curve, shares = self._split(weights)
        curve = curve * self._units()
        curve[0] += self.scaling.y_shift
        impulse = np.append(_through(transfer[: self.order], np.eye(1, self.delays.max() + 1)[0]), 0.0)
        return np.append(shares * (impulse[self.delays] @ transfer[self.order :]), curve)

    def jacobian(self, weights: Array) -> Array:
        transfer, curve, shares = self._split(weights)
        (gains, by_transfer), width, count = self._response(transfer), len(self.columns), len(self.owners)
        jacobian, bent = np.zeros((shares.size + len(curve), len(weights))), len(transfer) + len(curve)
        jacobian[: shares.size, : len(transfer)] = (shares[:, :, None] * by_transfer).reshape(shares.size, -1)
        jacobian[shares.size :, len(transfer) : bent] = np.diag(self._units())
        for power in range(1, len(shares)):
            place = bent + (power - 1) * count
            jacobian[power * width : (power + 1) * width, place : place + count] = (gains * self.owners).T
        return jacobian

    def start(self, rows: Regression, rng: np.random.Generator) -> Array:
        """Random poles that die out within the lags, with the curve that suits them best."""
        x, y = self.scaling.x(rows.x), self.scaling.y(rows.y)
        radii = np.exp(-rng.uniform(3, 12, self.order) / (self.delays.max() + 1))
        angles = np.pi * rng.uniform(0, 1, self.order // 2) ** 2 / 2
        pairs = radii[: len(angles)] * np.exp(1j * angles)
        denominator = np.poly([*pairs, *pairs.conj(), *radii[2 * len(angles) :]]).real[1:]
        numerators: Any = rng.uniform(0, 1, self.delays.shape[1]) ** 4
        basis = x @ self._response(np.append(denominator, numerators))[1][:, self.order :]
        if rng.uniform() < 0.5:  # a linear fit is the better start, unless the curve folds back
            numerators = np.linalg.lstsq(basis, y, rcond=1e-4)[0]
        numerators = numerators / (float(np.std(basis @ numerators)) or 1.0)
        v = basis @ numerators
        knots = np.quantile(v, (np.arange(self.corners) + rng.uniform(0.2, 0.8, self.corners)) / self.corners)
        shapes = np.column_stack([np.ones(len(v)), v, (d := v[:, None] - knots) * np.tanh(SHARPNESS * d)])
        return np.concatenate([denominator, numerators, np.linalg.lstsq(shapes, y, rcond=1e-4)[0], knots])

    def _split(self, weights: Array) -> tuple[Array, Array, Array]:
        """The last part has a row for z, and any for tanh z and its square: their share in each regressor."""
        first = self.order + self.delays.shape[1]
        second, shares = first + 2 + 2 * self.corners, np.ones((1, len(self.columns)))
        if len(self.owners):
            shares = np.vstack([shares, weights[second:].reshape(2, -1) @ self.owners])
        return weights[:first], weights[first:second], shares

    def _units(self) -> Array:
        return np.repeat([self.scaling.y_scale, 1.0], [2 + self.corners, self.corners])

    def _response(self, transfer: Array) -> tuple[Array, Array]:
        """The gain of each regressor, and its derivatives by the denominator and the numerators."""
        denominator, numerators = transfer[: self.order], transfer[self.order :]
        once = _through(denominator, np.eye(1, self.delays.max() + 1)[0])
        twice = np.append(_through(denominator, once), np.zeros(self.order + 1))  # negative delays find the zeros
        by_numerator = np.append(once, 0.0)[self.delays]
        by_denominator = [-twice[self.delays - 1 - index] @ numerators for index in range(self.order)]
        return by_numerator @ numerators, np.column_stack([*by_denominator, by_numerator])


def _through(denominator: Array, signal: Array) -> Array:
    return divide(signal, [1.0, *denominator.tolist()])
