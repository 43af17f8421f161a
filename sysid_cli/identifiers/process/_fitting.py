"""Training a draft through the one trainer, and scoring it by Schwarz's criterion."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.rollout import Rollout, sane_range
from sysid_cli.core.runs import Runs
from sysid_cli.core.system import System
from sysid_cli.estimation.marquardt import LevenbergMarquardt
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.estimation.training import Trained, Training
from sysid_cli.identifiers.linear._system import LinearSystem
from sysid_cli.identifiers.process._curved import CURVE, FASTEST, HALF, MIDDLE, SHIFT, CurvedSystem, bend
from sysid_cli.identifiers.process._draft import LEVEL, LONGEST, NOISE, OUTPUT, RAMP, SHORTEST, Draft, Key, Ranges
from sysid_cli.identifiers.process._matrices import DEAD_TIME, DELAY, LAG, POLE_CODES, UNIT, WEIGHTS, fill

EPOCHS = 30
STEP = 1e-7  # of a finite difference
ROUNDING = 1e-14  # a scaled MSE below which no model is better than another
FAR = 1e6  # spans of the output. An integrator that starts badly goes far, and must still feel its gradient.


@dataclass(frozen=True)
class Data:
    """One output and all the inputs, of which none is missing."""

    record: Record
    ranges: Ranges

    @cached_property
    def ages(self) -> Indices:
        return self.record.ages()

    @cached_property
    def inputs(self) -> list[Array]:
        return list(self.record.inputs.values())

    def delayed(self, lags: dict[int, int], error: bool) -> Array:
        """Each input at its lag and at one more. Before a recording, it is taken to have been steady."""
        x, index = np.zeros((len(self.record), 2 * len(lags) + error)), np.arange(len(self.record))
        for place, (which, lag) in enumerate(lags.items()):
            for later in (0, 1):
                x[:, 2 * place + later] = self.inputs[which][index - np.minimum(self.ages, lag + later)]
        return x


@dataclass(frozen=True)
class Layout:
    """A draft's weights as a vector, and the system that any such vector gives. Its inputs come ready delayed."""

    draft: Draft
    data: Data

    @cached_property
    def start(self) -> Array:
        return np.array(list(self.draft.weights.values()))

    def named(self, weights: Array) -> Draft:
        own = dict(zip(self.draft.weights, weights.tolist(), strict=False))
        return replace(self.draft, weights=own, first_states=weights[len(own) :]).bounded()

    def lags(self, weights: Array) -> dict[int, int]:
        table, constants = self._channels
        delays = np.where(table[:, DELAY] < 0, constants[:, DEAD_TIME], weights[table[:, DELAY]] * constants[:, UNIT])
        most = len(self.data.record)
        return {
            index: int(min(delay, most)) if delay > 0 else 0
            for index, delay in zip(self.draft.forms, delays.tolist(), strict=True)
        }

    def matrices(self, weights: Array) -> Array:
        """For each row of weights, at the whole lags of the first."""
        return self._filled(weights, list(self.lags(weights[0]).values()), self._channels[1])

    def curves(self, weights: Array) -> Array:
        places, curves = self._curves
        curves = np.where(places < 0, curves, weights[places])
        for curve, index in zip(curves, self.draft.forms, strict=False):
            curve[SHIFT] = -bend(curve, (self.data.ranges.first[index] - curve[MIDDLE]) / curve[HALF])
        return curves

    @cached_property
    def free(self) -> NDArray[np.bool_]:
        """Which entries of the matrix any weights can make other than 0."""
        constants = self._channels[1].copy()
        constants[:, DEAD_TIME], constants[:, UNIT] = 0.5, 1.0
        return np.asarray(self._filled(np.linspace(0.3, 0.7, len(self.start))[None], 0, constants)[0] != 0)

    def _place(self, key: Key) -> int:
        return list(self.draft.weights).index(key) if key in self.draft.weights else -1

    @cached_property
    def _channels(self) -> tuple[Indices, Array]:
        """The table and the constants that `fill` takes."""
        forms, halves = self.draft.forms.items(), self.data.ranges.half
        table = [
            [f.order, f.integrator, POLE_CODES[f.poles], 0, *(self._place((name, i)) for name in WEIGHTS)]
            for i, f in forms
        ]
        constants = [[form.unit, form.dead_time or 0.0, halves[index]] for index, form in forms]
        return np.array(table, np.int64).reshape(-1, DELAY + 1), np.array(constants, float).reshape(-1, 3)

    @cached_property
    def _shared(self) -> Indices:
        return np.array([self._place(key) for key in (LEVEL, RAMP, *NOISE)])

    @cached_property
    def _shape(self) -> tuple[int, int]:
        order = sum(form.states for form in self.draft.forms.values()) + self.draft.noise_order
        return 1 + order, order + 2 * len(self.draft.forms) + bool(self.draft.noise_order) + 1

    def _filled(self, weights: Array, lags: list[int] | int, constants: Array) -> Array:
        table, matrices = self._channels[0].copy(), np.zeros((len(weights), *self._shape))
        table[:, LAG] = lags
        fill(np.fmin(weights, 1e300), table, constants, self._shared, float(self.data.ranges.half[-1]), matrices)
        return matrices

    @cached_property
    def _curves(self) -> tuple[Indices, Array]:
        """The place of each entry's weight or −1, and the entries that are constant."""
        draft, ranges, signals = self.draft, self.data.ranges, [*self.draft.forms, OUTPUT]
        curves = np.zeros((len(signals), len(CURVE)))
        curves[:, MIDDLE], curves[:, HALF] = ranges.middle[signals], ranges.half[signals]
        for curve, (index, form) in zip(curves, draft.forms.items(), strict=False):
            # A sampled lag that is sped up past this would overshoot.
            tau, damping = (
                math.exp(min(max(draft.weights.get((name, index), 0.0), SHORTEST), LONGEST)) for name in ("tau", "zeta")
            )
            curve[FASTEST] = max(1.5, tau * min(damping, 1 / (2 * damping)) * (1 if form.order < 3 else 0.2))
        return np.array([[self._place((name, index)) for name in CURVE] for index in signals]), curves

    @cached_property
    def linear(self) -> LinearSystem:
        """It starts from the steady state of its first inputs, with any integrator at zero."""
        (output,), ranges, forms = self.data.record.outputs, self.data.ranges, self.draft.forms
        names = list(self.data.record.inputs)
        columns = [Column(names[index], later, "input") for index in forms for later in (0, 1)]
        columns += [Column(output, 1, "error")] * bool(self.draft.noise_order)
        origin = np.r_[ranges.first[list(forms)].repeat(2), [0.0] * bool(self.draft.noise_order), ranges.middle[-1]]
        system = LinearSystem.of(tuple(columns), (output,), self.matrices(self.start[None])[0], self.free, origin)
        for (first, _, tap, _), (index, form) in zip(self.channels, forms.items(), strict=True):
            system.start[[first, first + 2 * (form.order == 3)], tap] = 1 / ranges.half[index]
        return system

    @cached_property
    def channels(self) -> Indices:
        ends = np.cumsum([0, *(form.states for form in self.draft.forms.values())])
        return np.column_stack([ends[:-1], ends[1:], 2 * np.arange(len(ends) - 1), 0 * ends[1:]])

    @cached_property
    def is_curved(self) -> bool:
        return bool(self.draft.curve_keys)

    def system(self) -> System:
        return CurvedSystem(self.linear, self.curves(self.start), self.channels) if self.is_curved else self.linear

    def theta(self, weights: Array) -> Array:
        entries = self.matrices(weights[None])[0][self.free]
        return np.append(entries, self.curves(weights)) if self.is_curved else entries

    def jacobian(self, weights: Array) -> Array:
        """Of the matrix alone: a curved system is trained by differences of its runs."""
        entries = self.matrices(weights + STEP * np.eye(len(weights) + 1, len(weights), -1))[:, self.free]
        return (entries[1:] - entries[0]).T / STEP


