import numpy as np
import pandas as pd
import pytest
from processes import PLUGIN, assert_same
from support import SMALL, finish, invoke, run, sysid, write

from sysid_cli.core.lags import regressions
from sysid_cli.experiment.config.plan import load_plan
from sysid_cli.results.stored import Results


def test_tables_match_a_direct_computation(tmp_path):
    results, [point] = run(tmp_path, SMALL, "runs=11"), load_plan(tmp_path / "trial.yaml").points
    method, curves = point.candidates["RS"][0].method, {"mse": [], "emse": [], "msd": []}
    for number in range(11):
        record, _, truth = point.study.scenario.case(number).test
        rows = regressions(record, method.regressors.columns(record))[0]
        model, predictions, weights = method.identifier.start(rows.columns, None), [], []
        for k in range(200):
            weights.append(model.weights.copy())
            predictions.extend(model.learn(rows.x[k : k + 1], rows.y[k : k + 1]))
        curves["mse"].append((record.y[:, 0] - predictions) ** 2)
        curves["emse"].append((truth.output[:, 0] - predictions) ** 2)
        curves["msd"].append(((truth.weights - weights) ** 2).sum(axis=1))
    stored, trials = (results.rows(table, results.points[0], "RS") for table in ("curves", "trials"))
    assert stored["step"].tolist() == list(range(200))
    for name, values in curves.items():
        np.testing.assert_allclose(stored[name], np.mean(values, axis=0), rtol=1e-6)
        np.testing.assert_allclose(stored[f"{name}_se"], np.std(values, axis=0, ddof=1) / 11**0.5, 1e-6, 1e-7)
        np.testing.assert_allclose(trials[f"steady_{name}"], np.array(values)[:, 150:].mean(axis=1), rtol=1e-6)
    np.testing.assert_allclose(trials["transient_emse"], np.array(curves["emse"])[:, :20].mean(axis=1), rtol=1e-6)


def test_workers_and_history_change_no_number_and_work_is_reused(tmp_path):
    clean = run(tmp_path / "clean", SMALL, "runs=203", jobs=2)
    assert finish(tmp_path, SMALL, "runs=13", "identifiers={RS: rs_rls}").computed == 13
    assert finish(tmp_path, SMALL, "runs=203").computed == 2 * 203 - 13
    assert_same(clean, Results(tmp_path / "results/trial"))
    reordered = finish(tmp_path, SMALL, "runs=203", "identifiers={B: {kind: nlms, output: tanh}, A: rs_rls}")
    assert reordered.computed == 0
    np.testing.assert_array_equal(
        Results(reordered.folder).trials["steady_mse"][203:], clean.trials["steady_mse"][:203]
    )


def test_tuning_takes_the_best_setting_on_runs_that_are_not_reported(tmp_path):
    tuned = "identifiers.RS.tune={forgetting: [0.7, 1, 0.9]}"
    results = run(tmp_path, SMALL, tuned, "tuning.runs=20")
    cell = results.manifest["cells"][0]
    assert cell["tuned"] == {"forgetting": 1}
    assert cell["tuning"][1]["mean"] != cell["means"]["steady_emse"]["mean"]
    assert_same(results, run(tmp_path / "fixed", SMALL, "identifiers.RS.forgetting=1"))


def test_diverged_runs_are_counted_and_an_identifier_may_lack_a_swept_option(tmp_path):
    wild = "identifiers.LMS={kind: lms}", "sweep={identifiers.*.step: [0.01, 0.53, 5]}"
    results = run(tmp_path, SMALL, *wild)
    assert results.trials.groupby(["identifiers.*.step", "identifier"]).size().tolist() == [20] * 9
    calm, mixed, lost = (results.rows("trials", point, "LMS") for point in results.points)
    assert (calm["status"] == "ok").all()
    assert (lost["status"] == "diverged").all()
    assert lost["steady_mse"].isna().all()
    assert lost["diverged_at"].notna().all()
    survivors = (mixed["status"] == "ok").sum()
    assert 0 < survivors < 20
    assert (results.rows("curves", results.points[1], "LMS")["runs"] == survivors).all()


def test_long_curves_are_stored_in_bins(tmp_path):
    results = run(tmp_path, SMALL, "samples=40000", "runs=2")
    curve, trials = (results.rows(table, results.points[0], "RS") for table in ("curves", "trials"))
    assert curve["step"].tolist() == list(range(0, 40000, 4))
    assert curve["mse"].tail(2500).mean() == pytest.approx(trials["steady_mse"].mean())


def test_failed_trials_are_shown_and_stored_beside_the_others(tmp_path):
    write(tmp_path, PLUGIN, "mine.py")
    config = write(tmp_path, SMALL + "      Bad: {kind: ./mine.py, fail: 1}")
    done = invoke("run", config, "--set", "runs=2", cwd=tmp_path)
    assert done.returncode == 1
    assert "Failed: Bad, 2 trials: RuntimeError: no luck" in done.stdout
    trials = Results(tmp_path / "results/trial").trials
    assert trials["status"].tolist() == ["ok"] * 4 + ["failed"] * 2
    assert trials["message"].tolist()[4:] == ["RuntimeError: no luck"] * 2


