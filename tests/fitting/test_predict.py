from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fitted import LINEAR, frame, median_model, member, sparse_model
from numpy.testing import assert_allclose, assert_array_equal
from support import coupled, invoke, plant_p

from sysid_cli import Diverged, ExtrapolationWarning, FittedModel, InputError
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import Simulation
from sysid_cli.data.measured import read_record
from sysid_cli.fitted.saved import median_of

NEW = plant_p(200, noise=0, seed=5)


@pytest.fixture(scope="module")
def exact():
    return sparse_model(plant_p(noise=0))


@pytest.fixture(scope="module")
def median():
    return median_model(plant_p())


def series_model(table, **lags):
    record = read_record(table, "load", time="when")
    return FittedModel.of([member(LINEAR, record, **lags)], record)


def test_a_free_run_follows_the_plant(exact):
    y = exact.simulate(frame(NEW))
    assert np.isnan(y[:2]).all()
    assert_allclose(y[2:], NEW.y[2:, 0], atol=1e-9)
    assert_array_equal(exact.simulate({"u": NEW.inputs["u"]}, initial=NEW.y[:2, 0]), y)
    assert_array_equal(exact.simulate(frame(NEW).to_numpy(), y=2, u=1), y)


@pytest.mark.parametrize("init", [1, 2, 4, 50])
@pytest.mark.parametrize("later", [1e9, np.nan])
def test_outputs_after_the_initial_rows_do_not_change_a_free_run(median, init, later):
    changed = frame(NEW)
    changed.loc[init:, "y"] = later
    y = median.simulate(frame(NEW), init=init)
    assert np.isfinite(y[init:]).all()
    assert_array_equal(median.simulate(changed, init=init), y)


def test_the_median_is_of_separate_simulations(median):
    alone = [replace(median, members=(each,)).simulate(frame(NEW), init=4) for each in median.members]
    assert_array_equal(median.simulate(frame(NEW)), np.median(alone, axis=0))


def test_a_member_is_left_out_once_it_diverges():
    runs = [Simulation(np.full(6, 1.0), None), Simulation(np.array([2, 2, 2, 2, np.nan, np.nan]), 4)]
    runs.append(Simulation(np.array([9, 9, *[np.nan] * 4]), 2))
    y, diverged_at = median_of(runs)
    assert_array_equal(y, [2, 2, 1.5, 1.5, np.nan, np.nan])
    assert diverged_at == 4


def test_a_horizon_restarts_from_measurements(exact):
    noisy = frame(plant_p(62, noise=0.3, seed=2))
    y = exact.predict(noisy, horizon=10)
    for start in range(2, 62, 10):
        assert_allclose(y[start : start + 10], exact.simulate(noisy[start - 2 : start + 10])[2:])


def test_rows_before_the_range_are_history(exact):
    assert_allclose(exact.simulate(frame(NEW), rows="150:"), NEW.y[150:, 0], atol=1e-9)


def test_a_hidden_state_follows_the_rows_before_the_range_as_far_back_as_a_gap():
    record, table = plant_p(), frame(plant_p(200, seed=5))
    model = FittedModel.of([member({"kind": "state_space", "states": 2}, record)], record)
    assert_allclose(model.simulate(table, rows="150:"), model.simulate(table, init=150)[150:], rtol=1e-12)
    assert not np.allclose(model.simulate(table, rows="150:"), model.simulate(table[148:])[2:], rtol=1e-9, atol=1e-12)
    table.loc[147, "u"] = np.nan
    assert_allclose(model.simulate(table, rows="150:"), model.simulate(table[148:])[2:], rtol=1e-12)


def test_no_prediction_spans_a_missing_input(exact):
    table = frame(NEW)
    table.loc[100, "u"] = np.nan
    result = exact.evaluate(table)
    assert list(np.flatnonzero(np.isnan(result.values))) == [0, 1, 101, 102]
    assert result.rmse < 1e-9


def test_inputs_beyond_the_training_range_are_reported(exact):
    table = frame(NEW)
    table.loc[[70, 90], "u"] = 1.5
    with pytest.warns(ExtrapolationWarning, match="'u' leaves its training range.* 2 rows from row 70"):
        exact.simulate(table)
    assert not exact.evaluate(frame(NEW)).excursions


@pytest.mark.filterwarnings("ignore::sysid_cli.ExtrapolationWarning")
def test_a_diverged_run_has_no_score(exact):
    table = pd.DataFrame({"u": np.full(100, 10.0), "y": 0.0})
    result = exact.evaluate(table)
    assert 2 < result.diverged_at < 20
    assert np.isnan(result.rmse)
    with pytest.raises(Diverged, match=f"row {result.diverged_at}"):
        exact.simulate(table)


