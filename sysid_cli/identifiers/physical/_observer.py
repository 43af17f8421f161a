"""The observer, by which measurements correct the states: a fixed gain times each output's last error."""

from dataclasses import replace

import numpy as np

from sysid_cli.core.lags import complete_rows
from sysid_cli.core.record import Array, Record
from sysid_cli.core.rollout import Rollout
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.estimation.training import Training
from sysid_cli.identifiers.physical._bounded import Bounded
from sysid_cli.identifiers.physical._model import Diagnostics, PhysicalModel, columns_of
from sysid_cli.identifiers.physical._start import WINDOWS
from sysid_cli.identifiers.physical._start_learning import learnt_start, spreads_of
from sysid_cli.plants.physical._system import OdeSystem

MOST_ROWS = 0.75  # of those that the shortest window leaves
SHORT_RUN, LONG_RUN = 16, 256  # the limits on the length of the runs that train the observer
OBSERVED_ROWS, OBSERVER_EPOCHS = 2000, 10
# Runs that start within the record stray if their MSE is so many times that of the fit, and this share of the variance.
STRAYING, NOTICEABLE = 9.0, 0.01


def observed(fitted: Rollout, record: Record, scales: Array, diagnostics: Diagnostics) -> PhysicalModel:
    """The model for new data, given the fitted runs of the training record."""
    system, (y, states) = fitted.system, fitted.predictions_and_states()
    assert isinstance(system, OdeSystem)
    # A window must leave most rows of a short recording, and of one with gaps, to be predicted.
    counts = {each: complete_rows(record, columns_of(system, each)).sum() for each in WINDOWS}
    fitting = [each for each in WINDOWS if counts[each] > MOST_ROWS * counts[1] and each <= fitted.runs.horizon]
    start, gains = learnt_start(fitted, scales, max(fitting, default=1)), np.zeros((system.order, len(scales)))
    rough = PhysicalModel(
        **system.integrated_by(start.integrator).definition(), start=start, gains=gains, diagnostics=diagnostics
    )

    # The gains are trained on runs that start often, so that they also correct an error of the start.
    whole = Runs.of(rough, record)
    stages = [whole.restarted(min(max(whole.horizon // 4, SHORT_RUN), LONG_RUN)).thinned(OBSERVED_ROWS)]
    least = max(STRAYING * float(np.nanmean(np.square((fitted.runs.y - y) / scales))), NOTICEABLE)
    if fitted.runs.horizon < whole.horizon:  # an unstable plant needs a first observer before it can run for long
        stages.insert(0, whole.restarted(SHORT_RUN).thinned(OBSERVED_ROWS))
    elif PredictionError.of(rough, stages[0], scales).mse(rough.theta) > least:
        remark = "a few rows hardly show the states, so a free run may stray unless it starts as the training rows do"
        diagnostics = diagnostics._replace(remark="; ".join(filter(None, [diagnostics.remark, remark])))
        stages = [whole]
    for runs in stages:
        rough = _with_gains(rough, runs, scales, spreads_of(states))
    return replace(rough, integrator=system.integrator, diagnostics=diagnostics)


def _with_gains(model: PhysicalModel, runs: Runs, scales: Array, spreads: Array) -> PhysicalModel:
    """Trained on one-step error, with the parameters held."""
    if not runs.scored.any():
        return model
    units = np.append(np.zeros_like(model.values), spreads[:, None] / scales)
    directions, unbounded = np.diag(units)[:, len(model.values) :], np.full(model.gains.size, np.inf)
    error = PredictionError.of(model, runs, scales, Parametrisation.linear(model.theta, directions))
    training = Training(1, OBSERVER_EPOCHS, optimiser=Bounded(-unbounded, unbounded, 1.0), staged=False)
    return model.with_theta(training.run(error, decay=1.0).system.theta)