@dataclass(frozen=True)
class DelayedError(PredictionError):
    """The inputs are delayed anew whenever a dead time passes a whole sample."""

    layout: Layout = field(kw_only=True)
    delayed: dict[tuple[int, ...], Runs] = field(default_factory=dict)

    @classmethod
    def at(cls, draft: Draft, data: Data) -> tuple[Self, Array]:
        """The one-step error, and the draft's weights."""
        layout, y = Layout(draft, data), data.record.y
        system, x = layout.system(), data.delayed(layout.lags(layout.start), bool(draft.noise_order))
        runs = Runs.of_arrays(system, x, y, data.ages).restarted(1)
        parametrisation = Parametrisation(layout.start, layout.theta, layout.jacobian)
        error = cls(system, runs, data.ranges.half[-1:], sane_range(y, FAR), parametrisation, layout=layout)
        # Nothing says where an integrator stands at the start of a later recording.
        if not system.order or (draft.at_rest and not (draft.integrates and data.record.breaks)):
            return error, layout.start
        error, weights = error.with_free_starts(layout.start)
        if len(draft.first_states) == len(weights) - len(layout.start):
            weights[len(layout.start) :] = draft.first_states
        return error, weights

    def runs_at(self, weights: Array) -> Runs:
        lags = self.layout.lags(weights)
        if (key := tuple(lags.values())) not in self.delayed:
            self.delayed[key] = replace(self.runs, x=self.layout.data.delayed(lags, bool(len(self.runs.taps))))
        return self.delayed[key]


