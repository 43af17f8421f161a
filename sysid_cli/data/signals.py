"""Input signals. Time k counts from 0."""

import hashlib
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from sysid_cli.core.compilation import kernel
from sysid_cli.core.errors import InputError, OptionError
from sysid_cli.core.options import Kind, Options, as_list, config_folder
from sysid_cli.core.record import Array
from sysid_cli.data.filtering import Colour
from sysid_cli.data.randomness import standard_normal
from sysid_cli.data.vectors import read_vector

Positive = Annotated[float, Field(gt=0)]
MAX_HOLD = 10**9
# Sines of one period are filtered copies of each other, whatever their phases. So each further input has its periods
# stretched by a fractional power of the golden ratio, which is far from any ratio of small whole numbers.
PERIOD_RATIO = (1 + 5**0.5) / 2


class Signal(Kind):
    """An input signal."""

    @abstractmethod
    def generate(self, samples: int, rng: np.random.Generator) -> Array: ...

    def is_random(self) -> bool:
        return True

    def for_input(self, index: int, count: int) -> Self:
        """The signal for one of a plant's inputs, which must be independent of the others'."""
        return self

    def check(self, samples: int, inputs: int) -> None:
        """Raises `OptionError`, before any work, if it cannot give so many samples to so many inputs."""


class White(Signal):
    """Independent Gaussian samples."""

    std: Positive = Field(default=1.0, description="Standard deviation.")
    mean: float = Field(default=0.0, description="Mean.")

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        return self.mean + self.std * standard_normal(rng, samples)


class Uniform(Signal):
    """Independent samples, uniform between two bounds."""

    low: float = Field(default=-1.0, description="Lower bound.")
    high: float = Field(default=1.0, description="Upper bound.")

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        return self.low + (self.high - self.low) * rng.random(samples)


class Ar1(Signal):
    """Stationary Gaussian noise through a one-pole filter."""

    pole: float = Field(default=0.8, gt=-1, lt=1, description="The correlation of neighbouring samples.")
    std: Positive = Field(default=1.0, description="Standard deviation of the signal, whatever the pole.")

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        signal = standard_normal(rng, samples)
        _colour(signal, self.pole, self.std)
        return signal


class Filtered(Signal, Colour):
    """White Gaussian noise of unit variance through the filter B/A. It is stationary from its first sample."""

    std: Positive | None = Field(default=None, description="Scale the signal to this standard deviation.")

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        signal = self.apply(standard_normal(rng, samples + self.run_in()))
        return signal if self.std is None else signal * (self.std / self.gain())


@dataclass(frozen=True, eq=False)
class _Recorded:
    values: Array  # a row for each input
    digest: str


class File(Signal):
    """A recorded signal, such as speech: a WAV file, with full scale at ±1, or a column of any data file."""

    file: str = Field(description="Relative to the config.")
    column: list[int | str] = Field(
        default=[], description="Its name or its number from 1, if the file has several. A list for several inputs."
    )
    start: Annotated[int, Field(ge=0)] | Literal["random"] = Field(
        default=0, description="The first sample to use. With `random`, each run takes another stretch."
    )
    repeat: bool = Field(default=False, description="Go on from the beginning when the file ends.")
    std: Positive | None = Field(default=None, description="Scale the whole file to this standard deviation.")
    # Read when the config is, and pickled with it, since a worker may have no access to the file.
    _recorded: _Recorded = PrivateAttr()
    _input: int = PrivateAttr(default=0)

    _lists = field_validator("column", mode="before")(as_list)

    @model_validator(mode="after")
    def _load(self, info: ValidationInfo) -> Self:
        if hasattr(self, "_recorded"):  # pydantic checks an instance again when it is put into other options
            return self
        columns: list[Any] = [*self.column] or [None]
        try:
            values = np.array([read_vector(config_folder(info), self.file, column) for column in columns])
        except InputError as error:
            raise OptionError(str(error), "file") from error
        if self.std is not None:
            if not np.ptp(values, axis=1).all():
                raise OptionError(f"{self.file} is constant, so it cannot be scaled to this.", "std")
            values *= self.std / values.std(axis=1, keepdims=True)
        self._recorded = _Recorded(values, hashlib.sha256(values.tobytes()).hexdigest())
        return self

    def plain(self) -> dict[str, Any]:
        """The digest makes results follow edits to the file."""
        return super().plain() | {"values": self._recorded.digest}

    def check(self, samples: int, inputs: int) -> None:
        columns, length = self._recorded.values.shape
        if inputs and columns != inputs:
            raise OptionError(f"needs one column for each of the plant's inputs, which number {inputs}.", "column")
        needed = samples + (0 if self.start == "random" else self.start)
        if needed > length and not self.repeat:
            remedy = "Lower `samples`, or set `repeat: true`."
            raise OptionError(f"{self.file} has {length:,} samples, and {needed:,} are needed. {remedy}", "file")

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        values, start = self._recorded.values[self._input], self.start
        if start == "random":
            start = int(rng.integers(len(values) if self.repeat else len(values) - samples + 1))
        return values[(start % len(values) + np.arange(samples)) % len(values)]

    def is_random(self) -> bool:
        return self.start == "random"

    def for_input(self, index: int, count: int) -> Self:
        signal = self.model_copy()
        signal._input = index
        return signal