def test_a_forecast_continues_the_series_and_its_calendar():
    when = pd.date_range("2024-03-01", periods=300, freq="h")
    table = pd.DataFrame({"when": when, "load": 10 + 3.0 * (when.hour == 8) + np.sin(0.37 * np.arange(300))})
    model = series_model(table[:250], y=[1, 2], calendar={"hour": "indicators"})
    assert_allclose(model.forecast(table[:260], 40), table["load"][260:], atol=1e-6)
    assert list(model.evaluate(table[:260], forecast=40).to_frame()["when"]) == list(when)
    with pytest.raises(InputError, match="--time"):
        model.forecast(table[["load"]], 1)
    with pytest.raises(InputError, match="time step of 3600"):
        model.forecast(table[::2], 1)


@pytest.mark.parametrize("frequency", ["MS", "ME", "QS", "W"])
def test_forecast_dates_follow_the_months(frequency):
    table = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=40, freq=frequency), "load": np.arange(40.0)})
    result = series_model(table, y=[1]).evaluate(table[:26], forecast=14)
    assert list(result.to_frame()["when"]) == list(table["when"])


@pytest.mark.parametrize(
    ("table", "options", "says"),
    [
        (frame(NEW)[["u"]], {}, "no column 'y'.*-y"),
        (frame(NEW)[["y"]], {}, "no column 'u'.*-u"),
        (frame(NEW).assign(y=np.nan), {}, "needs a measured 'y'"),
        (frame(NEW).assign(u=np.nan), {}, "'u' has no value"),
        (frame(NEW), {"init": 200}, "none is left"),
        (frame(NEW), {"u": ["u", "y"]}, "takes 1 input"),
        (frame(NEW), {"forecast": 3}, "future inputs"),
        (frame(NEW), {"horizon": 0}, "at least 1"),
    ],
)
def test_what_cannot_be_predicted_says_why(exact, table, options, says):
    with pytest.raises(InputError, match=says):
        exact.evaluate(table, **options)


def test_names_in_the_csv_stay_text_and_apart(tmp_path):
    record = Record(NEW.y[:, 0], {'=cmd("a,b")': NEW.inputs["u"]}, ("prediction",))
    sparse_model(record).evaluate(frame(record)).to_csv(tmp_path / "out.csv")
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["row", '\'=cmd("a,b")', "prediction (read)", "prediction"]


def test_the_command_writes_a_row_for_each_row_and_scores_the_measured_ones(tmp_path, exact):
    exact.save(tmp_path)
    table = frame(NEW).rename(columns={"u": "pump"})
    table.loc[120:, "y"] = np.nan
    table.to_csv(tmp_path / "new.csv", index=False)
    done = invoke("predict", ".", "new.csv", "-u", "pump", "--init", 20, cwd=tmp_path)
    assert "over 100 measured rows" in done.stdout, done.stderr
    assert (tmp_path / "predictions.csv").read_text().startswith("row,pump,y,prediction\n")
    written = pd.read_csv(tmp_path / "predictions.csv")["prediction"]
    assert_allclose(written, np.where(np.arange(200) < 20, np.nan, NEW.y[:, 0]), atol=1e-9)
    refused = invoke("predict", ".", "new.csv", "--out", "./new.csv", cwd=tmp_path)
    assert refused.returncode == 2
    assert "pump" in (tmp_path / "new.csv").read_text()


def test_the_plot_of_a_long_record_keeps_its_peaks_its_end_and_its_gap():
    table = frame(plant_p(40_003))
    table.loc[[12_345, 40_002], "y"], table.loc[20_000:20_100, "y"] = [9.0, -7.0], np.nan
    measured = sparse_model(plant_p(200)).evaluate(table).plot().axes[0].lines[0]
    drawn = dict(zip(*measured.get_data(), strict=True))
    assert len(drawn) < 10_000
    assert (drawn[12_345], drawn[40_002]) == (9.0, -7.0)
    in_gap = [value for row, value in drawn.items() if 20_000 <= row <= 20_100]
    assert in_gap and np.isnan(in_gap).all()


def test_long_names_stay_whole_apart_and_inside_the_plot():
    names = [f"Furnace zone {number} temperature (°C)" for number in (1, 2)], ["Burner 1 gas flow (m3/h)", "v"]
    record = coupled(200).renamed(*names)
    figure = FittedModel.of([member(LINEAR, record)], record).evaluate(frame(record)).plot()
    figure.draw_without_rendering()
    assert [" ".join(panel.get_ylabel().split()) for panel in figure.axes] == [*names[0], *names[1]]
    boxes = [panel.yaxis.label.get_window_extent() for panel in figure.axes]
    assert all(box.x0 >= 0 and box.count_overlaps(boxes) == 1 for box in boxes)
