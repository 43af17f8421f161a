"""Noise: a distribution, with a level, a colour and impulses."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from sysid_cli.core.errors import OptionError
from sysid_cli.core.options import Kind, Options
from sysid_cli.core.record import Array
from sysid_cli.data.filtering import Colour
from sysid_cli.data.randomness import standard_normal

LEVELS = ("snr_db", "std", "variance")
Shape = tuple[int, ...]  # (samples,), or (samples, outputs)


class Impulses(Options):
    """Gaussian impulses at random samples, on top of the background noise."""

    rate: float = Field(default=0.01, ge=0, le=1, description="The chance of an impulse at each sample.")
    ratio_db: float = Field(
        default=30.0, ge=-300, le=300, description="An impulse's power over the background's, in dB."
    )

    def generate(self, shape: Shape, rng: np.random.Generator) -> Array:
        """For a background of unit variance."""
        impulses, struck = np.zeros(shape), rng.random(shape) < self.rate
        impulses[struck] = 10 ** (self.ratio_db / 20) * rng.standard_normal(np.count_nonzero(struck))
        return impulses


class Noise(Kind):
    """Noise, which is white and Gaussian unless it names a kind or a colour. Give its level in one way."""

    snr_db: float | None = Field(
        default=None,
        ge=-300,
        le=300,
        description="The mean square of each noise-free output over the noise variance, in dB.",
    )
    std: float | None = Field(default=None, ge=0, le=1e100, description="Standard deviation.")
    variance: float | None = Field(default=None, ge=0, description="Variance.")
    enters: Literal["output", "equation"] = Field(
        default="output", description="Added to the measured output, or inside the equation and so fed back."
    )
    colour: Colour | None = Field(default=None, description="A filter {b, a}. The level is that of its output.")
    impulses: Impulses | None = Field(
        default=None, description="{rate, ratio_db}. The level and the noise floor are those without the impulses."
    )

    @classmethod
    def _build(cls, given: Any, handler: Callable[[Any], Self], info: ValidationInfo) -> Self:
        if cls is Noise and isinstance(given, dict):
            given = {"kind": "gaussian"} | given
        return super()._build(given, handler, info)

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = [name for name in LEVELS if getattr(self, name) is not None]
        if len(given) > 1:
            raise OptionError(f"{' and '.join(given)} both set the level: keep one.", given[-1])
        if not given and (self.colour or self.impulses or self.kind() != "gaussian"):
            raise OptionError(f"needs a level: give one of {', '.join(LEVELS)}.")
        return self

    @abstractmethod
    def generate(self, shape: Shape, rng: np.random.Generator) -> Array:
        """Samples of unit variance. The level, the colour and the impulses are applied afterwards."""

    def is_silent(self) -> bool:
        return self.snr_db is None and not self.std and not self.variance

    def variance_for(self, clean: Array) -> Array:
        """For each output."""
        if self.snr_db is not None:
            energy = clean @ clean if clean.ndim == 1 else np.square(clean).sum(axis=0)
            return energy / (len(clean) * 10 ** (self.snr_db / 10))
        return np.full(np.shape(clean)[1:], self.variance or (self.std or 0.0) ** 2)

    def draw(self, shape: Shape, variance: float | Array, rng: np.random.Generator) -> Array:
        """The whole noise, for a background of this variance."""
        longer = (shape[0] + self.colour.run_in(), *shape[1:]) if self.colour else shape
        noise = np.asarray(self.generate(longer, rng), float)
        if noise.shape != longer:
            raise ValueError(f"{self.kind()} gave noise of shape {noise.shape}, not {longer}")
        if self.colour:
            noise = np.apply_along_axis(self.colour.apply, 0, noise) / self.colour.gain()
        if self.impulses:
            noise = noise + self.impulses.generate(shape, rng)
        return variance**0.5 * noise


class Gaussian(Noise):
    """The normal distribution."""

    def generate(self, shape: Shape, rng: np.random.Generator) -> Array:
        return standard_normal(rng, shape)


class Uniform(Noise):
    """Uniform within ±√3 standard deviations."""

    def generate(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.uniform(-(3**0.5), 3**0.5, shape)


class Laplace(Noise):
    """The double exponential distribution."""

    def generate(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.laplace(0.0, 0.5**0.5, shape)


class Student(Noise):
    """Student's t distribution, scaled to the given variance."""

    dof: float = Field(default=3.0, gt=2, description="Degrees of freedom. For heavier tails, use alpha_stable.")

    def generate(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.standard_t(self.dof, shape) * ((self.dof - 2) / self.dof) ** 0.5


class AlphaStable(Noise):
    """A stable distribution. It has no variance, so the level sets its scale to std/√2, as for a Gaussian."""

    alpha: float = Field(default=1.5, ge=0.2, le=2, description="2 is Gaussian, and 1 is Cauchy.")
    beta: float = Field(default=0.0, ge=-1, le=1, description="Skewness, in the S1 parametrisation.")

    def generate(self, shape: Shape, rng: np.random.Generator) -> Array:
        from scipy.stats import levy_stable

        return np.asarray(0.5**0.5 * levy_stable.rvs(self.alpha, self.beta, size=shape, random_state=rng))
