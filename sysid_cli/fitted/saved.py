"""What `model.json` holds: one or more systems, whose median predicts."""

from __future__ import annotations  # inspect.signature must not need the imports that only typing has

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sysid_cli.core.interfaces import System, SystemIdentifier
from sysid_cli.core.lags import Column
from sysid_cli.core.notation.equation import Equation
from sysid_cli.core.record import Array, Record
from sysid_cli.core.rollout import Simulation, sane_range, simulate
from sysid_cli.core.system import Parameter
from sysid_cli.evaluation.intervals import Calibration
from sysid_cli.evaluation.model_tables import HasTerms
from sysid_cli.identifiers.sparse._system import term_weights

if TYPE_CHECKING:
    from sysid_cli.evaluation.calibration import HeldOut
from sysid_cli.identifiers.physical._model import PhysicalModel


@dataclass(frozen=True)
class Member:
    identifier: SystemIdentifier
    system: System
    label: str = ""

    def equations(self) -> list[Equation]:
        """One for each output, or none if it is no sum of terms."""
        return [model.equation() for model in self.system.row_models.values() if isinstance(model, HasTerms)]

    def parameters(self) -> list[Parameter]:
        return self.system.parameters() or term_weights(self.equations())


@dataclass(frozen=True, repr=False)
class SavedModel:
    """Each member is simulated on its own predictions, and the result is their median."""

    members: tuple[Member, ...]
    equation: Member | None  # the best model that can be read, whether or not it is a member
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    ranges: dict[str, tuple[float, float]]  # of each signal in training
    time: str | None = None
    step: float | None = None
    about: dict[str, Any] = field(default_factory=dict)  # how it was found, as JSON data
    means: dict[str, float] = field(default_factory=dict)  # of each signal in training; format 1 has none
    dated: bool = False  # whether the time column held dates, so that `step` is known to be in seconds
    calibration: Calibration | None = None  # of its prediction intervals
    equation_calibration: Calibration | None = None

    @classmethod
    def of(
        cls,
        members: Sequence[Member],
        train: Record,
        equation: Member | None = None,
        about: dict[str, Any] | None = None,
    ) -> Self:
        ranges = {name: (float(np.nanmin(each)), float(np.nanmax(each))) for name, each in train.signals.items()}
        names = train.outputs, tuple(train.inputs)
        means = {name: float(np.nanmean(each)) for name, each in train.signals.items()}
        clock = train.time_name, train.step
        return cls(tuple(members), equation, *names, ranges, *clock, about or {}, means, train.time is not None)

    @property
    def centre(self) -> dict[str, float]:
        """The training mean of each output and input, or else the middle of its range."""
        return {name: self.means.get(name, sum(self.ranges[name]) / 2) for name in (*self.outputs, *self.inputs)}

    def with_intervals(
        self, train: Record, held_out: HeldOut | None = None, equation_held_out: HeldOut | None = None
    ) -> Self:
        """Calibrated on the record that it learnt, and on what any folds predicted for it and for its equation."""
        from sysid_cli.evaluation.calibration import calibrate

        def of(members: tuple[Member, ...], folds: HeldOut | None) -> Calibration | None:
            parameters = max(int(np.median([len(member.system.theta) for member in members])), 1)
            return calibrate(replace(self, members=members), train, folds, parameters)

        own = for_equation = of(self.members, held_out)
        if len(self.members) > 1 or self.members[0] is not self.equation:
            for_equation = of((self.equation,), equation_held_out) if self.equation else None
        return replace(self, calibration=own, equation_calibration=for_equation)

    @property
    def output(self) -> str:
        """The output's name, or the names of several with commas between them."""
        return ", ".join(self.outputs)

    @property
    def columns(self) -> list[Column]:
        return [column for member in self.members for column in member.system.columns]

    @property
    def lag(self) -> int:
        """How many rows must come before the first prediction."""
        return max(column.lag for column in self.columns if column.role != "error")

    @property
    def limits(self) -> Array:
        """A member that predicts outside these has diverged. They never depend on the data being predicted."""
        return sane_range(np.transpose([self.ranges[name] for name in self.outputs]))

    @property
    def physical(self) -> PhysicalModel | None:
        """The user's own differential equations, if they are the model."""
        system = self.members[0].system
        return system if len(self.members) == 1 and isinstance(system, PhysicalModel) else None

    def named_parameters(self) -> tuple[Member, list[Parameter]]:
        """Those of its only member, or else those of the equation that is saved beside it; and whose they are."""
        only = self.members[0]
        own = only.parameters() if len(self.members) == 1 else []
        return (only, own) if own or self.equation is None else (self.equation, self.equation.parameters())

    def run(self, record: Record, rows: range, horizon: int | None = None) -> Simulation:
        """Predicts `rows` from the outputs before them, starting again from measurements every `horizon` rows."""
        return median_of([simulate(member.system, record, rows, horizon, self.limits) for member in self.members])


def median_of(runs: Sequence[Simulation]) -> Simulation:
    """A run is left out from the row at which it diverges. The median diverges once half of the runs have."""
    if len(runs) == 1:
        return runs[0]
    values, length = np.stack([run.y for run in runs]), len(runs[0].y)
    ends = np.array([length if run.diverged_at is None else run.diverged_at for run in runs])
    stop = int(np.sort(ends)[(len(runs) - 1) // 2])
    y, start = np.full(values.shape[1:], np.nan), 0
    for end in np.unique(ends[ends <= stop]):
        y[start:end], start = np.median(values[ends >= end, start:end], axis=0), end
    return Simulation(y, stop if stop < length else None)
