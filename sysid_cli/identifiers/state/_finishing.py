"""The last steps, from a trained network to one that can be used: all rows, its bounds and its observer."""

from dataclasses import replace

import numpy as np

from sysid_cli.core.record import Record
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import PredictionError
from sysid_cli.estimation.scaling import limits_of
from sysid_cli.estimation.training import Training
from sysid_cli.identifiers.state._convergence import Trainer, cautious_error, epoch_work, sample_of, states_on
from sysid_cli.identifiers.state._growth import FIRST_SAMPLE
from sysid_cli.identifiers.state._system import StateSystem, between

EPOCHS, TOLERANCE = 300, 2e-4
FEWEST_EPOCHS = 10  # with less work than so many take on all rows, a sample stands in for them
OBSERVED, OBSERVER_EPOCHS = 4000, 8  # the observer's gain is fitted on so many last rows
STATE_MARGIN = 0.5  # with a `margin`, each state is held this many spans from the values that it has had


def converged(system: StateSystem, train: Record, trainer: Trainer) -> StateSystem:
    """Trained on all rows, unless its run over them is then worse, as it can be with a state that starts wrong."""
    runs = Runs.of(system, train)
    rows = int(trainer.left / FEWEST_EPOCHS / epoch_work(system.shape, len(runs)) * len(runs))
    if rows < len(runs) and not system.shape.units:  # its start has learnt from more rows than that
        return system
    everything = sample_of(runs)
    trained = trainer.train(system, sample_of(runs, max(rows, FIRST_SAMPLE)), EPOCHS, TOLERANCE)
    return min(trained, system, key=lambda each: cautious_error(each, everything))


def usable(system: StateSystem, train: Record, bounded: bool) -> StateSystem:
    """With an observer, whose gain is trained on one-step error, and with bounds only if it is to be `bounded`."""
    count, bounds = system.shape.states, between(np.inf, system.bounds.shape[1])
    if bounded:
        states = states_on(system, Runs.of(system, train))[1][:, :count]
        bounds = system.bounds.copy()
        bounds[:, :count] = np.transpose([limits_of(each, STATE_MARGIN) for each in states.T])
    observer = replace(system.with_observer(), observer_only=True, bounds=bounds if bounded else system.bounds)
    error = PredictionError.of(observer, Runs.of(observer, train)[-OBSERVED:], system.y_scale)
    gain = Training(1, OBSERVER_EPOCHS, staged=False).run(error, decay=1.0).weights
    return replace(observer.with_theta(gain), observer_only=False, bounds=bounds)
