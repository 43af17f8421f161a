"""Scores on plants for which the right answer is known."""

import math

import numpy as np
import pytest
from support import run, write

from sysid_cli.experiment.config.scenario import Scenario
from sysid_cli.report.figures import learning_curves
from sysid_cli.results.estimates import estimate
from sysid_cli.results.verdicts import verdicts

FLIP = """
    runs: 16
    plant: {kind: equation, equation: "u[k-1]*(1 - 2*step(k - 503))", change_at: 503}
    noise: {std: 0.1}
    identifiers:
      Quick: {kind: rls, forgetting: 0.9}
      Slow: {kind: rls, forgetting: 0.99}
"""
PLUGIN = """
    import numpy as np
    from scipy.signal import lfilter

    from sysid_cli.core.interfaces import Plant
    from sysid_cli.core.lags import Regressors
    from sysid_cli.core.record import Truth

    class Mine(Plant):
        pole: float
        colour: float = 0.0
        swell: float = 0.0

        def simulate(self, inputs, samples, rng):
            return Truth(lfilter([0, 1], [1, -self.pole], inputs["u"]))

        def regressors(self):
            return Regressors(y=[1] if self.pole else [], u=[1])

        def disturb(self, inputs, truth, noise):
            shaped = lfilter([3], [1, -self.colour], noise * (1 + self.swell * inputs["u"] ** 2))
            return truth.output + lfilter([1], [1, -self.pole], shaped)

        def change_at(self, samples):
            return samples // 2
"""
EXACT = """
    from sysid_cli.core.interfaces import Identifier, Model

    class Known(Model):
        def predict(self, x):
            return x[:, -1] + (0.9 * x[:, 0] if x.shape[1] > 1 else 0)

        def state(self):
            return {}

    class Exact(Identifier):
        def fit(self, train, rng):
            return Known()
"""


def samples_to_floor(results, label):
    return estimate(results, results.points[0], label, "samples_to_floor").value


@pytest.mark.parametrize("runs", [1, 16])
def test_a_filter_that_never_learns_never_reaches_the_floor(tmp_path, runs):
    config = """
        plant: {kind: equation, equation: "u[k-3]"}
        noise: {std: 0.1}
        identifiers: {Idle: {kind: lms, step: 1e-9}, RLS: rls}
        claims: [{says: Idle is quick, metric: samples_to_floor, of: Idle, at_most: 50}]
    """
    results = run(tmp_path, config, f"runs={runs}")
    assert samples_to_floor(results, "Idle") == math.inf
    assert 3 < samples_to_floor(results, "RLS") < 30
    assert not verdicts(results)[0].holds


def test_recovery_counts_from_a_declared_change_until_the_next(tmp_path):
    results = run(tmp_path, FLIP)
    # The weight error falls from 2 as λ^k, and the floor is met at 2·λ^k·std(u) = 0.1.
    for label, forgetting in (("Quick", 0.9), ("Slow", 0.99)):
        expected = math.log(0.1 * 3**0.5 / 2) / math.log(forgetting)
        assert samples_to_floor(results, label) == pytest.approx(expected, rel=0.25)
    assert results.trials["after_change_emse"].notna().all()
    twice = run(tmp_path, FLIP, "plant.equation=u[k-1]*(step(k - 503) - step(k - 700))", "plant.change_at=[503, 700]")
    assert samples_to_floor(twice, "Quick") < 30


@pytest.mark.parametrize("samples", [1000, 30_000])
def test_smoothing_keeps_a_change_where_and_as_high_as_it_is(tmp_path, samples):
    [plate] = (each for each in learning_curves.make(run(tmp_path, FLIP, f"samples={samples}")) if each.name == "emse")
    steps, decibels = plate.figure.axes[0].lines[0].get_data()
    assert np.interp(np.arange(400, 503), steps, decibels).max() < -25
    assert np.interp(503, steps, decibels) == pytest.approx(10 * np.log10(4 / 3), abs=2)
    assert "averages up to" in plate.figure.legends[0].get_title().get_text()


@pytest.mark.parametrize(
    "plant",
    [
        "{kind: equation, equation: '0.9*y[k-1] + u[k-1]'}",
        "{kind: ./mine.py, pole: 0.9}",
        "{kind: ./mine.py, pole: 0.9, swell: 1}",
        "{kind: ./mine.py, pole: 0, colour: 0.8}",
    ],
)
def test_an_exact_model_scores_zero_with_noise_in_the_equation(tmp_path, plant):
    write(tmp_path, PLUGIN, "mine.py")
    write(tmp_path, EXACT, "exact.py")
    config = """
        runs: 2
        samples: 200
        noise: {std: 0.1, enters: equation}
        evaluate: {protocol: holdout, horizon: 7, second_input: prbs}
        identifiers: {Exact: ./exact.py}
    """
    results = run(tmp_path, config, f"plant={plant}")
    errors = results.trials.filter(like="_emse").to_numpy()
    assert errors.shape == (2, 6)
    assert errors.max() < 1e-20
    assert results.trials["one_step_mse"].min() > 0.005
    assert results.points[0]["change_at"] == (100 if "mine" in plant else None)


