"""White Gaussian noise."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sysid_cli.core.errors import OptionError
from sysid_cli.core.options import Options
from sysid_cli.core.record import Array


class Noise(Options):
    """White Gaussian noise. Give its level in one way, or in none for no noise."""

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

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = [name for name in ("snr_db", "std", "variance") if getattr(self, name) is not None]
        if len(given) > 1:
            raise OptionError(f"{' and '.join(given)} both set the level: keep one.", given[-1])
        return self

    def is_silent(self) -> bool:
        return self.snr_db is None and not self.std and not self.variance

    def variance_for(self, clean: Array) -> Array:
        """For each output."""
        if self.snr_db is not None:
            return np.mean(np.square(clean), axis=0) / 10 ** (self.snr_db / 10)
        return np.full(np.shape(clean)[1:], self.variance or (self.std or 0.0) ** 2)
