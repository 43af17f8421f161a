"""From a draft's weights, as a vector, to the system that they give."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.system import System
from sysid_cli.identifiers.linear._system import LinearSystem
from sysid_cli.identifiers.process._curved import CurvedSystem
from sysid_cli.identifiers.process._curves import CURVE, FASTEST, HALF, MIDDLE, SHIFT, settle
from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import LEVEL, LONGEST, NOISE, OUTPUT, RAMP, SHORTEST, Draft, WeightKey
from sysid_cli.identifiers.process._matrices import DELAY, LAG, POLE_CODES, WEIGHTS, fill

STEP = 1e-7  # of a finite difference


class WeightPlaces(NamedTuple):
    """What drafts of the same forms and weights have in common. A weight's place is −1 if there is no such weight."""

    table: Indices  # of the channels, as `fill` takes it
    shared: Indices  # the places of the weights that belong to no channel
    curves: Indices  # the place of each entry's weight
    trained: Indices  # the entries of the curves that follow the weights
    channels: Indices  # as `CurvedSystem` takes them
    shape: tuple[int, int]  # of the matrix
    entries: Indices  # the row and the column of each that can be other than 0
    flat_entries: Indices
    steady: Array  # channels × states: at rest under an input of 1, with any integrator at zero


@lru_cache(maxsize=1024)
def _structure(forms: tuple[tuple[int, int, bool, str], ...], keys: tuple[WeightKey, ...]) -> WeightPlaces:
    """Each form is given by its input, its order, whether it integrates, and its poles."""
    places = {key: place for place, key in enumerate(keys)}
    rows = [
        [order, integrator, POLE_CODES[poles], 0, *(places.get((name, index), -1) for name in WEIGHTS)]
        for index, order, integrator, poles in forms
    ]
    table = np.array(rows, np.int64).reshape(-1, DELAY + 1)
    shared = np.array([places.get(key, -1) for key in (LEVEL, RAMP, *NOISE)])
    signals = [*(form[0] for form in forms), OUTPUT]
    curves = np.array([[places.get((name, index), -1) for name in CURVE] for index in signals])
    ends = np.cumsum([0, *(order + integrator for _, order, integrator, _ in forms)])
    channels = np.column_stack([ends[:-1], ends[1:], 2 * np.arange(len(forms)), 0 * ends[1:]])
    noise = sum(key in places for key in NOISE) // 2
    states = int(ends[-1]) + noise
    matrix = np.zeros((1, 1 + states, states + 2 * len(forms) + bool(noise) + 1))
    steady = np.zeros((len(forms), states))
    weights, constants = np.linspace(0.3, 0.7, len(keys))[None], np.tile([1.0, 0.5, 1.0], (len(forms), 1))
    fill(weights, table, constants, shared, 1.0, matrix)
    for row, first, (_, order, _, _) in zip(steady, ends, forms, strict=False):
        row[[first, first + 2 * (order == 3)]] = 1.0
    entries = np.ascontiguousarray(np.argwhere(matrix[0])), np.flatnonzero(matrix)
    trained = curves >= 0
    trained[:-1, SHIFT] = trained[:-1].any(axis=1)
    return WeightPlaces(table, shared, curves, np.flatnonzero(trained), channels, matrix[0].shape, *entries, steady)


