"""Feeding a streaming identifier as samples arrive."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sysid_cli.core.calendar import calendar_signal
from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.interfaces import StreamingIdentifier, StreamingModel, SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Array, Record
from sysid_cli.experiment.config.document import Document
from sysid_cli.experiment.config.memory import in_units
from sysid_cli.runtime.quotas import available_memory

BLOCK = 1 << 17  # regressors that are gathered at once. All those of a long block could take gigabytes.
DIVERGED = "the identifier has diverged. Start a new stream, with a smaller step or more damping."


class Stream:
    """An identifier that learns sample by sample or by block, and keeps the past values that its lags need.

    Args:
        kind: An identifier that learns sample by sample, such as "rls".
        y, u, calendar: The lags, as under `regressors` in a config. With several outputs or inputs, give `y` or `u`
            a list of lags for each name. Their values come in that order.
        seed: Fixes any random start.
        **options: Those of the kind.

    >>> stream = sysid_cli.Stream("rls", u=[0], regularization=1e-6)
    >>> predictions = stream.update(y=[3.0, 6.0, -3.0], u=[1.0, 2.0, -1.0])
    >>> print(f"{stream.predict(u=4.0):.1f}")
    12.0
    """

    def __init__(
        self,
        kind: str,
        *,
        y: str | Sequence[int] | Mapping[str, str | Sequence[int]] = (),
        u: str | Sequence[int] | Mapping[str, str | Sequence[int]] = (),
        calendar: Any = None,
        seed: int = 1,
        **options: Any,
    ) -> None:
        given = {"y": _listed(y), "u": _listed(u)} | ({"calendar": calendar} if calendar else {})
        call = Document.of_call("Stream")
        identifier = call.validate(SystemIdentifier, {"kind": kind, **options})  # type: ignore[type-abstract]
        if not isinstance(identifier, StreamingIdentifier) or not identifier.streams():
            raise InputError(f"{kind} does not learn sample by sample. Use it in a config, with protocol: holdout.")
        self.outputs = list(y) if isinstance(y, Mapping) and y else ["y"]
        self.inputs = list(u) if isinstance(u, Mapping) else ["u"] * bool(given["u"])
        inputs, no_time = dict.fromkeys(self.inputs, np.zeros(0)), np.zeros(0, "datetime64[ns]")
        outline, rng = Record(np.zeros(0), inputs, tuple(self.outputs), no_time), np.random.default_rng(seed)
        self.columns = identifier.regressors(call.validate(Regressors, given)).columns(outline)
        if (need := len(self.outputs) * identifier.memory(self.columns, 0)) > available_memory():
            raise InputError(f"{kind} would need {in_units(need)} of memory, more than there is. Give fewer lags.")
        self.models = [identifier.start_for(name, self.columns, rng) for name in self.outputs]
        self._calendar = [column.signal for column in self.columns if column.role == "calendar"]
        self._lag = max(column.lag for column in self.columns)
        signals = [(name, "output") for name in self.outputs] + [(name, "input") for name in self.inputs]
        signals += [(name, "calendar") for name in self._calendar]
        # The past is a row for each sample. Flattened, each regressor stands a fixed way before its target.
        self._window = np.full((self._lag + 1, len(signals)), np.nan)  # with room for one new sample
        self._is_plain = False  # there is one output and no calendar, and the past has no gap
        self._offsets = np.array(
            [(self._lag - each.lag) * len(signals) + signals.index((each.signal, each.role)) for each in self.columns]
        )[None]

    @property
    def model(self) -> StreamingModel:
        """That of the first output."""
        return self.models[0]

    def __copy__(self) -> Self:
        """Two streams that shared their past and their model would spoil each other."""
        return copy.deepcopy(self)

    def update(self, y: ArrayLike, u: ArrayLike = (), time: ArrayLike | None = None) -> Any:
        """Learns one sample, or a block with a row for each. Returns what was predicted before learning it.

        A sample whose lags are not all known gets NaN. One whose `y` is NaN is predicted, and not learnt.
        """
        if isinstance(y, float) and (x := self._plain_row(y, u)) is not None:
            prediction = self.models[0].learn(x, self._window[-1, :1]).item()
            flat, width = self._window.ravel(), self._window.shape[1]
            flat[:-width] = flat[width:]  # in two dimensions, NumPy would shift through a copy
            return _finite_number(prediction)
        targets, count = np.asarray(y, float), len(self.outputs)
        if count > 1 and targets.shape[-1:] != (count,):
            raise InputError(f"`y` must have a value for each of {self.outputs}, or a row of them for each sample.")
        window = self._extended(targets.reshape(-1, count), u, time)
        complete, columns = math.isfinite(window.sum()), np.ascontiguousarray(window[self._lag :, :count].T)
        if not complete and np.isinf(window).any():
            raise InputError("a value is infinite, so nothing was learnt. Use NaN for a missing one.")
        predictions, samples, length = np.empty_like(columns), columns.shape[1], BLOCK // len(self.columns) + 1
        for start in range(0, samples, length):
            stop = min(start + length, samples)
            x = window.take(self._offsets + window.shape[1] * np.arange(start, stop)[:, None])
            for model, own, into in zip(self.models, columns[:, start:stop], predictions, strict=True):
                into[start:stop] = _finite(model.learn(x, own)) if complete else _with_gaps(model, x, own)
        self._window[:-1], self._is_plain = window[samples:], complete and count == 1 and not self._calendar
        values = predictions[0] if count == 1 else predictions.T.reshape(targets.shape)
        return float(values[0]) if targets.ndim == 0 else values

    def predict(self, u: ArrayLike = (), time: ArrayLike | None = None) -> Any:
        """The next output, or an array of several, given the next sample's inputs. Nothing changes."""
        if (x := self._plain_row(0.0, u)) is not None:
            return _finite_number(self.models[0].predict(x).item())
        x = self._extended(np.full((1, len(self.outputs)), np.nan), u, time).take(self._offsets)
        values = [np.nan if np.isnan(x).any() else float(_finite(model.predict(x))[0]) for model in self.models]
        return values[0] if len(values) == 1 else np.array(values)

    def gap(self) -> None:
        """Says that the next sample does not follow on from the last. What was learnt stays."""
        self._window[:-1], self._is_plain = np.nan, False

    def _plain_row(self, y: float, u: ArrayLike) -> Array | None:
        """The regressors of one complete sample. It is put in place, since making arrays takes longer than learning."""
        if not self._is_plain:
            return None
        window = self._window
        if isinstance(u, float) and len(self.inputs) == 1:
            window[-1, 0], window[-1, 1], total = y, u, y + u
        elif len(values := np.asarray(u, float).ravel().tolist()) == len(self.inputs):
            window[-1], total = (y, *values), y + sum(values)
        else:
            return None
        return window.take(self._offsets) if math.isfinite(total) else None

    def _extended(self, y: Array, u: ArrayLike, time: ArrayLike | None) -> Array:
        """The past with the new samples after it."""
        count, width, inputs = len(y), self._window.shape[1], np.asarray(u, float)
        if inputs.size != count * len(self.inputs) or (inputs.ndim > 1 and len(inputs) != count):
            raise InputError(
                f"`u` must have shape {(count, len(self.inputs))}: a row for each sample of {self.inputs}."
            )
        window = np.empty((self._lag + count, width))
        window[: self._lag], new = self._window[:-1], window[self._lag :]
        first, stop = len(self.outputs), len(self.outputs) + len(self.inputs)
        new[:, :first], new[:, first:stop] = y, inputs.reshape(count, len(self.inputs))
        if self._calendar:
            if time is None or np.size(time) != count:
                raise InputError("calendar regressors need the `time` of each sample.")
            dates = np.asarray(time, "datetime64[ns]").reshape(count)
            new[:, stop:] = np.column_stack([calendar_signal(dates, each) for each in self._calendar])
        return window


def _listed(lags: str | Sequence[int] | Mapping[str, str | Sequence[int]]) -> Any:
    if isinstance(lags, Mapping):
        return {name: _listed(each) for name, each in lags.items()}
    return lags if isinstance(lags, str) else list(lags)


def _with_gaps(model: StreamingModel, x: Array, y: Array) -> Array:
    predictions, complete = np.full(len(y), np.nan), np.flatnonzero(~np.isnan(x).any(axis=1))
    for rows in np.split(complete, np.flatnonzero(np.diff(np.isnan(y[complete]))) + 1):
        if len(rows):
            predictions[rows] = _finite(
                model.predict(x[rows]) if np.isnan(y[rows[0]]) else model.learn(x[rows], y[rows])
            )
    return predictions


def _finite_number(prediction: float) -> float:
    if not math.isfinite(prediction):
        raise Diverged(DIVERGED)
    return prediction


def _finite(predictions: Array) -> Array:
    if not np.isfinite(predictions.sum()):
        raise Diverged(DIVERGED)
    return predictions
