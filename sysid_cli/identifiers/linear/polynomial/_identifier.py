"""What the polynomial identifiers share: each output is fitted on its own, from a few likely structures."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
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
from sysid_cli.identifiers.linear._training import Initial, Trainer, best_fit
from sysid_cli.identifiers.linear.polynomial._structure import Realisation, Structure

Order = Annotated[int, Field(ge=0, le=1000)]
Count = Annotated[int, Field(ge=1, le=1000)]

# The criteria that propose structures are approximate. So they propose one for each of these multiples of their
# penalty, and the trained models are compared.
STRICTNESS = (0.4, 1.0, 3.0, 10.0)


class Start(NamedTuple):
    structure: Structure
    weights: Array


class PolynomialIdentifier(LinearIdentifier):
    nb: Count | dict[str, Count] | Auto = Field(
        default="auto", description="The number of coefficients of B, from the delay on, or one for each input by name."
    )

    coloured: ClassVar[bool] = False  # whether its errors stay coloured even if the model is right
    damping: ClassVar[float] = Trainer.damping

    @abstractmethod
    def starts(self, signals: Signals, output: str) -> Iterator[Start]:
        """Likely structures for one output, each with weights that are close to its best."""

    def first_state(self) -> Initial:
        return "auto"

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> LinearSystem:
        signals = self.signals(train, columns, self.first_state() == "steady")
        structures, weights, covariances = zip(*(self._fit(signals, name) for name in train.outputs), strict=True)
        note = "; ".join(f"'{name}' has one frequency, and the model holds at that alone" for name in signals.narrow)
        return Realisation(structures, signals).finished(weights, covariances, note)

    def load(self, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> LinearSystem:
        return LinearSystem.from_state(columns, outputs, state)

    def _fit(self, signals: Signals, output: str) -> tuple[Structure, Array, Array]:
        starts, fits, refusals = dict(self.starts(signals, output)), {}, []
        record = signals.with_history(max(structure.reach for structure in starts))
        for structure, weights in starts.items():
            realisation = Realisation([structure], signals)
            system, directions = realisation.system(weights), realisation.directions
            runs = replace(Runs.of(system, record), y=record.output(output)[:, None].copy())
            parametrisation = Parametrisation.linear(np.zeros(system.free), directions)._replace(start=weights)
            trainer = Trainer(structure.is_stable, damping=self.damping, coloured=self.coloured)
            try:
                error = PredictionError.of(system, runs, np.array([signals.scales[output]]), parametrisation)
                fit = trainer.fit(error, signals.first_state(self.first_state()))
                _check_determined(fit.undetermined(structure.names(signals)))
                fits[structure] = fit
            except InputError as refusal:
                refusals.append(refusal)
        if not fits:
            raise refusals[-1]
        best = best_fit(list(fits.values()), self.coloured)
        return next(structure for structure, fit in fits.items() if fit is best), best.own, best.covariance()


def _check_determined(undetermined: list[str]) -> None:
    # C and D cancel if the noise is white, or absent. That leaves the plant's own coefficients as they are.
    if names := [name for name in undetermined if name[0] not in "cd"]:
        raise InputError(
            f"the data cannot determine {', '.join(names[:8])}{' and more' * (len(names) > 8)}: other values predict "
            "just the same. Either the orders are higher than the plant's, so that a pole cancels a zero, or the "
            "inputs change too little. Lower the orders, or give richer data."
        )
