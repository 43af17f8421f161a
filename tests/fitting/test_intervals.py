import numpy as np
import pandas as pd
import pytest
from fitted import LINEAR, frame, median_model, member
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, coupled, invoke, plant_p

from sysid_cli import FittedModel, InputError, load
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import simulate
from sysid_cli.evaluation.calibration import HeldOut
from sysid_cli.evaluation.splits import Part, hold_out


def first_order(pole, samples, seed=0, gain=1.0, noise=None):
    """y[k] = pole·y[k−1] + gain·u[k−1] + noise of 0.1. With no gain it is a series."""
    rng = np.random.default_rng(seed)
    u, y = rng.uniform(-1, 1, samples), 0.1 * rng.standard_normal(samples) if noise is None else noise.copy()
    for k in range(1, samples):
        y[k] += pole * y[k - 1] + gain * u[k - 1]
    return Record(y, {"u": u} if gain else {})


def linear(record, folds=5, **lags):
    """A least-squares model, calibrated as `fit` does it."""
    lags, horizon = lags or {"y": [1], "u": [1]}, None if record.inputs else 1
    model = FittedModel.of([only := member(LINEAR, record, **lags)], record, only)
    if not folds:
        return model.with_intervals(record)
    rows, predictions = tuple(np.array_split(np.arange(model.lag, len(record)), folds)), []
    for fold in rows:
        span = range(fold[0], fold[-1] + 1)
        system = member(LINEAR, hold_out(Part(record, range(len(record))), span).train.record, **lags).system
        predictions.append(simulate(system, record, span, horizon).y[fold])
    return model.with_intervals(record, HeldOut(record, rows, predictions, horizon))


def empty_after(table, rows):
    return table.assign(y=table["y"].where(table.index < rows))


@pytest.mark.parametrize(("level", "deviations"), [(0.5, 0.6745), (0.95, 1.96), (0.98, 2.326)])
def test_the_widths_are_those_of_the_theory(level, deviations):
    found = linear(first_order(0.9, 30_000)).evaluate(empty_after(frame(first_order(0.9, 200)), 1), interval=level)
    expected = deviations * 0.1 * np.sqrt(np.cumsum(0.81 ** np.arange(199)))
    assert_allclose((found.upper - found.lower)[1:] / 2, expected, rtol=0.12)
    assert (np.diff(found.half_widths[1:, 0]) >= 0).all()


def test_the_forecast_of_a_random_walk_widens_without_end():
    models, leads = [linear(first_order(1.0, 3000, seed, gain=0)) for seed in range(9)], np.array([1, 10, 100, 10_000])
    widths = [each.evaluate({"y": [0.0]}, forecast=10_000, interval=0.95).half_widths[leads, 0] for each in models]
    assert_allclose(np.median(widths, axis=0), 0.196 * np.sqrt(leads), rtol=0.3)


@pytest.mark.parametrize("horizon", [None, 1, 24])
@pytest.mark.parametrize("plant", ["nonlinear", "slow", "heavy tails"])
def test_the_interval_holds_its_share_of_new_rows(plant, horizon):
    def make(samples, seed):
        if plant == "heavy tails":
            return first_order(0.7, samples, seed, noise=np.random.default_rng(seed).standard_t(3, samples) / 10)
        return plant_p(samples, seed=seed) if plant == "nonlinear" else first_order(0.9, samples, seed)

    models = [linear(make(2000, seed), y=[1, 2], u=[1, 2]) for seed in range(5)]
    shares = [model.evaluate(frame(make(4000, 9)), horizon, interval=0.95).coverage for model in models]
    assert min(shares) > 0.9
    assert max(shares) < 0.98


@pytest.mark.parametrize("folds", [0, 5])
def test_a_model_that_fitted_the_noise_is_not_believed(folds):
    """With 25 weights on 70 rows, the training errors alone would give an interval that holds about 80%."""
    lags = {"u": list(range(24))}
    models = [linear(first_order(0.0, 93, seed), folds, **lags) for seed in range(20)]
    shares = [model.evaluate(frame(first_order(0.0, 1000, 99)), interval=0.95).coverage for model in models]
    assert 0.92 < np.mean(shares) < 0.99
    assert models[0].calibration.held_out == bool(folds)


def test_a_single_step_test_gives_an_interval():
    def step_test(seed):
        u, k = np.repeat([0.0, 1.0], [15, 45]), np.arange(60)
        noise = 0.02 * np.random.default_rng(seed).standard_normal(60)
        return Record(1 - 0.8 ** np.maximum(k - 15, 0) + noise, {"u": u})

    shares = [linear(step_test(n), 0).evaluate(frame(step_test(99 + n)), interval=0.95).coverage for n in range(20)]
    assert 0.9 < np.mean(shares) < 0.98


def test_the_band_follows_measured_errors_and_never_looks_ahead():
    model, noise = linear(first_order(0.5, 1000)), 0.1 * np.random.default_rng(1).standard_normal(2000)
    calm, rough = (frame(first_order(0.5, 2000, noise=noise * np.repeat([1, by], 1000))) for by in (1, 3))
    for horizon in (None, 1, 8):
        before, after = (model.evaluate(table, horizon, interval=0.95) for table in (calm, rough))
        assert_array_equal(before.upper[: 1001 if horizon else None], after.upper[: 1001 if horizon else None])
        assert after.coverage > 0.92 or horizon is None


