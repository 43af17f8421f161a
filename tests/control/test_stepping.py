"""The pure step against the rollout, and its Jacobians against differences of itself."""

import numpy as np
import pandas as pd
import pytest
from fitted import LINEAR, SPARSE, frame, median_model, member
from support import coupled, plant_p

from sysid_cli import FittedModel, InputError
from sysid_cli.core.record import Record

STATE_SPACE = {"kind": "state_space", "epochs": 3}


def model_and_record(case):
    record = coupled(300) if case == "two outputs" else plant_p(300)
    if case == "ensemble":
        return median_model(record), record
    return FittedModel.of([member(STATE_SPACE if case == "hidden state" else SPARSE, record)], record), record


CASES = pytest.mark.parametrize("case", ["two outputs", "ensemble", "hidden state"])


@CASES
@pytest.mark.parametrize("horizon", [None, 1])
def test_stepping_repeats_the_rollout(case, horizon):
    model, record = model_and_record(case)
    state, u = model.initial_state(frame(record.head(250))), np.column_stack(list(record.inputs.values()))
    assert len(state) == len(model.state_names)
    predictions = []
    for k in range(250, 300):
        before = state.copy()
        y, following = model.advance(state, u[k], record.y[k] if horizon else None)
        assert np.array_equal(state, before)
        predictions.append(y)
        state = following
    assert predictions == pytest.approx(model.run(record, range(250, 300), horizon).y[250:], abs=1e-10)


@CASES
def test_jacobians_are_the_slopes_of_the_step(case):
    model, record = model_and_record(case)
    state, u = model.initial_state(frame(record)), np.full(len(model.inputs), 0.3)
    a, b, c, d = model.jacobians(state, u)

    def results(point):
        return np.concatenate(model.advance(point[: len(state)], point[len(state) :])[::-1])

    point = np.append(state, u)
    slopes = [(results(point + move) - results(point - move)) / 2e-6 for move in 1e-6 * np.eye(len(point))]
    assert np.block([[a, b], [c, d]]) == pytest.approx(np.transpose(slopes), abs=1e-6)


def test_the_layout_of_the_state():
    model, record = model_and_record("two outputs")
    assert model.state_names == [f"{name}[k-{lag}]" for name in "uvab" for lag in (1, 2)]
    assert model.initial_state(frame(record)) == pytest.approx([record.signals[n][-k] for n in "uvab" for k in (1, 2)])


def test_a_steady_state_stays():
    model, _ = model_and_record("ensemble")
    state = model.steady_state({"u": 0.4})
    assert model.advance(state, 0.4)[1] == pytest.approx(state, abs=1e-9)
    with pytest.raises(InputError, match="`u` needs 1 values, not 2"):
        model.advance(state, [1, 2])


def test_a_calendar_model_steps_with_the_time():
    time = pd.date_range("2024-01-01", periods=200, freq="h")
    y = np.sin(2 * np.pi * time.hour.to_numpy() / 24) + 0.1 * np.random.default_rng(0).standard_normal(200)
    record = Record(y, time=time.to_numpy(), time_name="t", step=3600.0)
    model = FittedModel.of([member(LINEAR, record, y=[1], calendar=["hour"])], record)
    state = model.initial_state(pd.DataFrame({"t": time, "y": y})[:199])
    assert model.advance(state, time=time[199])[0] == pytest.approx(model.run(record, range(199, 200)).y[199])
    with pytest.raises(InputError, match="needs the `time`"):
        model.advance(state)
