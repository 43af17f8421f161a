"""A state-space model with a small network in its equations, trained on free-run error.

Past outputs do not always tell a plant's state: a sensor may saturate or rectify, a stored quantity may reach its
limit unseen, or the noise may be heavy. This model keeps a state of its own.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sysid_cli.core.errors import InputError, OptionError
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Column, complete_rows
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import BLOCK
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.scaling import Margin
from sysid_cli.identifiers.state._convergence import Trainer, error_on, sample_of
from sysid_cli.identifiers.state._equations import ACTIVATIONS, Activation, Shape
from sysid_cli.identifiers.state._finishing import converged, usable
from sysid_cli.identifiers.state._growth import MAX_STATES, MAX_WEIGHTS, Growth
from sysid_cli.identifiers.state._random_starts import FUTURE, best_of_starts
from sysid_cli.identifiers.state._resizing import sorted_by_kind
from sysid_cli.identifiers.state._start import ScaledRows, last_outputs
from sysid_cli.identifiers.state._system import ARRAYS, StateSystem, between, driving, stored_limits

Auto = Literal["auto"]
Count = Annotated[int, Field(ge=0, le=100)]
SHORT = 2000  # complete rows: of fewer, none are held out, and a network of a given size has random starts
STARTS, EPOCHS = 3, 20
HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 16_000
FEWEST_ROWS = 20  # to grow on
BILLION = 1e9


class StateSpace(SystemIdentifier):
    """A hidden state, and a layer of units in its equations. The lags serve to estimate the first state.

    The newest lag of each input drives the state. Measured outputs correct it, as in an observer.
    """

    states: Annotated[int, Field(ge=1, le=MAX_STATES)] | Auto = Field(
        default=3, description="The number of states. `auto` adds them while they pay."
    )
    feedback: bool = Field(
        default=False, description="The last output is one more state. That suits a level that stops at a `margin`."
    )
    units: Count | dict[Activation, Count] | Auto = Field(
        default=5, description="Their number, one for each kind ({corner: 2, tanh: 4}), or `auto`. 0 is a linear model."
    )
    activation: Activation | None = Field(
        default=None, description="The kind of all units. By default `corner`, or with `units: auto` those that pay."
    )
    rounding: float = Field(
        default=0.2, gt=0, le=100, description="Of the corners: 0.1 suits limits and friction, and 1 smooth curves."
    )
    decay: Annotated[float, Field(ge=0)] | Auto = Field(
        default="auto", description="Weight decay on the units, as for `mlp`. `auto` estimates it from the data."
    )
    margin: Margin | None = Field(
        default=None, description="Hold predictions near the training range, as for `mlp`, and the states too."
    )
    work: float = Field(
        default=60.0, gt=0, le=1e6, description="The most work for growing a network. One unit takes about a second."
    )
    starts: int | None = Field(
        default=None, ge=1, description=f"Train from so many random starts (by default {STARTS}), instead of growing."
    )
    epochs: int | None = Field(
        default=None,
        ge=1,
        le=10**9,
        description=f"Likewise, with at most so many epochs (by default {EPOCHS}) a round.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "auto" in (self.states, self.units) and (self.starts or self.epochs):
            raise OptionError("`starts` and `epochs` need given `states` and `units`. `work` limits `auto`.")
        if self.activation and isinstance(self.units, dict):
            raise OptionError("`units` already names the kinds.", "activation")
        return self

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if not last_outputs(columns) or not driving(columns):
            raise InputError(
                "a state-space model needs the last output and an input, such as regressors: {y: [1, 2], u: [1, 2]}."
            )
        if (size := self.shape(columns).size) > MAX_WEIGHTS:
            raise InputError(f"the model has {size:,} weights, and {MAX_WEIGHTS:,} is the most. Use fewer units.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        shape = self.shape(columns)
        start = 6 * len(columns) + 2 * max(FUTURE, shape.states) * (shape.inputs + 2 * shape.outputs)
        return 8 * (rows * (start + 3 * shape.signals) + shape.size * (4 * shape.size + BLOCK))

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> StateSystem:
        self.check(columns, len(train))
        is_small = self.starts or self.epochs or self.feedback or complete_rows(train, columns).sum() < SHORT
        if "auto" in (self.states, self.units) or not is_small:
            return self.grow(train, columns, rng).finished(train)
        shape, start = self.shape(columns), ScaledRows.of(train, columns, self.margin)
        count = (self.starts or STARTS) if shape.units else 1
        system = best_of_starts(start, shape, train, count, self.epochs or EPOCHS, self.decay, rng)
        return usable(system, train, self.margin is not None)

    def grow(
        self, record: Record, columns: tuple[Column, ...], rng: np.random.Generator, held_out: range | None = None
    ) -> Grown:
        """A network grown on the record's other rows, for as long as that lowers its error on the `held_out` ones.

        Those are by default the last fifth, up to 16,000, and none of a short record. Give about ten lags of each
        signal, starting at each input's dead time. The result depends on `work` and `rng`, and never on the clock.

            columns = Regressors(y=list(range(1, 11)), u=list(range(11))).columns(record)
            grown = StateSpace(states="auto", units="auto", work=100).grow(record, columns, rng, range(8000, 10000))
            grown.system, grown.error  # to compare with other models; about 3/4 of the work at most
            system = grown.finished(record)  # only if it wins; `grown.identifier` describes and loads it

        Raises `InputError` if there are too few complete rows.
        """
        self.check(columns, len(record))
        complete = np.flatnonzero(complete_rows(record, columns))
        if held_out is None and len(complete) >= SHORT:
            held_out = range(int(complete[-min(int(HELD_OUT_SHARE * len(complete)), MOST_HELD_OUT)]), len(record))
        rest = record.take(np.r_[: held_out.start, held_out.stop : len(record)]) if held_out else record
        if complete_rows(rest, columns).sum() < FEWEST_ROWS or (held_out and not np.isin(complete, held_out).any()):
            raise InputError(f"{len(complete)} complete rows are too few to grow `state_space` on. Give its sizes.")
        start, shape = ScaledRows.of(rest, columns, self.margin), self.shape(columns)._replace(activations=())
        blank, trainer = start.blank(shape), Trainer(self.decay, self.work * BILLION)
        judged, states = sample_of(Runs.of(blank, record, held_out)), None if self.states == "auto" else self.states
        growth = Growth(Runs.of(blank, rest), judged if held_out else None, trainer, rng, states, self._units())
        best = growth.best(start, shape)
        network = sorted_by_kind(best.system)
        system = usable(network, rest, self.margin is not None)
        identifier = self._sized(network.shape.states, network.shape.activations)
        error = error_on(network, judged)
        return Grown(identifier, network, system, error, self.work - trainer.left / BILLION, trainer.anchor)

    def load(self, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> StateSystem:
        self.check(columns, 0)
        sized = self._sized(state["states"], state["activations"]) if "auto" in (self.states, self.units) else self
        shape, width, count = sized.shape(columns), len(columns) - len(outputs), len(outputs)
        arrays = [np.array(state[name], float) for name in ARRAYS]
        arrays += [stored_limits(state["bounds"]), stored_limits(state.get("reach", between(np.inf, shape.units)))]
        matrices = [(shape.size + shape.order * count,), (shape.order, width + 1)]
        sizes = [*matrices, (width,), (width,), (count,), (count,), (2, shape.states + count), (2, shape.units)]
        errors = tuple(Column(name, 1, "error") for name in outputs)
        if [each.shape for each in arrays] != sizes or shape.outputs != count or columns[width:] != errors:
            raise InputError("the stored weights do not fit the model's states, units and regressors.")
        return StateSystem(columns, outputs, shape, driving(columns), *arrays)  # type: ignore[arg-type]

    def shape(self, columns: tuple[Column, ...]) -> Shape:
        """The smallest, where a size is `auto`."""
        units = self._units()
        activations = tuple(kind for kind in ACTIVATIONS for _ in range(units.get(kind) or 0))
        sizes = 1 if self.states == "auto" else self.states, len(driving(columns)), len(last_outputs(columns))
        return Shape(*sizes, activations, self.rounding, self.feedback)

    def _units(self) -> dict[Activation, int | None]:
        """Of each kind, with None for as many as pay."""
        if self.units == "auto":
            return dict.fromkeys([self.activation] if self.activation else ACTIVATIONS)
        return dict(self.units) if isinstance(self.units, dict) else {self.activation or "corner": self.units}

    def _sized(self, states: int, activations: Sequence[Activation]) -> Self:
        sizes = {"states": states, "units": dict(Counter(activations)) or 0, "activation": None}
        return self.model_validate(dict(self) | sizes)


@dataclass(frozen=True)
class Grown:
    """Errors are the mean over outputs of the free run's RMSE over the output's spread, after a burn-in."""

    identifier: StateSpace  # with the sizes that were found
    network: StateSystem  # it has not learnt the held-out rows
    system: StateSystem  # the same, with its observer and limits
    error: float  # on those rows, or on all if there are none
    work: float  # that has been spent
    anchor: Runs | None  # if its training needed one

    def finished(self, record: Record) -> StateSystem:
        """Trained to convergence with the work that is left, on all rows of this or of a longer record."""
        settings = self.identifier
        trainer = Trainer(settings.decay, (settings.work - self.work) * BILLION, anchor=self.anchor)
        network = converged(self.network, record, trainer)
        return usable(network, record, settings.margin is not None)
