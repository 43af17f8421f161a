"""The training record as the linear identifiers see it, and the checks that it can identify a model at all."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Column, Regressors
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.estimation.scaling import moments_of
from sysid_cli.identifiers.linear._moments import FLOOR, AllowedLags, Moments, best_lags
from sysid_cli.identifiers.linear._training import Initial

Auto = Literal["auto"]
Delay = Annotated[int, Field(ge=0, le=10_000)]

ROWS_PER_WEIGHT = 5  # that an automatic order leaves
FEWEST_ROWS = 8
MOST_LAGS, LONG_LAGS, MOST_DELAY = 10, 30, 100  # that are searched: in a model, in its long ARX start, and as a delay
AHEAD = 2  # future inputs in the test for feedback
EXACT = 1e-6  # a signal is a function of others if they leave this share of what its own past leaves


class LinearIdentifier(SystemIdentifier):
    """It picks its own lags. The regressors say only which inputs it gets, and whether they may act at once."""

    delay: Delay | dict[str, Delay] | Auto = Field(
        default="auto",
        description="The lag at which an input first acts, or one for each input by name. `auto` searches up to "
        f"{MOST_DELAY}: from 1, or from 0 if the regressors hold that lag and the data shows no feedback.",
    )

    picks_its_lags = True

    def regressors(self, given: Regressors) -> Regressors:
        return given if given.y or given.u else given.model_copy(update={"y": [1], "u": [1]})

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if any(column.role == "calendar" for column in columns):
            raise InputError(f"{self.kind()} takes no calendar regressors. Use least_squares for those.")
        for option, given in self:
            if isinstance(given, dict):
                inputs = [column.signal for column in columns if column.role == "input"]
                for name in given.keys() - set(inputs):
                    raise InputError(f"`{option}` names '{name}', which is no input. {suggest(name, inputs)}")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        """A few candidates each hold their rows of lags."""
        return 8 * rows * 4 * MOST_LAGS * (len({column.signal for column in columns}) + 1)

    def given(self, option: str, name: str = "") -> int | None:
        """The value of an order or a delay for one input. None if it is to be found."""
        value = getattr(self, option)
        return value.get(name) if isinstance(value, dict) else None if value == "auto" else int(value)

    def signals(self, train: Record, columns: tuple[Column, ...], steady: bool = False) -> Signals:
        self.check(columns, len(train))
        if min((column.lag for column in columns if column.role == "output"), default=1) > 1:
            raise InputError(f"{self.kind()} needs the last output. To predict further ahead, set evaluate.horizon.")
        used = {column.signal for column in columns if column.role == "input"}
        record = replace(train, inputs={name: each for name, each in train.inputs.items() if name in used})
        delays = {}
        for name in record.inputs:
            if (first := self.given("delay", name)) is not None:
                delays[name] = range(first, first + 1)
            else:
                delays[name] = range(int(Column(name, 0, "input") not in columns), MOST_DELAY + 1)
        return Signals.of(record, delays, steady)


@dataclass(frozen=True)
class Signals:
    """Each signal is known by its place among the outputs and then the inputs."""

    record: Record
    means: dict[str, float]
    scales: dict[str, float]
    delays: dict[str, range]  # that each input may have
    steady: bool  # each recording is taken to have been steady before its first row

    @classmethod
    def of(cls, record: Record, delays: dict[str, range], steady: bool) -> Self:
        known = ~np.isnan(sum(record.inputs.values(), record.y.sum(axis=1)))
        if not known.all():
            record = record.take(np.flatnonzero(known))
        if (rows := len(record) - len(record.breaks) - 1) < FEWEST_ROWS:
            raise InputError(
                f"a linear model needs {FEWEST_ROWS} rows that follow on from another, not {max(rows, 0)}."
            )
        means, scales = {}, {}
        for name, values in record.signals.items():
            if np.ptp(values) <= 1e-14 * abs(values[0]):
                advice = "its effect cannot be found. Leave it out, or include rows from before it was set."
                raise InputError(
                    f"'{name}' never changes, so {advice if name in delays else 'there is nothing to fit.'}"
                )
            means[name], scales[name] = moments_of(values, False)
        signals = cls(record, means, scales, delays, steady)
        for name, each in delays.items():
            if each[0] >= signals.span:
                raise InputError(
                    f"a delay of {each[0]} keeps '{name}' from acting within {signals.span} unbroken rows."
                )
        # A step among the first rows would be lost with the rows that lack their lags.
        reach = signals.most(LONG_LAGS) + max((each[-1] for each in signals.firsts.values()), default=0)
        late = signals.ages[1:] > reach
        if any(not np.diff(values)[late].any() for values in record.inputs.values()):
            signals = replace(signals, steady=True)
        # Under feedback the present input reveals the present noise, and a direct term would model the controller.
        direct = [name for name, each in delays.items() if each[0] == 0 and len(each) > 1]
        if controlled := signals.controlled(direct):
            signals = replace(signals, delays=delays | {name: delays[name][1:] for name in controlled})
        signals.check_inputs()
        return signals

    @cached_property
    def ages(self) -> Indices:
        return self.record.ages()

    @cached_property
    def span(self) -> int:
        """The length of the unbroken stretch in which a typical row stands."""
        lengths = np.sort(np.diff([0, *self.record.breaks, len(self.record)]))
        return int(lengths[np.searchsorted(lengths.cumsum(), len(self.record) / 2)])

    def most(self, lags: int) -> int:
        """So many lags of each signal, or as many as the rows can bear."""
        return max(min(lags, len(self.record) // (ROWS_PER_WEIGHT * len(self.means) + 2), self.span // 4), 1)

    @cached_property
    def firsts(self) -> dict[str, range]:
        """The delays of each input that the rows allow to be searched."""
        return {name: each[: self.span // 6 + 2] for name, each in self.delays.items()}

    def first_state(self, initial: Initial) -> Initial:
        """A step among the first rows cannot be told from a first state."""
        return "steady" if self.steady and initial == "auto" else initial

    def with_history(self, rows: int) -> Record:
        return self.record.padded(rows) if self.steady else self.record

    def scaled(self, shifts: dict[str, int], reach: int) -> tuple[Array, Indices]:
        """The standardised signals, with inputs shifted by so many rows, and how many lags each row has."""
        longest = max(shifts.values(), default=0)
        record = self.with_history(longest + reach)
        values = np.zeros((len(record), len(self.means)))
        for place, (name, signal) in enumerate(record.signals.items()):
            shift = shifts.get(name, 0)
            values[shift:, place] = (signal[: max(len(record) - shift, 0)] - self.means[name]) / self.scales[name]
        ages = (record.ages() if self.steady else self.ages) - longest
        if (rows := np.count_nonzero(ages >= reach)) < 2:
            raise InputError(
                f"lags of up to {longest + reach} leave {rows} of the {len(self.record)} rows. "
                "Lower the orders or the delay, or give more rows."
            )
        return values, ages

    def moments(self, shifts: dict[str, int], reach: int) -> Moments:
        return Moments.of(*self.scaled(shifts, reach), reach)

    @cached_property
    def likely_delays(self) -> dict[str, dict[str, int]]:
        """For each output and input, that of the best ARX model."""
        shifts, outputs = {name: each[0] for name, each in self.firsts.items()}, self.record.outputs
        if all(len(each) == 1 for each in self.firsts.values()):
            return dict.fromkeys(outputs, shifts)
        counts = range(1, self.most(MOST_LAGS) + 1)
        inputs = [AllowedLags(range(len(each)), counts) for each in self.firsts.values()]
        moments, delays = self.moments(shifts, max(counts[-1], *(each.reach for each in inputs))), {}
        for target, output in enumerate(outputs):
            past = [AllowedLags(range(1, 2), counts if name == output else range(1)) for name in outputs]
            lags = best_lags(moments, target, past + inputs)[len(outputs) :]
            delays[output] = {name: shifts[name] + each.start for name, each in zip(shifts, lags, strict=True)}
        return delays

    def controlled(self, inputs: list[str]) -> list[str]:
        """Those whose future says something about the outputs that the past does not (Sims, 1972)."""
        if not inputs or self.span < 4 * FEWEST_ROWS:
            return []
        moments = self.moments({}, AHEAD + self.most(MOST_LAGS))
        count, names = len(self.record.outputs), list(self.means)
        now = AHEAD * moments.signals
        outputs, known = range(now, now + count), list(range(now + count, len(moments.means)))

        def misfit(places: list[int]) -> float:
            spread = moments.regress(outputs, places)[1] + FLOOR * np.eye(count)
            return float((moments.rows - len(known)) * np.linalg.slogdet(spread)[1])

        found, present = [], misfit(known)
        for name in inputs:
            future = present - misfit([*known, *range(names.index(name), now, moments.signals)])
            direct = misfit([place for place in known if place != now + names.index(name)]) - present
            # The first bound is about the 1% point of χ². The second keeps chance from costing a plain direct term.
            if future > max(2 * AHEAD * count + 5, direct / 100):
                found.append(name)
        return found

    @cached_property
    def _nearby(self) -> Moments:
        return self.moments({}, self.most(4))

    @cached_property
    def narrow(self) -> list[str]:
        """The inputs that are one sine or one ramp, and so can determine only two coefficients."""
        moments, first = self._nearby, len(self.record.outputs)
        lags = [range(place, len(moments.means), moments.signals) for place in range(first, moments.signals)]
        spectra = (np.linalg.eigvalsh(moments.among(each)) for each in lags)
        return [name for name, each in zip(self.delays, spectra, strict=True) if len(each) > 2 and each[-3] < 1e-11]

    def check_excitation(self, name: str, coefficients: int | None) -> None:
        if (coefficients or 3) > 2 and name in self.narrow:
            wanted = f"{coefficients}" if coefficients else "an automatic order"
            raise InputError(
                f"'{name}' is a single sine or a ramp, which determines two coefficients and not {wanted}. "
                "Excite the plant with steps or a random signal."
            )

    def check_inputs(self) -> None:
        moments, count, names = self._nearby, len(self.record.outputs), list(self.means)
        everything = np.arange(len(moments.means))
        signal, past = everything % moments.signals, everything >= moments.signals

        def left(target: int, regressors: NDArray[np.bool_]) -> float:
            return float(
                moments.regress([target], np.flatnonzero(regressors & (everything != target)).tolist())[1][0, 0]
            )

        def follows_from(target: int, regressors: NDArray[np.bool_]) -> bool:
            """Its own past cannot leave more than its variance, which mostly spares that regression."""
            least = left(target, regressors) / EXACT
            return bool(least < moments.covariance[target, target]) and least < left(target, signal == target)

        for place, name in enumerate(names[count:], count):
            if len(self.delays) > 1 and (
                follows_from(place, signal >= count) or left(place, (signal >= count) & ~past) < 1e-9
            ):
                raise InputError(
                    f"'{name}' moves in step with the other inputs, so their effects cannot be told apart. "
                    "Leave one out, or move them separately."
                )
            # Without noise, an output may tell its input just as exactly in open loop.
            if self.delays[name][0] and follows_from(place, signal >= 0) and left(0, past) > EXACT:
                raise InputError(
                    f"'{name}' is an exact function of the output, as under feedback with a constant set point. Such "
                    "data shows the controller and not the plant: move the set point. If there is no feedback and "
                    "the input acts at once, set `delay: 0`."
                )
