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
from sysid_cli.identifiers.physical._model import Findings, PhysicalModel, columns_of
from sysid_cli.identifiers.physical._start import WINDOWS
from sysid_cli.identifiers.physical._start_learning import learnt_start, spreads_of
from sysid_cli.plants.physical._system import OdeSystem

# The gains are trained on runs that start often, so that they also correct an error of the start. An unstable plant,
# which was fitted in short runs, needs a first observer before it can run for long.
SHORT_RUN, LONG_RUN = 16, 256
VAGUE = 0.4  # the error of a first state, over its spread
OBSERVED_ROWS, OBSERVER_EPOCHS = 2000, 10


def observed(fitted: Rollout, record: Record, scales: Array, findings: Findings) -> PhysicalModel:
    """The model for new data, given the fitted runs of the training record."""
    system, states = fitted.system, fitted.predictions_and_states()[1]
    assert isinstance(system, OdeSystem)
    # A window must leave most rows of a short recording, and of one with gaps, to be predicted.
    counts = {each: complete_rows(record, columns_of(system, each)).sum() for each in WINDOWS}
    fitting = [each for each in WINDOWS if counts[each] > 0.75 * counts[1] and each <= fitted.runs.horizon]
    (start, errors), gains = (
        learnt_start(fitted, scales, max(fitting, default=1)),
        np.zeros((system.order, len(scales))),
    )
    if vague := [
        name for (name, _), far in zip(system.dynamics.states, errors > VAGUE * spreads_of(states), strict=True) if far
    ]:
        remark = f"a few rows hardly show {', '.join(vague)}, so a run that starts from another state may stray"
        findings = findings._replace(remark="; ".join(filter(None, [findings.remark, remark])))
    model = PhysicalModel(**system.definition(), start=start, gains=gains, findings=findings)
    horizons = [SHORT_RUN] * (fitted.runs.horizon < LONG_RUN) + [LONG_RUN]
    rough = _with_gains(replace(model, integrator=start.integrator), record, scales, spreads_of(states), horizons)
    return replace(model, gains=rough.gains)


def _with_gains(
    model: PhysicalModel, record: Record, scales: Array, spreads: Array, horizons: list[int]
) -> PhysicalModel:
    """Trained on one-step error, with the parameters held."""
    units = np.append(0 * model.values, spreads[:, None] / scales)
    directions, unbounded = np.diag(units)[:, len(model.values) :], np.full(model.gains.size, np.inf)
    whole = Runs.of(model, record)
    for horizon in horizons:
        if (runs := whole.restarted(horizon).thinned(OBSERVED_ROWS)).scored.any():
            error = PredictionError.of(model, runs, scales, Parametrisation.linear(model.theta, directions))
            training = Training(1, OBSERVER_EPOCHS, optimiser=Bounded(-unbounded, unbounded, 1.0), staged=False)
            model = model.with_theta(training.run(error, decay=1.0).system.theta)
    return model
