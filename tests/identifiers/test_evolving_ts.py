"""The structure that the evolving model finds, and how it compares with the baselines."""

import numpy as np
import pytest
from support import run

from sysid_cli.core.errors import MissingData
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Column
from sysid_cli.data.datasets import DATASETS
from sysid_cli.identifiers.kernel._clusters import shapes
from sysid_cli.identifiers.kernel._history import MAX_NOTES
from sysid_cli.report.figures import clusters as clusters_figure
from sysid_cli.report.figures import rules as rules_figure

COLUMNS = (Column("a", 0, "input"), Column("b", 0, "input"))


def start(**settings):
    return SystemIdentifier.model_validate({"kind": "evolving_ts", **settings}).start(COLUMNS, np.random.default_rng(0))


def cloud(rng, samples, centre, degrees):
    """Its axes have standard deviations 1 and 0.2."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return centre + rng.normal(0, [1, 0.2], (samples, 2)) @ [[cos, sin], [-sin, cos]]


def target(x):
    return np.sin(x[:, 0]) + 0.5 * x[:, 1]


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_two_tilted_clouds_give_two_rules_with_their_axes(seed, mixed):
    rng = np.random.default_rng(seed)
    x = np.vstack([cloud(rng, 1000, [-4, 0], 30), cloud(rng, 1000, [4, 3], 120)])
    x = rng.permutation(x) if mixed else x
    model = start(local="linear")
    model.learn(x, target(x))
    rules = model.rules
    assert len(rules) == 2
    for rule, degrees in zip(rules.clusters.centres[:2, 0].argsort(), [30, 120], strict=True):
        covariance = rules.clusters.covariances[rule] * np.outer(rules.spreads(), rules.spreads())
        variances, directions = np.linalg.eigh(covariance)
        axes = shapes(rules.clusters, 2)[rule] * rules.spreads()  # as the memberships use it, with its floor
        assert abs(np.linalg.svd(axes)[2][0] @ directions[:, 1]) > 0.998
        assert np.degrees(np.arctan2(directions[1, 1], directions[0, 1])) % 180 == pytest.approx(degrees, abs=4)
        np.testing.assert_allclose(np.sqrt(variances), [0.2, 1], rtol=0.15)


def drifting_together(seed):
    rng = np.random.default_rng(seed)
    gap = np.interp(np.arange(6000), [1000, 4000], [5, 0]) * np.tile(np.repeat([-1, 1], 20), 150)
    return cloud(rng, 6000, np.outer(gap, [0, 1]), 20)


@pytest.mark.parametrize("seed", range(5))
def test_clouds_that_drift_together_merge_without_a_jump(seed):
    x, model, jumps = drifting_together(seed), start(forgetting=0.995, budget=40, merge_below=1), []
    model.learn(x[:1000], target(x[:1000]))
    assert len(model.rules) == 2
    merge = model.rules.merge

    def watched(*pair):
        seen = int(model.rules.moments[0, 0])
        recent = x[seen - 200 : seen]
        before = model.predict(recent)
        merge(*pair)
        jumps.append(np.sqrt(np.mean(np.square(model.predict(recent) - before))))

    model.rules.merge = watched
    model.learn(x[1000:], target(x[1000:]))
    assert len(model.rules) == 1
    assert max(jumps) < 0.02 * target(x).std()


def test_merging_and_ellipses_can_be_switched_off():
    x, model = drifting_together(0), start(forgetting=0.995, local="linear", merge_below=0, shape="sphere")
    model.learn(x, target(x))
    assert len(model.rules) >= 2
    lengths = np.linalg.norm(shapes(model.rules.clusters, len(model.rules)), axis=2)
    np.testing.assert_allclose(lengths[:, 0], lengths[:, 1])


def test_one_linear_rule_stays_near_least_squares_through_every_change_of_scale():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 2)) * np.linspace(1, 30, 2000)[:, None] + 50
    y = x @ [2, -1] + 7 + rng.normal(size=2000)
    model, design = start(local="linear", max_rules=1), np.column_stack([x, np.ones(2000)])
    model.learn(x, y)
    np.testing.assert_allclose(model.predict(x), design @ np.linalg.lstsq(design, y, rcond=None)[0], atol=0.05)


def test_a_stream_that_never_settles_keeps_to_its_bounds():
    x = np.random.default_rng(0).normal(size=(80_000, 2)).cumsum(axis=0)
    model = start(max_rules=4, budget=10)
    assert np.isfinite(model.learn(x, target(x))).all()
    assert len(model.rules) <= 4 and model.rules.centre_counts().max() <= 10
    assert len(model.history.notes) <= MAX_NOTES


@pytest.mark.parametrize("source", ["time_varying", "cascaded_tanks", "taylor_load", "iso_ne_load"])
def test_with_default_settings_it_beats_the_baselines(source, tmp_path):
    data = "plant: time_varying\nsamples: 3000"
    if source in DATASETS:
        data = f"data: {{dataset: {source}}}"
        try:
            DATASETS[source].record()
        except MissingData:
            pytest.skip(f"{source} is not on this machine")
    identifiers = "{ours: evolving_ts, naive: persistence, linear: {kind: rls, tune: {forgetting: [0.99, 0.999, 1]}}}"
    errors = run(tmp_path, f"{data}\nidentifiers: {identifiers}").trials.set_index("identifier")["one_step_mse"]
    assert errors["ours"] < errors["naive"]
    assert errors["ours"] < errors["linear"] or not source.endswith("load")


def test_its_figures_are_drawn_beside_models_that_have_no_rules(tmp_path):
    config = """
        runs: 1
        samples: 300
        plant: time_varying
        identifiers: {'$a_b': evolving_ts, planes: {kind: evolving_ts, local: linear}, one: krls, naive: persistence}
    """
    results = run(tmp_path, config)
    last = results.table("rule_history").query("step == 299").groupby("identifier")["centres"].agg(["size", "sum"])
    trials = results.trials.set_index("identifier").loc[last.index]
    np.testing.assert_array_equal(last, trials[["size", "centres"]])
    [history], [ellipses] = rules_figure.make(results), clusters_figure.make(results)
    assert [len(panel.lines) for panel in history.figure.axes] == [3, 2, 2]
    assert [len(panel.lines) - 2 for panel in ellipses.figure.axes] == trials.loc[["$a_b", "planes"], "size"].tolist()
    for plate in (history, ellipses):
        assert plate.save(tmp_path, ["png"]).png


def test_with_only_its_budget_set_it_comes_near_a_batch_fit_on_mackey_glass(tmp_path):
    config = """
        samples: 5586
        plant: {kind: mackey_glass, initial: 1.5}
        regressors: {y: [1, 7, 13, 19], ahead: 85}
        evaluate: {protocol: holdout, train: "286:3286", test: "5086:5586"}
        identifiers:
          online: {kind: evolving_ts, budget: 400}
          batch: {kind: kernel_ridge, width: 0.4, regularization: 1e-8}
    """
    errors = run(tmp_path, config).trials.set_index("identifier")["ndei"]
    assert errors["online"] < 2.5 * errors["batch"] < 0.03


def test_a_jump_that_one_rule_meets_is_not_paid_for_again_by_the_others():
    rng = np.random.default_rng(0)
    x = cloud(rng, 3000, np.outer(np.tile(np.repeat([-5, 5], 100), 15), [1, 1]), 30)
    y = target(x) + 0.01 * rng.standard_normal(3000) + 10 * (np.arange(3000) >= 2050)
    model = start()
    errors = np.abs(model.learn(x, y) - y)[2000:]
    assert len(model.rules) > 1
    assert (errors > 1).sum() == 1