@pytest.mark.parametrize(
    "signal",
    [
        "multisine",
        "sine",
        {"kind": "multisine", "phases": "random"},
        {"kind": "piecewise", "parts": [{"signal": "sine"}]},
    ],
)
def test_several_inputs_are_unrelated_at_every_lag(signal):
    plant = {"kind": "equation", "equation": "a[k-1] + b[k-1] + c[k-1]"}
    inputs = Scenario(plant=plant, input=signal, samples=4000).case(0).train.record.inputs
    for one, other in ("ab", "ac", "bc"):
        correlations = [np.corrcoef(inputs[one], np.roll(inputs[other], lag))[0, 1] for lag in range(100)]
        assert np.abs(correlations).max() < 0.1


FIR = """
    runs: 3
    samples: 300
    plant: {kind: fir, taps: 6, gain: 2, drift: flip}
    noise: {snr_db: 20}
    identifiers: {Built-in: {kind: lms, step: 0.02}, Plain: ./plain.py}
"""
PLAIN = """
    import numpy as np
    from sysid_cli.core.interfaces import StreamingIdentifier, StreamingModel

    class Plain(StreamingIdentifier):
        step: float = 0.02
        forgets: bool = False

        def start(self, columns, rng):
            return Model(np.zeros(len(columns)), self)

    class Model(StreamingModel):
        def __init__(self, weights, settings):
            self.weights, self.settings = weights, settings

        def predict(self, x):
            return x @ self.weights

        def learn(self, x, y):
            self.weights *= not self.settings.forgets
            predictions = []
            for row, target in zip(x, y):
                predictions.append(row @ self.weights)
                self.weights += self.settings.step * (target - predictions[-1]) * row
            return np.array(predictions)

        def state(self):
            return {}
"""


@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["runs=1", "regressors={u: '2:9'}"],
        ["regressors={u: [4, 0, 7], ahead: 3}", "plant.drift=random_walk", "evaluate={train: '50:100'}"],
        ["regressors={y: [1, 3], u: [0, 1], ahead: 2}", "plant.gain=0.5"],
    ],
    ids=str,
)
def test_a_sliding_filter_and_a_plain_plug_in_score_alike(settings, tmp_path):
    write(tmp_path, PLAIN, "plain.py")
    results = run(tmp_path, FIR, *settings)
    for table in ("trials", "curves", "predictions"):
        ours, plain = (results.rows(table, results.points[0], label).select_dtypes(float) for label in results.labels)
        np.testing.assert_allclose(*(each.drop(columns="size", errors="ignore") for each in (ours, plain)), 1e-6, 1e-7)
    assert ("steady_nmsd" in results.metrics) == ("y: [1" not in str(settings))
    assert (results.table("timing")["seconds_per_sample"] >= 0).tolist() == [True] * len(results.trials)


def test_zero_weights_have_a_normalised_misalignment_of_one(tmp_path, monkeypatch):
    monkeypatch.setattr("sysid_cli.plants.linear._drift.HELD", 100)  # so the walk comes in many spans
    write(tmp_path, PLAIN, "plain.py")
    still = "identifiers.*.step=1e-300", "regressors={u: '0:4'}", "plant.drift={kind: random_walk, std: 0.1}"
    results = run(tmp_path, FIR, *still)
    np.testing.assert_allclose(results.curves["nmsd"], 1)
    np.testing.assert_allclose(results.trials["steady_nmsd"], 1)
    assert results.trials["steady_msd"].std() > 1


def test_a_plug_in_that_learns_otherwise_row_by_row_keeps_its_errors_and_gets_no_misalignment(tmp_path):
    write(tmp_path, PLAIN, "plain.py")
    trials = run(tmp_path, FIR, "identifiers.Plain.forgets=true").trials
    np.testing.assert_allclose(trials["steady_mse"][:3], trials["steady_mse"][3:])
    assert trials["steady_msd"].isna().tolist() == [False] * 3 + [True] * 3


def test_checkpoints_are_fits_on_the_first_rows(tmp_path):
    config = """
        runs: 2
        plant: {kind: fir, taps: 3}
        noise: {snr_db: 10}
        identifiers: [least_squares, nlms]
        evaluate: {protocol: holdout, train: 500, test: "500:", checkpoints: [1, 38, 9000]}
    """
    results, fewer = run(tmp_path, config), run(tmp_path / "fewer", config, "evaluate.train=40")
    errors = results.table("checkpoints").groupby("samples")["one_step_mse"].agg(list)
    assert errors.index.tolist() == [1, 38, 498]
    np.testing.assert_allclose(errors[38], fewer.trials["one_step_mse"])
    np.testing.assert_allclose(errors[498], results.trials["one_step_mse"])
