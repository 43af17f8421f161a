"""Work for the workers that are idle during the survey: to compile, or load, the kernels that every search needs."""

import numpy as np

from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import Simulation, simulate

# What the survey itself needs comes last, so that two workers seldom wait for the same kernel.
IDENTIFIERS = ("least_squares", "persistence", "two_stage")
ROWS = 60


def warm_up(kind: str, outputs: int) -> Simulation:
    """Fits and runs a tiny model. A rollout is compiled for its number of outputs."""
    rng = np.random.default_rng(0)
    y = rng.standard_normal((ROWS, outputs)).cumsum(axis=0)
    record = Record(y=y, inputs={}, outputs=tuple(f"y{index}" for index in range(outputs)))
    identifier = SystemIdentifier.model_validate({"kind": kind})
    system = identifier.identify(record, Regressors(y=[1]).columns(record), rng)
    simulate(system, record, range(ROWS), horizon=1)
    return simulate(system, record, range(ROWS))
