"""The parameters of differential equations, by least squares on the error of a free run."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Column, Regressors
from sysid_cli.core.record import Array, Record
from sysid_cli.data.sampling import same_step
from sysid_cli.identifiers.physical._diagnosis import diagnose
from sysid_cli.identifiers.physical._model import Diagnostics, PhysicalModel
from sysid_cli.identifiers.physical._observer import observed
from sysid_cli.identifiers.physical._search import minima, polished
from sysid_cli.identifiers.physical._shooting import Shooting, TrainingRows
from sysid_cli.identifiers.physical._start import StartEstimator
from sysid_cli.plants.physical._block import OdeBlock
from sysid_cli.plants.physical._system import Dynamics, Integrator, OdeSystem


class Ode(OdeBlock, SystemIdentifier):
    """Your own differential equations. Their parameters are estimated, with standard errors. It picks its own lags."""

    picks_its_lags = runs_through_gaps = True

    starts: int = Field(
        default=12,
        ge=1,
        le=10_000,
        description="The most attempts, from the guess and from values around it.",
    )
    horizon: Annotated[int, Field(ge=3)] | Literal["free"] = Field(
        default="free",
        description="Fit runs of so many rows, each from a state of its own, as an unstable or chaotic plant needs.",
    )

    def regressors(self, given: Regressors) -> Regressors:
        return Regressors(y=[1], u=[0])

    def own_metrics(self) -> list[str]:
        return [f"{kind}_{name}" for name in self._unknown() for kind in ("estimate", "standard_error")]

    def without_known_start(self) -> Self:
        """For a record whose first rows may have been cut off."""
        initial = {name: each.model_copy(update={"fixed": False}) for name, each in self.initial.items()}
        return self.model_copy(update={"initial": initial})

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> PhysicalModel:
        dynamics = self._dynamics(train.outputs)
        self._check_signals(dynamics, train)
        guess = np.array([self.parameters[name].value for name in dynamics.unknown])
        system = OdeSystem(dynamics=dynamics, step=self._step(train), values=guess)
        rows = TrainingRows.of(train, system, None if self.horizon == "free" else self.horizon)
        bounds = np.reshape([self.parameters[name].bounds for name in dynamics.unknown], (-1, 2)).T
        shooting = Shooting(rows, guess, bounds, self._state_bounds())
        _check_rows(shooting)
        first = np.array([self.initial[name].value if name in self.initial else np.nan for name in self.states])
        with np.errstate(all="ignore"):
            best, *others = minima(shooting, system, first, self.starts, rng)
            fit, trained = polished(shooting, best)
            diagnostics = diagnose(shooting, trained, [each.system.values for each in others])
            return observed(shooting.rollout(fit, rows.whole), train, rows.scales, diagnostics)

    def load(self, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> PhysicalModel:
        dynamics, size = self._dynamics(outputs), len(self._unknown())
        values, integrator = np.array(state["values"], float).reshape(size), Integrator.from_state(state)
        system = OdeSystem(dynamics=dynamics, step=float(state["step"]), values=values, integrator=integrator)
        model = PhysicalModel(
            **system.definition(),
            start=StartEstimator.from_state(state["start"], system),
            gains=np.array(state["gains"], float).reshape(system.order, len(outputs)),
            diagnostics=Diagnostics.from_state(state, size),
        )
        if model.columns != columns:
            raise InputError("the stored regressors do not fit the model's equations.")
        return model

    def _unknown(self) -> tuple[str, ...]:
        return tuple(name for name, each in self.parameters.items() if not each.fixed)

    def _dynamics(self, outputs: tuple[str, ...]) -> Dynamics:
        for name in outputs:
            if name not in self.outputs:
                raise InputError(f"`outputs` has no formula for the column '{name}'. {suggest(name, self.outputs)}")
        return Dynamics.of(self, outputs, self._unknown())

    def _check_signals(self, dynamics: Dynamics, record: Record) -> None:
        for name in dynamics.inputs:
            if name not in record.inputs:
                choices = suggest(name, [*record.inputs, *self.states, *self.parameters])
                raise InputError(
                    f"'{name}' in the equations is no state, no parameter and no input. {choices} "
                    "List it under `parameters`, or name its column as an input."
                )
        for name in record.inputs:
            if name in self.states or name in self.parameters:
                raise InputError(f"'{name}' is an input, and also a state or a parameter. Rename one of them.")
        for name in record.outputs:
            if np.isnan(record.output(name)).all():
                raise InputError(f"'{name}' has no measurement in the training rows.")

    def _step(self, record: Record) -> float:
        if self.step and record.step and not same_step(self.step, record.step):
            raise InputError(f"`step` is {self.step:g}, but the rows are {record.step:g} apart. Leave `step` out.")
        return record.step or self.step or 1.0

    def _state_bounds(self) -> Array:
        bounds = {name: (each.value,) * 2 if each.fixed else each.bounds for name, each in self.initial.items()}
        return np.transpose([bounds.get(name, (-np.inf, np.inf)) for name in self.states])


def _check_rows(shooting: Shooting) -> None:
    if not len(shooting.rows.firsts):
        raise InputError("no training row has both its inputs and a measurement.")
    whole = shooting.rows.whole
    low, high = shooting.bounds_of(whole)
    measured, unknown = whole.runs.scored.sum(), np.count_nonzero(low < high)
    if measured <= unknown:
        raise InputError(
            f"{measured} measurements are too few for {unknown} unknown parameters and first states. "
            "Give more rows, or fix some of these."
        )