def test_an_edited_config_or_plugin_reuses_nothing_stale_and_keeps_the_earlier_results(tmp_path):
    write(tmp_path, PLUGIN, "mine.py")
    mine = "identifiers.Mine=./mine.py"
    first = run(tmp_path, SMALL, mine).trials
    write(tmp_path, PLUGIN.replace("0.25", "0.5"), "mine.py")
    edited = finish(tmp_path, SMALL, mine)
    assert edited.computed == 20
    assert (Results(edited.folder).trials["steady_mse"] != first["steady_mse"]).tolist() == [False] * 40 + [True] * 20
    pd.testing.assert_frame_equal(Results(edited.earlier).trials, first)
    assert finish(tmp_path, SMALL, mine, "noise.snr_db=10").computed == 60
    assert finish(tmp_path, SMALL, mine, "noise.snr_db=10").earlier is None


def test_lowering_and_raising_the_runs_changes_no_number(tmp_path):
    for runs in (100, 50, 37, 100, 128, 50, 131):
        again = finish(tmp_path, SMALL, f"runs={runs}", "samples=20")
        assert_same(again.folder, run(tmp_path / f"clean{runs}", SMALL, f"runs={runs}", "samples=20"))
        assert finish(tmp_path, SMALL, f"runs={runs}", "samples=20").computed == 0


def test_one_method_at_points_with_different_runs_is_computed_once(tmp_path):
    wild = "identifiers.LMS={kind: lms, step: 0.53}"  # it loses runs, so the curves' `runs` is not the swept one
    finished = finish(tmp_path, SMALL, wild, "sweep={runs: [50, 100, 21]}", jobs=2)
    assert finished.computed == 3 * 100
    swept = Results(finished.folder)
    for point in swept.points:
        alone = run(tmp_path / str(point["runs"]), SMALL, wild, f"runs={point['runs']}")
        for table in ("trials", "curves"):
            for label in alone.labels:
                expected = alone.rows(table, alone.points[0], label).reset_index(drop=True)
                found = swept.rows(table, point, label).reset_index(drop=True)
                pd.testing.assert_frame_equal(found[expected.columns], expected, check_exact=True)


def test_the_manifest_has_the_means_of_the_trials(tmp_path):
    results = run(tmp_path, SMALL, "identifiers={LMS: {kind: lms, step: 0.53}}", "runs=43")
    values = results.trials["steady_mse"]
    assert results.manifest["cells"][0]["means"]["steady_mse"] == {
        "mean": pytest.approx(values.mean()),
        "runs": values.count(),
    }


def test_one_failure_at_many_points_is_one_line_and_a_log_gets_no_flood(tmp_path):
    write(tmp_path, PLUGIN, "mine.py")
    config = write(tmp_path, SMALL + "      Bad: {kind: ./mine.py, fail: 1}")
    done = sysid("run", config, "--set", f"sweep={{seed: {list(range(30))}}}", "--set", "runs=40", cwd=tmp_path)
    failures = [line for line in done.stdout.splitlines() if line.startswith("Failed")]
    assert failures == ["Failed: Bad at 30 sweep points, 1,200 trials: RuntimeError: no luck"]
    assert 1 <= done.stderr.count("trials/s") <= 3


def test_what_a_trial_remarks_is_printed_with_its_count(tmp_path):
    config = write(tmp_path, "runs: 3\nplant: {kind: equation, equation: '2*y[k-1] + u[k]'}\nidentifiers: [nlms]")
    done = invoke("run", config, cwd=tmp_path)
    assert done.returncode == 0
    assert "Note: nlms, 3 trials: the plant itself blew up" in done.stdout


def test_a_table_that_cannot_be_stored_fails_only_its_own_trials(tmp_path):
    table = "def tables(self, test):\n            return {'../x': {'a': [1]}}\n        def state"
    write(tmp_path, PLUGIN.replace("def state", table), "mine.py")
    trials = run(tmp_path, SMALL, "identifiers.Mine=./mine.py", "runs=2").trials
    assert trials["status"].tolist() == ["ok"] * 4 + ["failed"] * 2
    assert "cannot be called '../x'" in trials["message"].iloc[-1]


def test_holdout_scores_one_step_k_step_and_free_run_on_unseen_rows(tmp_path):
    holdout = (
        "evaluate={protocol: holdout, train: 120, horizon: 5, second_input: prbs}",
        "regressors={y: [1], u: [0, 1]}",
    )
    results = run(tmp_path, SMALL, *holdout, "runs=2")
    trial = results.rows("trials", results.points[0], "RS").iloc[0]
    predictions = results.rows("predictions", results.points[0], "RS")
    assert predictions[predictions["part"] == "test"]["step"].tolist() == list(range(120, 200))
    for part, prefix in [("test", ""), ("second", "second_")]:
        rows = predictions[predictions["part"] == part]
        for way in ("one_step", "k_step", "free_run"):
            assert trial[f"{prefix}{way}_mse"] == pytest.approx(((rows[way] - rows["measured"]) ** 2).mean())
