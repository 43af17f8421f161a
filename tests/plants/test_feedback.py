"""A transfer function in closed loop."""

import numpy as np
import pytest
from scipy.signal import lfilter

from sysid_cli.core.interfaces import Plant
from sysid_cli.experiment.config.scenario import Scenario

PLANT = {"kind": "transfer_function", "b": [0, 1, 0.5], "a": [1, -1.5, 0.7]}


@pytest.mark.parametrize("enters", ["output", "equation"])
def test_the_input_is_the_reference_less_the_gain_times_the_noisy_output(enters):
    def signals(feedback):
        settings = {"plant": PLANT | {"feedback": feedback}, "noise": {"std": 0.5, "enters": enters}, "samples": 200}
        y, u = Scenario.model_validate(settings).case(0).train.record.signals.values()
        return y, u, y - lfilter(PLANT["b"], PLANT["a"], u)

    (_, reference, disturbance), (y, u, under_feedback) = signals(0), signals(0.15)
    np.testing.assert_allclose(u, reference - 0.15 * y, atol=1e-12)
    np.testing.assert_allclose(under_feedback, disturbance, atol=1e-12)


def test_an_unstable_loop_is_refused():
    with pytest.raises(ValueError, match="unstable"):
        Plant.model_validate(PLANT | {"feedback": 2})
