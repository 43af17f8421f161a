"""A pure step on an explicit state vector, with its Jacobians, as an MPC or a Kalman filter needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sysid_cli.core.calendar import calendar_signal
from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.rollout import Rollout
from sysid_cli.core.runs import Runs
from sysid_cli.core.system import System
from sysid_cli.fitted.control.derivatives import Ranges, derivatives_at, results_at, scales_at


class Jacobians(NamedTuple):
    """Of the next state (A, B) and of the prediction (C, D), by the state and by the inputs, in free run."""

    A: Array
    B: Array
    C: Array
    D: Array


@dataclass(frozen=True)
class Stepper:
    """One system as `y, state = advance(state, u)`.

    Before sample k the state holds, in the user's units and in this order:

    1. for each input in turn, u[k−1], u[k−2], … as far back as the system reads that input;
    2. likewise for each output, y[k−1], y[k−2], …;
    3. likewise for each output's one-step error, e[k−1], e[k−2], …;
    4. the hidden state.

    A signal of which it reads no past value takes no room.
    """

    system: System
    inputs: tuple[str, ...]
    ranges: Ranges = field(default_factory=dict)

    @cached_property
    def register(self) -> list[Column]:
        """What each place before the hidden state holds."""
        depths = dict.fromkeys(self._signals, 0)
        for signal, lag, role in self.system.columns:
            if role != "calendar":
                depths[signal, role] = max(depths[signal, role], lag)
        return [Column(name, lag + 1, role) for (name, role), depth in depths.items() for lag in range(depth)]

    def __len__(self) -> int:
        return len(self.register) + self.system.order

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.register] + [f"x{index + 1}[k]" for index in range(self.system.order)]

    def advance(self, state: Array, u: Array, measured: Array, time: Any = None) -> tuple[Array, Array]:
        """The prediction and the next state. Where `measured` is NaN, the prediction is fed back and the error is 0."""
        y, hidden = np.split(results_at(self.system, self._point(state, u, time)[None])[0], [len(measured)])
        known = ~np.isnan(measured)
        values = np.concatenate([state, u, np.where(known, measured, y), np.where(known, measured - y, 0.0)])
        return y, np.append(values[self._sources], hidden)

    def jacobians(self, state: Array, u: Array, time: Any = None) -> tuple[Array, Jacobians]:
        """With the prediction."""
        point, count, size = self._point(state, u, time), len(self.system.outputs), len(self)
        results, by_point = derivatives_at(self.system, point, scales_at(self.system, point, self.ranges))
        width = size + len(u)
        own = np.zeros((len(results), width + 1))  # the last column takes the calendar, and is dropped
        np.add.at(own.T, self._places, by_point.T)
        own = own[:, :width]
        values = np.vstack([np.eye(width), own[:count], np.zeros((count, width))])
        following = np.vstack([values[self._sources], own[count:]])
        return results[:count], Jacobians(*np.hsplit(following, [size]), *np.hsplit(own[:count], [size]))

    def state_at(self, record: Record, limits: Array) -> Array:
        """The state before the record's last row, once the system has followed the measurements before it."""
        runs = Runs.of(self.system, record).restarted(1)
        if runs.depths[-1] < 0:
            lag = max(column.lag for column in self.system.columns)
            raise InputError(f"the state needs the last {lag} rows of inputs and outputs, with no gap among them.")
        y, hidden = Rollout(self.system, runs, limits).predictions_and_states()
        outputs, errors = np.where(np.isnan(record.y), y, record.y), np.nan_to_num(record.y - y)
        past = dict(zip(self._signals, [*(record.inputs[n] for n in self.inputs), *outputs.T, *errors.T], strict=True))
        # What is not known here is never read: it lies between the lags, or it is an error from before the record.
        register = [past[name, role][-1 - lag] if lag < len(record) else 0.0 for name, lag, role in self.register]
        return np.append(np.nan_to_num(register), hidden[-1])

    @cached_property
    def _signals(self) -> list[tuple[str, Any]]:
        outputs = [(name, role) for role in ("output", "error") for name in self.system.outputs]
        return [(name, "input") for name in self.inputs] + outputs

    @cached_property
    def _sources(self) -> Indices:
        """Where each place of the next register comes from, among the state and this sample's signals."""
        now = {signal: len(self) + index for index, signal in enumerate(self._signals)}
        return np.array([i - 1 if c.lag > 1 else now[c.signal, c.role] for i, c in enumerate(self.register)], np.int64)

    @cached_property
    def _places(self) -> Indices:
        """Where each regressor and hidden state stands, among the state and the inputs. The calendar is at −1."""
        places = {column: place for place, column in enumerate(self.register)}
        places |= {Column(name, 0, "input"): len(self) + index for index, name in enumerate(self.inputs)}
        regressors = [places.get(column, -1) for column in self.system.columns]
        return np.array([*regressors, *range(len(self.register), len(self))], np.int64)

    def _point(self, state: Array, u: Array, time: Any) -> Array:
        point = np.concatenate([state, u, [np.nan]])[self._places]
        for place in np.flatnonzero(self._places < 0):
            point[place] = calendar_signal(_moment(time), self.system.columns[place].signal)[0]
        return point


