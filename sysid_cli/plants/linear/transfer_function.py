"""A linear plant with poles. With curves it is a Hammerstein, Wiener or Hammerstein-Wiener system."""

from itertools import zip_longest
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sysid_cli.core.errors import OptionError
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Array, Truth
from sysid_cli.data.filtering import MAX_RADIUS, Denominator, Numerator, convolve, divide, impulse_response
from sysid_cli.plants.linear._linear import CurvedPlant, through, with_norm


class TransferFunction(CurvedPlant):
    """y = (B/A)·u, in powers of z⁻¹. A drift changes B, so the plant stays stable."""

    b: Numerator
    a: Denominator = Field(default=[1.0])

    feedback: float = Field(
        default=0.0, description="Closes the loop: u is the config's input less this gain times the noisy output."
    )

    @model_validator(mode="after")
    def _check_loop(self) -> Self:
        if self.feedback and (self.drift or self.input_curve or self.output_curve):
            raise OptionError("needs a plant with no drift and no curves.", "feedback")
        if self.feedback and (not (loop := self._loop())[0] or np.abs(np.roots(loop)).max(initial=0.0) > MAX_RADIUS):
            raise OptionError("makes the loop unstable. Try a smaller gain.", "feedback")
        return self

    def has_controller(self) -> bool:
        return bool(self.feedback)

    def in_closed_loop(self, inputs: dict[str, Array], disturbance: Array) -> dict[str, Array]:
        return {"u": divide(convolve(np.array(self.a), inputs["u"] - self.feedback * disturbance), self._loop())}

    def _loop(self) -> list[float]:
        """A + feedback·B."""
        return [a + self.feedback * b for a, b in zip_longest(self.a, self.b, fillvalue=0.0)]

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