def train(draft: Draft, data: Data, robust: float = 0.0, epochs: int = EPOCHS) -> Trained:
    error, weights = DelayedError.at(draft, data)
    # The start is close, and a step that gains a tenth of a parameter's price is not worth taking.
    optimiser = LevenbergMarquardt(damping=1e-3 * min(error.mse(weights), 1.0) + 1e-15, precision=0.1 / len(error))
    training = Training(1, epochs, optimiser=optimiser, staged=False, robust=robust)
    return training.run(error, start=weights)


def fitted(draft: Draft, data: Data, epochs: int = EPOCHS) -> Draft:
    """Trained, with its score."""
    error, weights, history = train(draft, data, epochs=epochs)
    score = len(error) * math.log(history[-1].mse + ROUNDING) + len(weights) * math.log(len(error))
    return replace(Layout(draft, data).named(weights), score=score)


def rollout_of(draft: Draft, data: Data) -> Rollout:
    error, weights = DelayedError.at(draft, data)
    return error.rollout(weights)


def simulated(draft: Draft, data: Data) -> Array:
    """The response to the inputs alone."""
    if not draft.forms:
        return np.full(len(data.record), data.ranges.middle[-1] + data.ranges.half[-1] * draft.weights[LEVEL])
    return rollout_of(draft.without(*NOISE), data).predictions()[:, 0]


def with_fresh_noise(draft: Draft, data: Data, order: int) -> Draft:
    """With the level that suits it, and noise that starts as a slow drift under white noise."""
    residuals = (data.record.y[:, 0] - simulated(draft, data)) / data.ranges.half[-1]
    draft, changes = draft.adding({LEVEL: draft.weights[LEVEL] + float(np.nanmean(residuals))}), np.diff(residuals)
    products, squares = np.nansum(changes[1:] * changes[:-1]), np.nansum(changes**2)
    # The changes of such noise are (1 − c·q⁻¹)e, whose first autocorrelation is −c/(1 + c²).
    correlation = float(np.clip(-products / (squares or 1.0), 0.01, 0.499))
    zero = (1 - math.sqrt(1 - 4 * correlation**2)) / (2 * correlation)
    return draft.without(*NOISE).adding(dict(zip(NOISE[: 2 * order], (2.3, math.atanh(zero), 0.0, 0.0), strict=False)))
