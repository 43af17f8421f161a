"""A linear plant with poles. With curves it is a Hammerstein, Wiener or Hammerstein-Wiener system."""

import numpy as np
from pydantic import Field

from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Array, Truth
from sysid_cli.data.filtering import Denominator, Numerator, divide, impulse_response
from sysid_cli.plants._linear import CurvedPlant, through, with_norm


class TransferFunction(CurvedPlant):
    """y = (B/A)·u, in powers of z⁻¹. A drift changes B, so the plant stays stable."""

    b: Numerator
    a: Denominator = Field(default=[1.0])

    def simulate(self, inputs: dict[str, Array], samples: int, rng: np.random.Generator) -> Truth:
        b, u = np.array(self.b), through(self.input_curve, inputs["u"], rng)
        moving = self.respond(u, b, lambda: with_norm(rng.standard_normal(len(b)), np.sqrt(b @ b)), rng)
        # With a drift or an input curve, no weights of the input's lags give the output.
        weights = None if self.drift or self.input_curve else impulse_response(tuple(self.b), tuple(self.a))[None]
        return Truth(through(self.output_curve, divide(moving.output, self.a), rng), weights=weights)

    def disturb(self, inputs: dict[str, Array], truth: Truth, noise: Array) -> Array:
        """Noise in the equation makes an ARX system. Behind an output curve, it is not fed back."""
        return truth.output + (noise if self.output_curve else divide(self.a[0] * noise, self.a))

    def regressors(self) -> Regressors:
        return Regressors(y=list(range(1, len(self.a))), u=list(range(len(self.b))))

    def is_random(self) -> bool:
        return self.drifts_at_random()
