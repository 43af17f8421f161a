"""The plant of the RS-RLS paper. Its stationary form is given there; the drifts are reconstructed."""

import numpy as np
from pydantic import Field

from sysid_cli.core.compilation import kernel
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Array, Truth
from sysid_cli.plants.linear._linear import DriftingPlant, with_norm
from sysid_cli.runtime.elementary import tanh

MAX_TAPS = 4096


class SigmoidFir(DriftingPlant):
    """y[k] = tanh(h·[u[k], u[k−1], ...]), with a random impulse response h in each run."""

    taps: int = Field(default=10, ge=1, le=MAX_TAPS, description="Length of h.")
    gain: float = Field(default=1.5, gt=0, description="Norm of h: larger means heavier saturation.")

    def simulate(self, inputs: dict[str, Array], samples: int, rng: np.random.Generator) -> Truth:
        def fresh() -> Array:
            return with_norm(rng.standard_normal(self.taps), self.gain)

        truth = self.respond(inputs["u"], fresh(), fresh, rng)
        _saturate(truth.output)
        return truth

    def regressors(self) -> Regressors:
        return Regressors(u=list(range(self.taps)))

    def is_random(self) -> bool:
        return True


@kernel
def _saturate(values: Array) -> None:
    """NumPy's tanh would take as long as a short filter takes to learn these samples."""
    for k in range(len(values)):
        values[k] = tanh(values[k])