@dataclass(frozen=True)
class WeightLayout:
    """Its systems take their inputs ready delayed. A `batch` is rows of weights, at the whole lags of the first."""

    draft: Draft
    data: ProcessData

    @cached_property
    def start(self) -> Array:
        return np.array(list(self.draft.weights.values()))

    @cached_property
    def structure(self) -> WeightPlaces:
        forms = tuple((index, form.order, form.integrator, form.poles) for index, form in self.draft.forms.items())
        return _structure(forms, tuple(self.draft.weights))

    @property
    def is_curved(self) -> bool:
        return len(self.structure.trained) > 0

    def lags(self, weights: Array) -> dict[int, int]:
        lags, most = {}, len(self.data.ages)
        for (index, form), place in zip(self.draft.forms.items(), self._delay_places, strict=True):
            delay = weights.item(place) * form.unit if form.dead_time is None else form.dead_time
            lags[index] = int(min(delay, most)) if delay > 0 else 0
        return lags

    def matrices(self, batch: Array) -> Array:
        structure = self.structure
        table, matrices = structure.table.copy(), np.zeros((len(batch), *structure.shape))
        table[:, LAG] = list(self.lags(batch[0]).values())
        fill(np.fmin(batch, 1e300), table, self._constants, structure.shared, self.data.ranges.half[-1], matrices)
        return matrices

    def entries(self, batch: Array) -> Array:
        return self.matrices(batch).reshape(len(batch), -1).take(self.structure.flat_entries, axis=1)

    def theta(self, batch: Array) -> Array:
        """Of each of its `systems`."""
        if not self.is_curved:
            return self.entries(batch)
        curves = self.curves(batch).reshape(len(batch), -1)
        return np.concatenate([self.entries(batch), curves.take(self.structure.trained, axis=1)], axis=1)

    def jacobian(self, weights: Array) -> Array:
        """Of θ by the weights."""
        theta = self.theta(moved(weights))
        return (theta[1:] - theta[0]).T / STEP

    def curves(self, batch: Array) -> Array:
        return self._settled(batch)[0]

    def systems(self, batch: Array) -> list[tuple[System, Array]]:
        """Each with the state in which it is at rest at the start of each recording."""
        own, structure = self.linear, self.structure
        linear = [
            LinearSystem(own.columns, own.outputs, own.places, values, own.free, own.start, own.origin)
            for values in self.entries(batch)
        ]
        if not self.is_curved:
            return [(each, self._rest) for each in linear]
        curves, inputs = self._settled(batch)
        return [
            (CurvedSystem(each, own_curves, structure.channels, structure.trained), states)
            for each, own_curves, states in zip(linear, curves, inputs @ structure.steady, strict=True)
        ]

    @cached_property
    def linear(self) -> LinearSystem:
        """It starts from the steady state of its first inputs, with any integrator at zero."""
        (output,), ranges, forms = self.data.record.outputs, self.data.ranges, list(self.draft.forms)
        names, errors, structure = list(self.data.record.inputs), bool(self.draft.noise_order), self.structure
        columns = [Column(names[index], later, "input") for index in forms for later in (0, 1)]
        columns += [Column(output, 1, "error")] * errors
        origin = np.array([*(ranges.first[i] for i in forms for _ in (0, 1)), *[0.0] * errors, ranges.middle[-1]])
        start, values = np.zeros((structure.shape[0] - 1, len(columns) + 1)), self.entries(self.start[None])[0]
        start[:, : 2 * len(forms) : 2] = structure.steady.T / ranges.half[forms]
        return LinearSystem(tuple(columns), (output,), structure.entries, values, len(values), start, origin)

    @cached_property
    def _delay_places(self) -> list[int]:
        return list(self.structure.table[:, DELAY].tolist())

    @cached_property
    def _constants(self) -> Array:
        halves = self.data.ranges.half
        rows = [[form.unit, form.dead_time or 0.0, halves[index]] for index, form in self.draft.forms.items()]
        return np.array(rows, float).reshape(-1, 3)

    @cached_property
    def _first_inputs(self) -> Array:
        """For each channel: its input's origin, and then its value at the start of each recording."""
        data, rows = self.data, [0, *self.data.record.breaks]
        values = [[data.ranges.first[index], *data.inputs[index][rows]] for index in self.draft.forms]
        return np.array(values, float).reshape(-1, 1 + len(rows))

    @cached_property
    def _rest(self) -> Array:
        inputs = self._first_inputs
        return np.asarray(((inputs[:, 1:] - inputs[:, :1]) / self._constants[:, -1:]).T @ self.structure.steady)

    def _settled(self, batch: Array) -> tuple[Array, Array]:
        places, (channels, values) = self.structure.curves, self._first_inputs.shape
        curves = np.where(places < 0, self._constant_curves, batch.take(places, axis=1))
        settle(curves, self._first_inputs, inputs := np.empty((len(batch), values - 1, channels)))
        return curves, inputs

    @cached_property
    def _constant_curves(self) -> Array:
        draft, ranges, signals = self.draft, self.data.ranges, [*self.draft.forms, OUTPUT]
        curves = np.zeros((len(signals), len(CURVE)))
        curves[:, MIDDLE], curves[:, HALF] = ranges.middle[signals], ranges.half[signals]
        for curve, (index, form) in zip(curves, draft.forms.items(), strict=False):
            # A sampled lag that is sped up past this would overshoot.
            tau, damping = (
                math.exp(min(max(draft.weights.get((name, index), 0.0), SHORTEST), LONGEST)) for name in ("tau", "zeta")
            )
            curve[FASTEST] = max(1.5, tau * min(damping, 1 / (2 * damping)) * (1 if form.order < 3 else 0.2))
        return curves


def moved(weights: Array) -> Array:
    """The weights as they are, and then with each in turn moved by `STEP`."""
    return weights + STEP * np.eye(len(weights) + 1, len(weights), -1)
