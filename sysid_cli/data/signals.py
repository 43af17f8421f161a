"""Input signals. Time k counts from 0."""

from abc import abstractmethod
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sysid_cli.core.compilation import kernel
from sysid_cli.core.errors import OptionError
from sysid_cli.core.options import Kind, Options
from sysid_cli.core.record import Array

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


class White(Signal):
    """Independent Gaussian samples."""

    std: Positive = Field(default=1.0, description="Standard deviation.")
    mean: float = Field(default=0.0, description="Mean.")

    def generate(self, samples: int, rng: np.random.Generator) -> Array:
        return self.mean + self.std * rng.standard_normal(samples)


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
        signal = self.std * rng.standard_normal(samples)
        _colour(signal, self.pole)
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

    def for_input(self, index: int, count: int) -> Self:
        parts = [Stretch(start=part.start, signal=part.signal.for_input(index, count)) for part in self.parts]
        return self.model_copy(update={"parts": parts})


@kernel
def _colour(signal: Array, pole: float) -> None:
    gain = (1.0 - pole * pole) ** 0.5
    for k in range(1, len(signal)):
        signal[k] = pole * signal[k - 1] + gain * signal[k]
