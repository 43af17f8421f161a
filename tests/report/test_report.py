import pandas as pd
import pytest
from support import SMALL, run, sysid

from sysid_cli.report.comparison import comparison


def test_plot_makes_figures_tables_and_one_self_contained_page(tmp_path):
    claim = "claims=[{says: RS wins, metric: steady_emse, lower: RS, than: NLMS}]"
    results = run(tmp_path, SMALL, "sweep={noise.snr_db: [20, 30]}", "identifiers.Wild={kind: lms, step: 5}", claim)
    done = sysid("plot", "results", "--format", "png", "--format", "pdf", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")

    names = ["mse", "emse", "msd", "nmsd", "against_noise_snr_db"]
    figures = {file.name for file in (results.folder / "figures").iterdir()}
    assert figures == {f"{name}.{suffix}" for name in names for suffix in ("png", "pdf")}
    page = (results.folder / "report.html").read_text("utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == len(names)
    assert all(text in page for text in ("RS wins", "20 diverged", "sigmoid_fir"))

    summary = pd.read_csv(results.folder / "tables/summary.csv")
    means = results.trials.groupby(["noise.snr_db", "identifier"], sort=False)["steady_emse"].agg(["mean", "count"])
    assert summary["steady_emse"].tolist() == pytest.approx(means["mean"].tolist(), nan_ok=True)
    assert summary["steady_emse_runs"].tolist() == means["count"].tolist()
    assert r"\toprule" in (results.folder / "tables/summary.tex").read_text("utf-8")
    assert "| 30 | Wild | 20 diverged | n/a |" in (results.folder / "tables/summary.md").read_text("utf-8")


def test_runs_that_are_all_equal_get_no_interval(tmp_path):
    results = run(tmp_path, "{runs: 10, plant: hong, evaluate: holdout, identifiers: [rls, nlms, least_squares]}")
    assert "±" not in "".join(map(str, comparison(results, "name", "", results.headline).rows))
