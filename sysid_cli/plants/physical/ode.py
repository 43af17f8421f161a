"""A plant of differential equations that the user types."""

from dataclasses import replace
from typing import Any

import numpy as np

from sysid_cli.core.errors import Diverged
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Array, Truth
from sysid_cli.core.rollout import Rollout
from sysid_cli.plants.physical._accuracy import accurate, runs_of
from sysid_cli.plants.physical._block import OdeBlock
from sysid_cli.plants.physical._system import MOST_SUBSTEPS, Dynamics, OdeSystem

TOLERANCE, WORST = 1e-6, 1e-3  # shares of an output's spread: the error that is aimed at, and the most allowed
CHECKED_ROWS = 100  # over which that error is taken. In a chaotic plant any error grows, however small.
BLOWN_UP = 1e100


class OdePlant(OdeBlock, Plant):
    """Differential equations, as the `ode` identifier takes them. Inputs are held from one sample to the next."""

    def input_names(self) -> list[str]:
        return self.inputs()

    def output_names(self) -> list[str]:
        return list(self.outputs)

    def sample_time(self) -> float | None:
        return self.step

    def at_rest(self) -> bool:
        return False

    def default_input(self) -> dict[str, Any]:
        return {"kind": "steps"}

    def regressors(self) -> Regressors:
        lags = list(range(1, len(self.states) + 2))
        has_feedthrough = bool(self.inputs(self.outputs.values()))
        return Regressors(y=lags, u=[0, *lags] if has_feedthrough else lags)

    def simulate(self, inputs: dict[str, Array], samples: int, rng: np.random.Generator) -> Truth:
        dynamics = Dynamics.of(self, tuple(self.outputs), ())
        system = OdeSystem(dynamics=dynamics, step=self.step or 1.0, values=np.zeros(0))
        x = dynamics.input_rows(inputs, samples)
        runs = runs_of(x, np.full((samples, len(self.outputs)), np.nan), np.arange(samples))
        first = np.array([[self.initial[name].value if name in self.initial else 0.0 for name in self.states]])
        limits = np.outer([-BLOWN_UP, BLOWN_UP], np.ones(len(self.outputs)))
        integrator, error = accurate(Rollout(system, runs, limits, first), TOLERANCE, horizon=CHECKED_ROWS)
        if np.isinf(error):
            raise Diverged("the plant's equations blow up or have no value. Check their signs, and `initial`")
        if error > WORST / TOLERANCE:
            raise Diverged(f"the plant is too stiff or too fast for {MOST_SUBSTEPS} substeps a sample. Shorten `step`")
        y = Rollout(replace(system, integrator=integrator), runs, limits, first).predictions()
        return Truth(y[:, 0] if len(self.outputs) == 1 else y)
