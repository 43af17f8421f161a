"""The plant of the RS-RLS paper. Its stationary form is given there; the two drifts are reconstructed."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from sysid_cli.core.interfaces import Plant
from sysid_cli.core.lags import Regressors
from sysid_cli.core.options import Kind
from sysid_cli.core.record import Array, Truth

MAX_TAPS = 4096


class Drift(Kind):
    """How the impulse response changes over time."""

    @abstractmethod
    def weights(self, draw: Callable[[], Array], samples: int, rng: np.random.Generator) -> Array:
        """One row for each sample. `draw` gives a fresh impulse response."""


class RandomWalk(Drift):
    """Every tap takes a Gaussian step at every sample."""

    std: float = Field(default=0.0015, ge=0, description="Standard deviation of one step.")

    def weights(self, draw: Callable[[], Array], samples: int, rng: np.random.Generator) -> Array:
        first = draw()
        steps = rng.normal(0.0, self.std, (samples, len(first)))
        steps[0] = first
        return np.cumsum(steps, axis=0, out=steps)


class Abrupt(Drift):
    """A new impulse response is drawn once."""

    at: int | None = Field(default=None, ge=1, description="The first sample of the new plant; by default half-way.")

    def moment(self, samples: int) -> int:
        return min(self.at or samples // 2, samples)

    def weights(self, draw: Callable[[], Array], samples: int, rng: np.random.Generator) -> Array:
        return np.repeat([draw(), draw()], [self.moment(samples), samples - self.moment(samples)], axis=0)


class SigmoidFir(Plant):
    """y[k] = tanh(h·[u[k], u[k−1], ...]), with a random impulse response h in each run."""

    taps: int = Field(default=10, ge=1, le=MAX_TAPS, description="Length of h.")
    gain: float = Field(default=1.5, gt=0, description="Norm of h: larger means heavier saturation.")
    drift: Drift | None = Field(default=None, description="random_walk or abrupt; stationary if not given.")

    def simulate(self, inputs: dict[str, Array], samples: int, rng: np.random.Generator) -> Truth:
        def draw() -> Array:
            direction = rng.standard_normal(self.taps)
            return direction * (self.gain / np.sqrt(direction @ direction))

        if self.drift is None:
            weights = draw()[None]
            linear = np.convolve(inputs["u"], weights[0])[:samples]
        else:
            weights = self.drift.weights(draw, samples, rng)
            padded = np.concatenate([np.zeros(self.taps - 1), inputs["u"]])
            linear = np.einsum("ij,ij->i", sliding_window_view(padded, self.taps)[:, ::-1], weights)
        return Truth(np.tanh(linear), weights=weights)

    def regressors(self) -> Regressors:
        return Regressors(u=list(range(self.taps)))

    def is_random(self) -> bool:
        return True

    def _own_changes(self, samples: int) -> int | None:
        return self.drift.moment(samples) if isinstance(self.drift, Abrupt) else None