def test_the_lead_counts_from_the_last_measurement():
    model, table = linear(first_order(0.9, 3000)), frame(first_order(0.9, 14))
    table.loc[[3, 4], "y"], table.loc[9, "u"] = np.nan, np.nan
    one_step, free = (model.evaluate(table, horizon, interval=0.9) for horizon in (1, None))
    assert one_step.leads[1:8, 0].tolist() == [1, 1, 1, 2, 3, 1, 1]
    assert one_step.half_widths[5] > 1.3 * one_step.half_widths[2]
    assert free.leads[[1, 9, 11, 13], 0].tolist() == [1, 9, 1, 3]
    assert_array_equal(np.isnan(free.lower), np.isnan(free.values))


def test_the_error_by_lead_and_the_fit():
    table = frame(first_order(0.9, 2001, seed=1))
    found = linear(first_order(0.9, 500)).evaluate(table, 4, interval=0.95)
    errors = (table["y"].to_numpy() - found.values)[1:]
    assert_allclose(found.by_lead()["rmse"], np.sqrt(np.mean(errors.reshape(-1, 4) ** 2, axis=0)))
    assert found.by_lead()["coverage"].mean() == pytest.approx(found.coverage)
    assert found.fit_percent == pytest.approx(100 * (1 - np.sqrt(np.mean(errors**2)) / np.std(table["y"][1:])))


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e6)])
def test_units_do_not_matter(scale, offset):
    record = first_order(0.8, 300)
    moved = Record(scale * record.y + offset, record.inputs)
    assert_allclose(linear(moved).calibration.half_widths, scale * linear(record).calibration.half_widths, rtol=1e-3)


def test_an_exact_model_has_a_thin_band_that_holds():
    found = linear(first_order(0.5, 200, noise=np.zeros(200))).evaluate(
        frame(first_order(0.5, 200, 1, noise=np.zeros(200))), 1, interval=0.95
    )
    assert found.coverage > 0.9
    assert found.half_widths.max() < 1e-6


def test_several_outputs_have_a_band_each():
    found = linear(coupled(), y=[1], u=[1, 2]).evaluate(frame(coupled(seed=1)), 3, interval=0.95)
    assert list(found.to_frame())[-4:] == ["lower_a", "lower_b", "upper_a", "upper_b"]
    assert ((found.coverage > 0.9) & (found.coverage < 0.98)).all()
    assert found.by_lead().loc[("b", 3), "rmse"] > 3 * found.by_lead().loc[("a", 1), "rmse"]
    assert len(found.plot().axes) == 4


def test_the_equation_has_its_own_interval_and_both_are_saved(tmp_path):
    record, table = plant_p(), frame(plant_p(seed=1))
    model = median_model(record).with_intervals(record)
    model.save(tmp_path)
    for pick in (lambda each: each, FittedModel.readable):
        saved, again = (pick(each).evaluate(table, interval=0.95) for each in (model, load(tmp_path)))
        assert_array_equal(again.upper, saved.upper)
        assert 0.9 < again.coverage < 0.98


def test_a_model_of_format_1_needs_data_to_calibrate_it():
    stored = ROOT / "tests/fitting/stored"
    model = load(stored / "model_v1.json")
    with pytest.raises(InputError, match="--calibrate"):
        model.evaluate(stored / "model_v1.csv", interval=0.95)
    new, newer = (frame(plant_p(seed=n)).rename(columns={"u": "pump", "y": model.output}) for n in (1, 2))
    new["when"] = newer["when"] = pd.date_range("2024-01-01", periods=len(new), freq="h")
    assert 0.9 < model.calibrated(new).evaluate(newer, interval=0.95).coverage < 0.98


@pytest.mark.parametrize("interval", [0, 1, 95, np.nan])
def test_an_interval_is_a_probability(interval):
    with pytest.raises(InputError, match="between 0 and 1"):
        linear(first_order(0.5, 100)).evaluate(frame(first_order(0.5, 50)), interval=interval)


def test_the_command_writes_bounds_a_table_and_a_figure(tmp_path):
    linear(first_order(0.9, 300)).save(tmp_path)
    frame(first_order(0.9, 100, 1)).rename(columns={"y": r"$\bad{$"}).to_csv(tmp_path / "new.csv", index=False)
    options = ["-y", 2, "--horizon", 3, "--interval", 0.9, "--calibrate", "new.csv", "--plot", "figures/band.svg"]
    done = invoke("predict", ".", "new.csv", *options, cwd=tmp_path)
    assert all(words in done.stdout for words in (", fit ", "The 90% interval holds", "Lead  Rows")), done.stderr
    assert list(pd.read_csv(tmp_path / "predictions.csv"))[-3:] == ["prediction", "lower", "upper"]
    assert "90% interval" in (tmp_path / "figures/band.svg").read_text()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [1500, 40_000])
@pytest.mark.parametrize("dirt", ["missing outputs", "missing inputs", "short recordings", "outliers"])
def test_a_dirty_record_calibrates_like_a_clean_one(dirt, samples):
    clean, rng = first_order(0.8, samples), np.random.default_rng(1)
    y, u, few = clean.y.copy(), clean.inputs["u"].copy(), rng.random(samples) < 0.004
    y[few] += {"missing outputs": np.nan, "outliers": 100.0}.get(dirt, 0.0)
    u[few] += np.nan if dirt == "missing inputs" else 0.0
    dirty = Record(y, {"u": u}, breaks=tuple(range(30, samples, 30)) if dirt == "short recordings" else ())
    model = linear(clean, 0)
    leads = np.array([[1], [5], [1000]])
    assert_allclose(model.with_intervals(dirty).calibration.at(0.9, leads), model.calibration.at(0.9, leads), rtol=0.25)
