"""A model of measured data, as `sysid fit` makes it and `model.json` stores it."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import Identifier, Model
from sysid_cli.core.lags import Column
from sysid_cli.core.metrics import sane_range
from sysid_cli.core.record import Array, Record
from sysid_cli.core.simulation import Simulation, simulate
from sysid_cli.data.options import ReadKeywords

if TYPE_CHECKING:
    import pandas as pd

    from sysid_cli.autofit.prediction import Prediction
    from sysid_cli.data.measured import Source


class Reading(ReadKeywords, total=False):
    """Which columns and rows of new data to use. Columns default to those that the model was fitted on."""

    y: str | int | None
    u: str | int | Sequence[str | int]
    init: int | None  # leading rows whose measured outputs the model starts from
    initial: ArrayLike | None  # the outputs of the leading rows, for data that have none


class ExtrapolationWarning(UserWarning):
    """An input has left the range that the model was trained on."""


@dataclass(frozen=True)
class Member:
    identifier: Identifier
    columns: tuple[Column, ...]
    model: Model
    label: str = ""


@dataclass(frozen=True, repr=False)
class FittedModel:
    """One or more members. Each is simulated on its own predictions, and the result is their median."""

    members: tuple[Member, ...]
    equation: Member | None  # the best model that can be read, whether or not it is a member
    output: str
    inputs: tuple[str, ...]
    ranges: dict[str, tuple[float, float]]  # of each signal in training
    time: str | None = None
    step: float | None = None
    about: dict[str, Any] = field(default_factory=dict)  # how it was found, as JSON data

    @classmethod
    def of(
        cls,
        members: Sequence[Member],
        train: Record,
        equation: Member | None = None,
        about: dict[str, Any] | None = None,
    ) -> Self:
        signals = {train.output_name: train.y, **train.inputs}
        ranges = {name: (float(np.nanmin(values)), float(np.nanmax(values))) for name, values in signals.items()}
        names = train.output_name, tuple(train.inputs)
        return cls(tuple(members), equation, *names, ranges, train.time_name, train.step, about or {})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "FittedModel":
        """Opens a `model.json`, or the one in a folder."""
        from sysid_cli.autofit.saving import load

        return load(Path(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        from sysid_cli.autofit.saving import save

        save(self, Path(path))

    def __repr__(self) -> str:
        kinds = ", ".join(member.label or member.identifier.kind() for member in self.members)
        return f"<FittedModel of {self.output!r} from {list(self.inputs)}: {kinds}>"

    @property
    def columns(self) -> list[Column]:
        return [column for member in self.members for column in member.columns]

    @property
    def lag(self) -> int:
        """How many rows must come before the first prediction."""
        return max(column.lag for column in self.columns)

    @property
    def limits(self) -> tuple[float, float]:
        """A member that predicts outside these has diverged. They never depend on the data being predicted."""
        return sane_range(np.array(self.ranges[self.output]))

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """The candidates of the search that found it, best first."""
        import pandas as pd

        return pd.DataFrame(self.about.get("leaderboard", []))

    def readable(self) -> Self:
        """The equation alone, as a model."""
        if self.equation is None:
            raise InputError("this model was saved without an equation.")
        return replace(self, members=(self.equation,))

    def evaluate(
        self, data: "Source", horizon: int | None = None, forecast: int = 0, **reading: Unpack[Reading]
    ) -> "Prediction":
        """What `sysid predict` does: the predictions with their scores, and where inputs leave their range."""
        from sysid_cli.autofit.new_data import read_for
        from sysid_cli.autofit.prediction import predict

        return predict(self, read_for(self, data, **reading), horizon or (1 if forecast else horizon), forecast)

    def predict(self, data: "Source", horizon: int = 1, **reading: Unpack[Reading]) -> Array:
        """One value for each row, starting again from the measured outputs every `horizon` rows."""
        return _values(self.evaluate(data, horizon, **reading))

    def simulate(self, data: "Source", **reading: Unpack[Reading]) -> Array:
        """The free run: one value for each row, and NaN for the rows that it starts from."""
        return _values(self.evaluate(data, **reading))

    def forecast(self, data: "Source", steps: int, **reading: Unpack[Reading]) -> Array:
        """The next values of a series."""
        values = _values(self.evaluate(data, forecast=steps, **reading))
        return values[len(values) - steps :]

    def export(self, to: str, name: str = "model") -> str:
        """Stand-alone `python` or `c` code, or the equation as `latex` or `text`."""
        from sysid_cli.autofit.export import export

        return export(self, to, name)

    def run(self, record: Record, rows: range, horizon: int | None = None) -> Simulation:
        """Predicts `rows` from the outputs before them, starting again from measurements every `horizon` rows."""
        return median_of(
            [simulate(member.model, record, member.columns, rows, horizon, self.limits) for member in self.members]
        )


def _values(prediction: "Prediction") -> Array:
    for excursion in prediction.excursions:
        warnings.warn(str(excursion), ExtrapolationWarning, stacklevel=3)
    return prediction.checked()


def median_of(runs: Sequence[Simulation]) -> Simulation:
    """A run is left out from the row at which it diverges. The median diverges once half of the runs have."""
    if len(runs) == 1:
        return runs[0]
    values, length = np.stack([run.y for run in runs]), len(runs[0].y)
    ends = np.array([length if run.diverged_at is None else run.diverged_at for run in runs])
    stop = int(np.sort(ends)[(len(runs) - 1) // 2])
    y, start = np.full(length, np.nan), 0
    for end in np.unique(ends[ends <= stop]):
        y[start:end], start = np.median(values[ends >= end, start:end], axis=0), end
    return Simulation(y, stop if stop < length else None)
