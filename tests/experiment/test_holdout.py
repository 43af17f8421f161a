"""The holdout protocol, with sparse models."""

from dataclasses import replace

import numpy as np
import pytest
from support import P_LAGS, finish, fit, plant_p, rows_of, run, run_row_model

from sysid_cli.core.errors import InputError
from sysid_cli.experiment.config.plan import load_plan
from sysid_cli.experiment.execution.runner import run_plan
from sysid_cli.report.figures import size_paths, term_choices
from sysid_cli.report.tables import equations, sparsity
from sysid_cli.results.stored import Results

P = """
    runs: 3
    samples: 600
    plant: {kind: equation, equation: "0.5*y[k-1] + 0.8*u[k-2] + 0.3*u[k-1]*y[k-1]"}
    input: uniform
    noise: {std: 0.01, enters: equation}
    identifiers:
      Sparse: {kind: two_stage, terms: 3}
"""


def test_each_way_of_predicting_has_its_own_score(tmp_path):
    trials = run(tmp_path, P, "evaluate.horizon=2", "runs=20").trials
    assert trials["recovered"].eq(1).all()
    # An error is carried on with the gain 0.5 + 0.3u, whose mean square is 0.28.
    expected = {"one_step_mse": 1, "k_step_mse": 1 + 0.28 / 2, "free_run_mse": 1 / (1 - 0.28)}
    assert {name: trials[name].mean() / 1e-4 for name in expected} == pytest.approx(expected, rel=0.06)


def test_a_free_run_that_blows_up_is_diverged_and_keeps_its_one_step_score(tmp_path):
    # A cubic fitted to small outputs of this plant is unstable for large ones.
    results = run(
        tmp_path,
        P,
        "plant.equation=tanh(y[k-1]) + u[k-1]",
        "input={kind: uniform, low: -0.2, high: 0.2}",
        "evaluate.test_input={kind: uniform, low: -3, high: 3}",
        "basis={kind: polynomial, degree: 3}",
    )
    trials = results.trials
    assert trials["status"].eq("diverged").all()
    assert trials["free_run_mse"].isna().all()
    assert np.isfinite(trials["one_step_mse"]).all()
    assert trials["message"].tolist() == [f"free_run blew up at sample {at:.0f}" for at in trials["diverged_at"]]
    predictions = results.table("predictions")
    assert predictions["free_run"].isna().tolist() == (predictions["step"] >= trials["diverged_at"][0]).tolist()


def test_a_record_that_starts_far_from_zero_runs_from_its_measured_lags():
    record = plant_p(noise=0)
    model = fit("frols", rows_of(replace(record, y=record.y[:, 0] + 500)))
    late = replace(record, y=record.y[700:, 0] + 500, inputs={"u": record.inputs["u"][700:]})
    blind = replace(late, y=np.where(np.arange(300) < 2, late.y[:, 0], 499.0))
    y = run_row_model(model, blind, P_LAGS.columns(late), range(300)).y
    assert np.isnan(y[:2]).all()
    np.testing.assert_allclose(y[2:], late.y[2:, 0], rtol=0, atol=1e-9)


def test_a_fit_that_stops_short_says_so_in_its_trial(tmp_path):
    trials = run(tmp_path, P, "basis=linear", "identifiers.Sparse.terms=7").trials
    assert trials["size"].eq(3).all()
    assert trials["message"].str.contains("stopped at 3 of the 7 terms").all()


def test_a_pool_that_is_too_large_is_refused_before_any_trial(tmp_path):
    with pytest.raises(InputError, match=r"1,000,000,000 terms.*Lower `memberships`"):
        finish(tmp_path, P, "basis={kind: neuro_fuzzy, memberships: 1000}")
    assert not (tmp_path / "results").exists()


def test_the_papers_experiment_and_its_report(tmp_path):
    plan = load_plan("fblar_bases", ["runs=2", "identifiers.*.max_terms=14"])
    results = Results(run_plan(plan, tmp_path, 1, progress=False).folder)
    assert results.trials["noise_variance"].round(4).eq(0.0031).all()

    paths = results.table("paths").set_index(["identifier", "basis", "identifiers.*.terms", "run", "size"])["train_mse"]
    assert len(paths["FB-LAR"]) == 4 * 2 * 2 * 15
    assert (paths["FB-LAR"] <= paths["LAR"]).all()

    [table], [typical] = sparsity.make(results), equations.make(results)
    assert len(table.rows) == len(typical.rows) == 4 * 2 * 7  # pools, sizes and selectors
    assert all(row[-1].startswith("y[k] = ") for row in typical.rows)
    names = [plate.name for module in (size_paths, term_choices) for plate in module.make(results)]
    assert names == ["test_error_against_size", "training_error_against_size", "term_choices"]
