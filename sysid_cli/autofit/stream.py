"""Feeding a streaming identifier as samples arrive."""

import copy
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sysid_cli.core.calendar import calendar_signal
from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.interfaces import Identifier, StreamingIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Array, Record
from sysid_cli.experiment.document import Document

DIVERGED = "the identifier has diverged. Start a new stream, with a smaller step or more damping."


class Stream:
    """An identifier that learns sample by sample or by block, and keeps the past values that its lags need.

    `y`, `u` and `calendar` are lags as under `regressors` in a config, and the other keywords are the options of
    the kind. With several inputs, give `u` a list of lags for each name; their values come in that order.
    """

    def __init__(
        self,
        kind: str,
        *,
        y: Sequence[int] = (),
        u: Sequence[int] | Mapping[str, Sequence[int]] = (),
        calendar: Any = None,
        seed: int = 1,
        **options: Any,
    ) -> None:
        lags = {name: list(each) for name, each in u.items()} if isinstance(u, Mapping) else list(u)
        given = {"y": list(y), "u": lags} | ({"calendar": calendar} if calendar else {})
        call = Document(Path("Stream"), "", {}, {})  # it words the errors as for a config
        identifier = call.validate(Identifier, {"kind": kind, **options})  # type: ignore[type-abstract]
        if not isinstance(identifier, StreamingIdentifier) or not identifier.streams():
            raise InputError(f"{kind} does not learn sample by sample. Use it in a config, with protocol: holdout.")
        self.inputs = list(lags) if isinstance(lags, dict) else ["u"] * bool(lags)
        outline = Record(np.zeros(0), dict.fromkeys(self.inputs, np.zeros(0)), time=np.zeros(0, "datetime64[ns]"))
        self.columns = identifier.regressors(call.validate(Regressors, given)).columns(outline)
        self.model = identifier.start(self.columns, np.random.default_rng(seed))

        self._calendar = [column.signal for column in self.columns if column.role == "calendar"]
        self._lag = max(column.lag for column in self.columns)
        signals = [("y", "output")] + [(name, "input") for name in self.inputs]
        signals += [(name, "calendar") for name in self._calendar]
        # The past is a row for each sample. Flattened, each regressor stands a fixed way before its target.
        self._window = np.full((self._lag + 1, len(signals)), np.nan)  # with room for one new sample
        self._unbroken = False
        self._offsets = np.array(
            [(self._lag - each.lag) * len(signals) + signals.index((each.signal, each.role)) for each in self.columns]
        )[None]

    def __copy__(self) -> Self:
        """Two streams that shared their past and their model would spoil each other."""
        return copy.deepcopy(self)

    def update(self, y: ArrayLike, u: ArrayLike = (), time: ArrayLike | None = None) -> Any:
        """Learns one sample, or a block with a row for each. Returns what was predicted before learning it.

        A sample whose lags are not all known gets NaN. One whose `y` is NaN is predicted, and not learnt.
        """
        if self._unbroken and isinstance(y, float) and not self._calendar:
            sample = (y, u) if isinstance(u, float) else (y, *np.ravel(u).tolist())
            if len(sample) == self._window.shape[1] and math.isfinite(sum(sample)):
                return self._learn_one(sample)
        targets = np.asarray(y, float)
        window, x = self._rows(targets.reshape(-1), u, time)
        targets, single = np.ascontiguousarray(window[self._lag :, 0]), targets.ndim == 0
        complete = math.isfinite(window.sum())
        if complete:
            predictions = self._finite(self.model.learn(x, targets))
        else:
            predictions = self._with_gaps(window, x, targets)
        self._window[:-1], self._unbroken = window[len(targets) :], complete
        return float(predictions[0]) if single else predictions

    def predict(self, u: ArrayLike = (), time: ArrayLike | None = None) -> float:
        """The next output, given the next sample's inputs. Nothing changes."""
        x = self._rows(np.full(1, np.nan), u, time)[1]
        return np.nan if np.isnan(x).any() else float(self._finite(self.model.predict(x))[0])

    def gap(self) -> None:
        """Says that the next sample does not follow on from the last. What was learnt stays."""
        self._window[:-1], self._unbroken = np.nan, False

    def _learn_one(self, sample: tuple[float, ...]) -> float:
        """In place, since making arrays would take longer than learning does."""
        window = self._window
        window[-1] = sample
        prediction = self.model.learn(window.take(self._offsets), window[-1, :1]).item()
        self._window[:-1] = window[1:]
        if not math.isfinite(prediction):
            raise Diverged(DIVERGED)
        return float(prediction)

    def _rows(self, y: Array, u: ArrayLike, time: ArrayLike | None) -> tuple[Array, Array]:
        """The past with the new samples after it, and the regressors of the new ones."""
        count, width, inputs = len(y), self._window.shape[1], np.asarray(u, float)
        if inputs.size != count * len(self.inputs) or (inputs.ndim > 1 and len(inputs) != count):
            raise InputError(
                f"`u` must have shape {(count, len(self.inputs))}: a row for each sample of {self.inputs}."
            )
        window = np.empty((self._lag + count, width))
        window[: self._lag], new = self._window[:-1], window[self._lag :]
        new[:, 0], new[:, 1 : 1 + len(self.inputs)] = y, inputs.reshape(count, len(self.inputs))
        if self._calendar:
            if time is None or np.size(time) != count:
                raise InputError("calendar regressors need the `time` of each sample.")
            dates = np.asarray(time, "datetime64[ns]").reshape(count)
            new[:, 1 + len(self.inputs) :] = np.column_stack([calendar_signal(dates, each) for each in self._calendar])
        return window, window.take(self._offsets + width * np.arange(count)[:, None])

    def _with_gaps(self, window: Array, x: Array, y: Array) -> Array:
        if np.isinf(window).any():
            raise InputError("a value is infinite, so nothing was learnt. Use NaN for a missing one.")
        predictions, complete = np.full(len(y), np.nan), np.flatnonzero(~np.isnan(x).any(axis=1))
        for rows in np.split(complete, np.flatnonzero(np.diff(np.isnan(y[complete]))) + 1):
            if len(rows):
                unmeasured = np.isnan(y[rows[0]])
                values = self.model.predict(x[rows]) if unmeasured else self.model.learn(x[rows], y[rows])
                predictions[rows] = self._finite(values)
        return predictions

    def _finite(self, predictions: Array) -> Array:
        if not np.isfinite(predictions.sum()):
            raise Diverged(DIVERGED)
        return predictions
