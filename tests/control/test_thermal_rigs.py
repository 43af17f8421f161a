"""Short tests of two coupled heaters, with radiation, sensor lag, drafts and quantisation. No form fits exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import identify

from sysid_cli import FittedModel, fit
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.record import Record
from sysid_cli.fitted.saved import Member

ROOM, KELVIN = 21.0, 273.15
HEATERS, SENSORS = ["q1", "q2"], ["t1", "t2"]


def temperatures(power, drafts=None):
    """An energy balance in steps of a second, from rest."""
    drafts, y = np.zeros(power.shape) if drafts is None else drafts, np.empty(power.shape)
    room = ROOM + KELVIN
    heater = sensor = np.full(2, room)
    for k, (percent, draft) in enumerate(zip(power, drafts, strict=True)):
        y[k], other = sensor - KELVIN, heater[::-1]
        watts = [0.01, 0.006] * percent + 6e-3 * (1 + draft) * (room - heater) + 5e-11 * (room**4 - heater**4)
        watts += 4e-3 * (other - heater) + 1e-11 * (other**4 - heater**4)
        heater, sensor = heater + watts / 2.2, sensor + (heater - sensor) / 18
    return y


def logged(seed, hold, first_step, rows=slice(0, 600)):
    """Each heater goes high and low in turn. The second begins later."""
    rng, power = np.random.default_rng(seed), np.zeros((1200, 2))
    for own, first in zip(power.T, (first_step, 102), strict=True):
        for count, row in enumerate(range(first, 1200, hold)):
            own[row:] = rng.uniform(0, 40) if count % 2 else rng.uniform(60, 100)
    drafts = lfilter([0.008], [1, -0.99], rng.standard_normal(power.shape), axis=0)
    y = np.round((temperatures(power, drafts) + 0.06 * rng.standard_normal(power.shape)) / 0.03) * 0.03
    return Record(y[rows], dict(zip(HEATERS, power[rows].T.copy(), strict=True)), tuple(SENSORS))


LOGS = {"from off": (200, 10), "switched on": (200, 0), "switched on, every 3 s": (60, 0, slice(0, 600, 3))}


def assert_physical(model):
    linear = model.linearize(at=dict.fromkeys(HEATERS, 0.0))
    assert [linear.at[name] for name in SENSORS] == pytest.approx([ROOM, ROOM], abs=1)
    middle = np.full((2000, 2), 50.0)
    gains = np.column_stack([temperatures(middle + step)[-1] - temperatures(middle - step)[-1] for step in np.eye(2)])
    # A draft can hide the weaker heater's effect on the other sensor, which is a fifth of the largest gain.
    np.testing.assert_allclose(model.linearize().gain, gains / 2, rtol=0.4, atol=0.1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("log", LOGS)
def test_a_process_model_has_the_rigs_gains_and_room_temperature_with_the_heaters_off(log, seed):
    identifier, record = SystemIdentifier.model_validate("process"), logged(seed, *LOGS[log])
    system = identify(identifier, record)
    assert ("switched on" in system.remark) == ("switched on" in log)
    assert_physical(FittedModel.of([Member(identifier, system)], record))


@pytest.mark.slow
@pytest.mark.parametrize("log", LOGS)
def test_so_has_the_default_fit(log):
    assert_physical(fit(pd.DataFrame(logged(3, *LOGS[log]).signals), SENSORS, HEATERS, jobs=1, progress=False))


@pytest.mark.parametrize("first", [3, 50, 420])
def test_a_log_that_begins_in_mid_response_is_not_taken_as_switched_on(first):
    u = np.repeat([80.0, 60, 95, 70, 90, 100, 75], 100)
    y = lfilter([0, 0.01], [1, -0.98], u) + 0.02 * np.random.default_rng(0).standard_normal(len(u))
    system = identify("process", Record(20 + y[first:], {"u": u[first:]}))
    assert "switched on" not in system.remark
    assert system.parameters()[0].value == pytest.approx(0.5, rel=0.02)


def test_a_step_from_a_working_point_in_the_second_row_is_not_taken_as_switched_on():
    u = np.r_[50.0, np.full(399, 70.0)]
    y = lfilter([0, 0.01], [1, -0.98], u - 50) + 0.05 * np.random.default_rng(0).standard_normal(len(u))
    assert identify("process", Record(y, {"u": u})).parameters()[0].value == pytest.approx(0.5, rel=0.02)


def test_a_drift_that_spoils_a_run_over_all_rows_does_not_disqualify_a_process_model():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 30), 20)
    drift = np.cumsum(0.003 * (np.arange(600) < 300) + 0.005 * rng.standard_normal(600))
    y = lfilter([0, 0.2], [1, -0.8], u) + drift
    model = fit({"y": y, "u": u}, "y", ["u"], model={"kind": "process", "order": 1}, jobs=1, progress=False)
    assert model.linearize().gain == pytest.approx(1, rel=0.02)