class Sine(Signal):
    """offset + amplitude·sin(2πk/period + phase)."""

    period: Positive = Field(default=40.0, description="In samples.")
    amplitude: float = Field(default=1.0, description="Peak value.")
    phase: float = Field(default=0.0, description="In degrees: 90 gives a cosine.")
    offset: float = Field(default=0.0, description="Mean.")

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        angle = 2 * np.pi * np.arange(samples) / self.period + np.radians(self.phase)
        return self.offset + self.amplitude * np.sin(angle)

    def is_random(self) -> bool:
        return False

    def for_input(self, index: int, count: int) -> Self:
        return self.model_copy(update={"period": self.period * PERIOD_RATIO ** (index / count)})


class Multisine(Signal):
    """A sum of sines."""

    periods: list[Positive] = Field(default=[100.0, 37.0, 13.0, 5.0], min_length=1, description="In samples.")
    amplitudes: list[float] | None = Field(default=None, description="One for each period; 1 if not given.")
    phases: Literal["zero", "random"] = Field(default="zero", description="Random phases differ in each run.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.amplitudes is not None and len(self.amplitudes) != len(self.periods):
            raise OptionError(f"needs one value for each of the {len(self.periods)} periods.", "amplitudes")
        return self

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        signal = np.zeros(samples)
        for period, amplitude in zip(self.periods, self.amplitudes or [1.0] * len(self.periods), strict=True):
            phase = rng.uniform(0, 360) if self.is_random() else 0.0
            signal += Sine(period=period, amplitude=amplitude, phase=phase).generate(samples, rng)
        return signal

    def is_random(self) -> bool:
        return self.phases == "random"

    def for_input(self, index: int, count: int) -> Self:
        return self.model_copy(
            update={"periods": [period * PERIOD_RATIO ** (index / count) for period in self.periods]}
        )


class Prbs(Signal):
    """A random binary signal, ±amplitude, drawn anew in each run."""

    amplitude: Positive = Field(default=1.0, description="The two levels are plus and minus this.")
    hold: int = Field(default=1, ge=1, le=MAX_HOLD, description="Samples for which each bit is held.")

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        bits = rng.random(samples // self.hold + 1) < 0.5
        return np.where(bits, self.amplitude, -self.amplitude)[np.arange(samples) // self.hold]


class Steps(Signal):
    """Steps to random levels, uniform between two bounds."""

    low: float = Field(default=-1.0, description="Lower bound.")
    high: float = Field(default=1.0, description="Upper bound.")
    hold: int = Field(default=20, ge=1, le=MAX_HOLD, description="Samples for which each level is held.")

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        levels = Uniform(low=self.low, high=self.high).generate(samples // self.hold + 1, rng)
        return levels[np.arange(samples) // self.hold]


class Stretch(Options):
    start: int = Field(default=0, ge=0, description="The first sample of this stretch.")
    signal: Signal = Field(description="Its time runs from the start of the whole input.")


class Piecewise(Signal):
    """One signal after another."""

    parts: list[Stretch] = Field(min_length=1, description="Each is {start, signal}; the first starts at 0.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        starts = [part.start for part in self.parts]
        if starts[0] != 0 or starts != sorted(set(starts)):
            raise OptionError("the parts must start at 0 and follow in order.", "parts")
        return self

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        signal = np.empty(samples)
        for part in self.parts:
            signal[part.start :] = part.signal.generate(samples, rng)[part.start :]
        return signal

    def is_random(self) -> bool:
        return any(part.signal.is_random() for part in self.parts)

    def check(self, samples: int, inputs: int) -> None:
        for index, part in enumerate(self.parts):
            try:
                part.signal.check(samples, inputs)
            except OptionError as error:
                raise OptionError(str(error), "parts", index, "signal", *error.path) from error

    def for_input(self, index: int, count: int) -> Self:
        parts = [Stretch(start=part.start, signal=part.signal.for_input(index, count)) for part in self.parts]
        return self.model_copy(update={"parts": parts})


@kernel
def _colour(signal: Array, pole: float, std: float) -> None:
    gain, last = std * (1.0 - pole * pole) ** 0.5, std * signal[0]
    signal[0] = last
    # Samples go in pairs, so that each waits only for the pair before it.
    for k in range(1, len(signal) - 1, 2):
        first, second = gain * signal[k], gain * signal[k + 1]
        signal[k] = pole * last + first
        signal[k + 1] = last = (pole * pole) * last + (pole * first + second)
    if len(signal) % 2 == 0:
        signal[-1] = pole * last + gain * signal[-1]
