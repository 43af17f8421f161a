"""Training a draft through the one trainer, and scoring it by Schwarz's criterion."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.core.rollout import Rollout
from sysid_cli.estimation.marquardt import LevenbergMarquardt
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.estimation.training import Trained, Training
from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import LEVEL, NOISE, Draft
from sysid_cli.identifiers.process._layout import WeightLayout
from sysid_cli.identifiers.process._rarity import rarity

EPOCHS = 30
ROUNDING = 1e-14  # a scaled MSE below which no model is better than another
# Gains in score that are not worth a step, beside a parameter's price of ln N: in the last fit, and in the choice.
NEGLIGIBLE, NEGLIGIBLE_IN_CHOICE = 0.1, 0.4
HOPELESS = 0.03  # nor is one that closes so small a share of the gap to a rival
BLOCK = 4096  # rows of the Jacobian, which is narrow


@dataclass(frozen=True)
class DelayedError(PredictionError):
    """The inputs are delayed anew whenever a dead time passes a whole sample."""

    layout: WeightLayout = field(kw_only=True)
    latest: dict[bytes, Rollout] = field(default_factory=dict)  # a step that is taken starts the next

    @classmethod
    def at(cls, draft: Draft, data: ProcessData) -> tuple[Self, Array]:
        """The one-step error, and the draft's weights."""
        layout = WeightLayout(draft, data)
        system, runs = layout.linear, data.runs(layout.linear, layout.lags(layout.start))
        parametrisation = Parametrisation(layout.start, lambda own: layout.theta(own[None])[0], layout.jacobian)
        # Nothing says where an integrator stands at the start of a later recording.
        free = bool(system.order and (not draft.at_rest or (draft.integrates and data.record.breaks)))
        error = cls(system, runs, data.ranges.half[-1:], data.limits, parametrisation, free, layout=layout)
        if not free:
            return error, layout.start
        known = len(draft.first_states) == system.order * len(runs.starts)
        return error, np.append(layout.start, draft.first_states if known else layout.systems(layout.start[None])[0][1])

    def rollout(self, weights: Array) -> Rollout:
        if (key := weights.tobytes()) not in self.latest:
            self.latest.clear()
            self.latest[key] = self.rollouts(weights[None])[0]
        return self.latest[key]

    def rollouts(self, batch: Array) -> list[Rollout]:
        """For each row of weights, at the whole lags of the first."""
        layout, size = self.layout, len(self.layout.start)
        runs, systems = layout.data.runs(self.system, layout.lags(batch[0])), layout.systems(batch[:, :size])
        return [
            Rollout(system, runs, self.limits, row[size:].reshape(rest.shape) if self.estimates_starts else rest)
            for row, (system, rest) in zip(batch, systems, strict=True)
        ]

    def blocks(self, weights: Array, length: int = BLOCK) -> Iterator[tuple[slice, Array, Array, float]]:
        return super().blocks(weights, length)


def train(
    draft: Draft, data: ProcessData, robust: float = 0.0, epochs: int = EPOCHS, rival: float | None = None
) -> Trained:
    """Gives up early on a draft that is not on its way to the `rival` score."""
    error, start = DelayedError.at(draft, data)
    rows = len(error)

    def optimiser(error: PredictionError, weights: Array, mse: float, decay: Array) -> Iterator[tuple[Array, float]]:
        def precision(mse: float) -> float:
            if rival is None:
                return NEGLIGIBLE / rows
            return -math.expm1(-max(NEGLIGIBLE_IN_CHOICE, HOPELESS * (_score(mse, rows, len(weights)) - rival)) / rows)

        marquardt = LevenbergMarquardt(damping=1e-3 * min(mse, 1.0) + 1e-15, precision=precision(mse))  # starts close
        for step in marquardt(error, weights, mse, decay):
            yield step
            marquardt.precision = precision(step[1])

    return Training(1, epochs, optimiser=optimiser, staged=False, robust=robust).run(error, start=start)


def fitted(draft: Draft, data: ProcessData, epochs: int = EPOCHS, rival: float = math.inf) -> Draft:
    """Trained, with its score."""
    error, weights, history = train(draft, data, epochs=epochs, rival=rival)
    trained = draft.at(weights)
    return replace(trained, score=_score(history[-1].mse, len(error), len(weights) + rarity(trained, data)))


def _score(mse: float, rows: int, weights: float) -> float:
    return rows * math.log(mse + ROUNDING) + weights * math.log(rows)


def rollout_of(draft: Draft, data: ProcessData) -> Rollout:
    error, weights = DelayedError.at(draft, data)
    return error.rollout(weights)


def simulated(draft: Draft, data: ProcessData) -> Array:
    """The response to the inputs alone."""
    if not draft.forms:
        return np.full(len(data.record), data.ranges.middle[-1] + data.ranges.half[-1] * draft.weights[LEVEL])
    return rollout_of(draft.without(*NOISE), data).predictions()[:, 0]


def with_fresh_noise(draft: Draft, data: ProcessData, order: int) -> Draft:
    """With the level that suits it, and noise that starts as a slow drift under white noise."""
    residuals = (data.record.y[:, 0] - simulated(draft, data)) / data.ranges.half[-1]
    draft, changes = draft.adding({LEVEL: draft.weights[LEVEL] + float(np.nanmean(residuals))}), np.diff(residuals)
    if not order:
        return draft.without(*NOISE)
    products, squares = np.nansum(changes[1:] * changes[:-1]), np.nansum(changes**2)
    # The changes of such noise are (1 − c·q⁻¹)e, whose first autocorrelation is −c/(1 + c²).
    correlation = float(np.clip(-products / (squares or 1.0), 0.01, 0.499))
    zero = (1 - math.sqrt(1 - 4 * correlation**2)) / (2 * correlation)
    return draft.without(*NOISE).adding(dict(zip(NOISE[: 2 * order], (2.3, math.atanh(zero), 0.0, 0.0), strict=False)))
