"""The delay equation of Mackey and Glass (Science 197, 1977)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from sysid_cli.core.compilation import helper, kernel
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Array, Truth

STEPS = 10  # of the integrator, in each sample

InitialValue = Annotated[float, Field(gt=0, le=1e6)]


class MackeyGlass(Plant):
    """The chaotic series dy/dt = 0.2·y(t − τ)/(1 + y(t − τ)¹⁰) − 0.1·y, sampled at t = 0, 1, 2..."""

    delay: int = Field(default=17, ge=1, le=100_000, description="τ: the series is chaotic from 17 on.")
    initial: InitialValue | tuple[InitialValue, InitialValue] = Field(
        default=1.2, description="y(0), or [low, high] to draw it anew in each run. Before that, y is 0."
    )

    def simulate(self, inputs: dict[str, Array], samples: int, rng: np.random.Generator) -> Truth:
        y = np.empty(samples)
        given = self.initial
        initial = rng.uniform(min(given), max(given)) if isinstance(given, tuple) else given
        _integrate(initial, np.zeros((self.delay * STEPS, 3)), y)
        return Truth(y)

    def regressors(self) -> Regressors:
        """Four values six samples apart, as is usual for this series."""
        return Regressors(y=[1, 7, 13, 19])

    def is_random(self) -> bool:
        return isinstance(self.initial, tuple)

    def input_names(self) -> list[str]:
        return []


@helper
def _feedback(y: float) -> float:
    return 0.2 * y / (1.0 + y**10)


@kernel
def _integrate(y: float, past: Array, out: Array) -> None:
    """Runge-Kutta of order 4. `past` is a ring with the feedback at the start, middle and end of each step."""
    h = 1.0 / STEPS
    for step in range(len(out) * STEPS):
        if step % STEPS == 0:
            out[step // STEPS] = y
        slot = past[step % len(past)]
        k1 = slot[0] - 0.1 * y
        k2 = slot[1] - 0.1 * (y + h / 2 * k1)
        k3 = slot[1] - 0.1 * (y + h / 2 * k2)
        k4 = slot[2] - 0.1 * (y + h * k3)
        end = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        middle = (y + end) / 2 + h / 8 * (k1 - (slot[2] - 0.1 * end))  # Hermite's cubic keeps the order
        slot[0], slot[1], slot[2] = _feedback(y), _feedback(middle), _feedback(end)
        y = end
