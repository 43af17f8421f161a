"""What the polynomial identifiers share: each output is fitted on its own, from a few likely structures."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array, Record
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.identifiers.linear._signals import Auto, LinearIdentifier, Signals
from sysid_cli.identifiers.linear._system import LinearSystem
from sysid_cli.identifiers.linear._training import Fit, Initial, Trainer, best_fit
from sysid_cli.identifiers.linear.polynomial._structure import Realisation, Structure

Order = Annotated[int, Field(ge=0, le=1000)]
Count = Annotated[int, Field(ge=1, le=1000)]

# The criteria that propose structures are approximate. So they propose one for each of these multiples of their
# penalty, and the trained models are compared.
STRICTNESS = (0.4, 1.0, 3.0, 10.0)
# The least that a pole of F decays over a recording. At exactly 1, its first state could not be told from the offset.
LEAK = 0.02


class InitialGuess(NamedTuple):
    structure: Structure
    weights: Array


class PolynomialIdentifier(LinearIdentifier):
    nb: Count | dict[str, Count] | Auto = Field(
        default="auto", description="The number of coefficients of B, from the delay on, or one for each input by name."
    )

    coloured: ClassVar[bool] = False  # whether its errors stay coloured even if the model is right
    damping: ClassVar[float] = Trainer.damping

    @abstractmethod
    def starts(self, signals: Signals, output: str) -> Iterator[InitialGuess]:
        """Likely structures for one output, each with weights that are close to its best."""

    def first_state(self) -> Initial:
        return "auto"

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> LinearSystem:
        signals = self.signals(train, columns, self.first_state() == "steady")
        structures, fits = zip(*(self._fit(signals, name) for name in train.outputs), strict=True)
        note = "; ".join(f"'{name}' has one frequency, and the model holds at that alone" for name in signals.narrow)
        whole = Realisation(structures, signals)
        system = whole.finished([fit.own for fit in fits], [fit.covariance() for fit in fits], note)
        maps = [np.zeros((0, len(system.columns) + 1))]
        for fit in fits if system.order else ():
            maps.append(np.zeros((fit.error.system.order, len(system.columns) + 1)))
            maps[-1][:, [*map(system.columns.index, fit.error.system.columns), -1]] = fit.start_map()
        return replace(system, start=np.vstack(maps))

    def load(self, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> LinearSystem:
        return LinearSystem.from_state(columns, outputs, state)

    def _fit(self, signals: Signals, output: str) -> tuple[Structure, Fit]:
        starts, fits, refusals = dict(self.starts(signals, output)), {}, []
        record = signals.with_history(max(structure.reach for structure in starts))
        for structure, weights in starts.items():
            try:
                fits[structure] = self._trained(Realisation([structure], signals), weights, record)
            except InputError as refusal:
                refusals.append(refusal)
        if not fits:
            raise refusals[-1]
        best = best_fit(list(fits.values()), self.coloured)
        return next(structure for structure, fit in fits.items() if fit is best), best

    def _trained(self, realisation: Realisation, weights: Array, record: Record) -> Fit:
        [structure], signals = realisation.structures, realisation.signals
        slowest = 1 - LEAK / signals.span
        system = realisation.system(weights := structure.within(weights, slowest))
        runs = replace(Runs.of(system, record), y=record.output(structure.output)[:, None].copy())
        parametrisation = Parametrisation.linear(np.zeros(system.free), realisation.directions)._replace(start=weights)
        error = PredictionError.of(system, runs, np.array([signals.scales[structure.output]]), parametrisation)
        trainer = Trainer(partial(structure.is_stable, slowest=slowest), damping=self.damping, coloured=self.coloured)
        fit = trainer.fit(error, signals.first_state(self.first_state()))
        # C and D cancel if the noise is white, or absent. That leaves the plant's own coefficients as they are.
        _refuse([name for name in fit.undetermined(structure.names(signals)) if name[0] not in "cd"])
        return fit


def _refuse(names: list[str]) -> None:
    if names:
        raise InputError(
            f"the data cannot determine {', '.join(names[:8])}{' and more' * (len(names) > 8)}: other values predict "
            "just the same. Either the orders are higher than the plant's, so that a pole cancels a zero, or the "
            "inputs change too little. Lower the orders, or give richer data."
        )
