import numpy as np
import pytest
from scipy import stats
from support import SMALL, invoke, run, write

from sysid_cli.results.estimates import mean_of, median_of, ratio_of_means
from sysid_cli.results.verdicts import Finding, verdicts


def test_intervals_cover_the_truth_about_95_times_in_100():
    rng, hits = np.random.default_rng(0), []
    for _ in range(1000):
        shared = rng.lognormal(0, 0.5, 100)
        first, second = shared * rng.gamma(4, 0.25, 100), shared * rng.gamma(4, 0.5, 100)
        found = [ratio_of_means(first, second), mean_of(first), median_of(shared)]
        hits.append([each.low < truth < each.high for each, truth in zip(found, [0.5, np.exp(0.125), 1], strict=True)])
    assert np.mean(hits, axis=0) == pytest.approx(0.95, abs=0.025)


def test_a_signed_mean_has_students_interval():
    values = np.random.default_rng(0).normal(size=9)
    assert mean_of(values)[1:3] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_verdicts_and_the_exit_code(tmp_path):
    def judge(*claims):
        listed = ", ".join(f"{{says: x, metric: steady_emse, {claim}}}" for claim in claims)
        wild = "identifiers.Wild={kind: lms, step: 0.53}", "identifiers.Twin=rs_rls"
        return [each.holds for each in verdicts(run(tmp_path, SMALL, *wild, f"claims=[{listed}]"))]

    assert judge("lower: RS, than: [NLMS, Wild]", "of: RS, at_most: 0.01") == [True, True]
    assert not any(judge("lower: RS, than: Twin", "lower: RS, than: NLMS, by_db: 60", "of: Wild, at_most: 1e30"))
    assert invoke("verify", "results", cwd=tmp_path).returncode == 1
    assert judge("lower: NLMS, than: RS, reproduced: false") == [False]
    done = invoke("verify", "results", cwd=tmp_path)
    assert done.returncode == 0
    assert "refuted (marked as not reproduced)" in done.stdout


def test_a_refuted_claim_is_told_from_an_undecided_one(tmp_path):
    trials = run(tmp_path, SMALL).trials.set_index("identifier")["steady_emse"]
    mean, ratio = trials["RS"].mean(), trials["RS"].mean() / trials["NLMS"].mean()
    claims = [f"lower: RS, than: NLMS, ratio: {factor * ratio:.20f}" for factor in (100, 1.001, 0.999, 0.01)]
    claims += [f"of: RS, at_most: {factor * mean:.20f}" for factor in (100, 1.001, 0.999, 0.01)]
    listed = ", ".join(f"{{says: x, metric: steady_emse, {claim}}}" for claim in claims)
    found = verdicts(run(tmp_path, SMALL, f"claims=[{listed}]", "sweep={tuning.metric: [transient_emse]}"))
    assert [each.finding for each in found] == [Finding.HOLDS, *[Finding.UNDECIDED] * 2, Finding.REFUTED] * 2
    assert found[0].checks[0].evidence.startswith("tuned for transient EMSE: the mean steady EMSE of RS is -")


def test_of_two_negative_metrics_the_lower_wins(tmp_path):
    scored = """
        import numpy as np
        from sysid_cli.core.interfaces import Identifier, Model

        class Zero(Model):
            def __init__(self, aic):
                self.aic = aic
            def predict(self, x):
                return np.zeros(len(x))
            def state(self):
                return {}
            def metrics(self, test):
                return {"aic": self.aic}

        class Scored(Identifier):
            extra_metrics = ("aic",)
            level: float
            def fit(self, train, rng):
                return Zero(self.level + 0.1 * rng.standard_normal())
    """
    write(tmp_path, scored, "scored.py")
    config = """
        runs: 10
        samples: 100
        plant: hong
        evaluate: holdout
        identifiers:
          Low: {kind: ./scored.py, level: -10}
          High: {kind: ./scored.py, level: -5}
        claims:
          - {says: x, metric: aic, lower: Low, than: High}
          - {says: x, metric: aic, lower: Low, than: High, statistic: median}
          - {says: x, metric: aic, lower: High, than: Low}
          - {says: x, metric: aic, lower: Low, than: High, ratio: 3}
    """
    found = verdicts(run(tmp_path, config))
    assert [each.finding for each in found] == [Finding.HOLDS, Finding.HOLDS, Finding.REFUTED, Finding.REFUTED]
    assert [each.checks[0].value for each in found] == pytest.approx([-5, -5, 5, 5], abs=0.3)
