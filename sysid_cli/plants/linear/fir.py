"""A finite impulse response, such as an echo path or a channel."""

from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from sysid_cli.core.errors import OptionError
from sysid_cli.core.lags import Regressors
from sysid_cli.core.options import config_folder
from sysid_cli.core.record import Array, Truth
from sysid_cli.data.filtering import MAX_TAPS, Numerator
from sysid_cli.data.vectors import read_vector
from sysid_cli.plants.linear._linear import CurvedPlant, through, with_norm

RANDOM_ONLY = ("taps", "delay", "decay", "nonzero")
USUAL_TAPS = 10


class Fir(CurvedPlant):
    """y[k] = h·[u[k], u[k−1], ...], with the given weights h or with random ones in each run."""

    weights: Numerator | None = Field(
        default=None, description="h: a list, or a file that holds one row or one column. Random if not given."
    )
    taps: int | None = Field(default=None, ge=1, le=MAX_TAPS, description="Length of a random h. Default: 10.")
    delay: int | None = Field(default=None, ge=0, description="A random h starts with so many zeros.")
    decay: float | None = Field(
        default=None, gt=0, description="After its delay, a random h shrinks by a factor of e in so many taps."
    )
    nonzero: int | None = Field(default=None, ge=1, description="A random h keeps so many taps, at random places.")
    gain: float | None = Field(default=None, gt=0, description="Norm of h. Default: 1, or that of the given weights.")

    @field_validator("weights", mode="before")
    @classmethod
    def _from_file(cls, given: Any, info: ValidationInfo) -> Any:
        """The values take the name's place, so they travel to workers, and results follow edits to the file."""
        return read_vector(config_folder(info), given).tolist() if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in RANDOM_ONLY:
            if self.weights and getattr(self, name) is not None:
                raise OptionError("applies only to random weights. Remove it, or remove `weights`.", name)
        if (self.delay or 0) + (self.nonzero or 1) > self._length():
            raise OptionError(f"needs more than the {self._length()} taps.", "nonzero" if self.nonzero else "delay")
        return self

    def simulate(self, inputs: dict[str, Array], samples: int, rng: np.random.Generator) -> Truth:
        if self.weights is None:
            first = self._draw(self.gain or 1.0, rng)
        else:
            first = with_norm(np.array(self.weights), self.gain) if self.gain else np.array(self.weights)
        u = through(self.input_curve, inputs["u"], rng)
        linear = self.respond(u, first, lambda: self._draw(float(np.linalg.norm(first)), rng), rng)
        # Behind an input curve, the weights are not those of the input's lags.
        weights = None if self.input_curve else linear.weights
        return Truth(through(self.output_curve, linear.output, rng), weights=weights)

    def regressors(self) -> Regressors:
        return Regressors(u=list(range(self._length())))

    def is_random(self) -> bool:
        return self.weights is None or self.drifts_at_random()

    def _length(self) -> int:
        return len(self.weights) if self.weights else self.taps or USUAL_TAPS

    def _draw(self, norm: float, rng: np.random.Generator) -> Array:
        weights, delay = np.zeros(self._length()), self.delay or 0
        count = len(weights) - delay
        places = rng.choice(count, self.nonzero, replace=False) if self.nonzero else np.arange(count)
        envelope = np.exp((places.min() - places) / self.decay) if self.decay else 1.0
        weights[delay + places] = envelope * rng.standard_normal(len(places))
        return with_norm(weights, norm)