@dataclass(frozen=True)
class MedianStepper:
    """An ensemble, whose state is that of each member in turn. Each member feeds back its own prediction."""

    members: Sequence[Stepper]
    limits: Array  # a member that predicts outside these is left out of the median, unless all do

    def advance(
        self, state: ArrayLike, u: ArrayLike, measured: ArrayLike | None = None, time: Any = None
    ) -> tuple[Array, Array]:
        first = self.members[0]
        inputs, outputs = _vector(u, len(first.inputs), "u"), first.system.outputs
        seen = np.full(len(outputs), np.nan) if measured is None else _vector(measured, len(outputs), "measured", True)
        steps = [member.advance(own, inputs, seen, time) for member, own in self._parts(state)]
        y = np.array([each for each, _ in steps])
        return np.median(y[self._sane(y)], axis=0), np.concatenate([following for _, following in steps])

    def jacobians(self, state: ArrayLike, u: ArrayLike, time: Any = None) -> Jacobians:
        from scipy.linalg import block_diag  # here, since it would add a fifth to the start of `sysid predict`

        inputs = _vector(u, len(self.members[0].inputs), "u")
        predictions, each = zip(
            *(member.jacobians(own, inputs, time) for member, own in self._parts(state)), strict=True
        )
        y = np.array(predictions)
        sane, shares = np.flatnonzero(self._sane(y)), np.zeros(y.shape)
        ranked = sane[np.argsort(y[sane], axis=0)]
        for middle in (ranked[(len(sane) - 1) // 2], ranked[len(sane) // 2]):  # the median moves with these alone
            shares[middle, np.arange(y.shape[1])] += 0.5
        weighed = list(zip(shares[:, :, None], each, strict=True))
        return Jacobians(
            block_diag(*(own.A for own in each)),
            np.vstack([own.B for own in each]),
            np.hstack([share * own.C for share, own in weighed]),
            np.sum([share * own.D for share, own in weighed], axis=0),
        )

    def _parts(self, state: ArrayLike) -> list[tuple[Stepper, Array]]:
        ends = np.cumsum([len(member) for member in self.members])
        return list(zip(self.members, np.split(_vector(state, ends[-1], "state"), ends[:-1]), strict=True))

    def _sane(self, y: Array) -> Any:
        inside = ((self.limits[0] < y) & (y < self.limits[1])).all(axis=1)
        return inside if inside.any() else ~inside


def _vector(given: ArrayLike, size: int, name: str, may_miss: bool = False) -> Array:
    values = np.asarray(given, float).ravel()
    if len(values) != size:
        raise InputError(f"`{name}` needs {size} values, not {len(values)}.")
    if not may_miss and np.isnan(values).any():
        raise InputError(f"`{name}` holds NaN.")
    return values


def _moment(time: Any) -> Any:
    if time is None:
        raise InputError("the model uses the calendar, so it needs the `time` of this sample.")
    # The calendar follows the local clock, and NumPy would turn a time with a zone into UTC.
    return np.array([time.replace(tzinfo=None) if hasattr(time, "tzinfo") else time], "datetime64[ns]")
