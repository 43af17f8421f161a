import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import SMALL, finish, invoke, run

from sysid_cli import InputError
from sysid_cli.report.drawing import figure_style
from sysid_cli.report.figures import checkpoints, learning_curves
from sysid_cli.report.tables import ranks
from sysid_cli.results.presentation import Figures

PAPER = """
      LMS: lms
    figures:
      width_in: 3.5
      identifiers: [NLMS, RS]
      labels: {RS: $Ours$}
      curves: emse
      columns: [steady_nmsd]
      inset: {x_limits: [100, 199]}
"""


def test_a_config_alone_gives_a_pdf_and_a_table_for_a_paper_and_plot_can_override_it(tmp_path):
    results = run(tmp_path, SMALL + PAPER)
    for arguments, points in (([], 252), (["--set", "figures.width_in=5"], 360)):
        assert invoke("plot", results.folder, *arguments, cwd=tmp_path).returncode == 0
        [pdf] = results.folder.glob("figures/*.pdf")
        assert (pdf.name, re.findall(rb"/MediaBox \[ 0 0 (\d+) ", pdf.read_bytes())) == ("emse.pdf", [b"%d" % points])
    table, means = (
        pd.read_csv(results.folder / "tables/summary.csv"),
        results.trials.groupby("identifier")["steady_nmsd"],
    )
    assert table["identifier"].tolist() == ["NLMS", "$Ours$"]
    np.testing.assert_allclose(table["steady_nmsd"], means.mean()[["NLMS", "RS"]])
    assert r"{@{}lr@{}}" in (results.folder / "tables/summary.tex").read_text()
    refused = invoke("plot", results.folder, "--set", "figures.identifiers=[NLM]", cwd=tmp_path)
    assert (refused.returncode, "Did you mean 'NLMS'" in refused.stderr) == (2, True)
    assert finish(tmp_path, SMALL + PAPER, "figures.font_size=7").computed == 0


def test_lines_are_the_chosen_curves_within_their_limits(tmp_path):
    results = run(tmp_path, SMALL, "sweep={noise.snr_db: [10, 20]}")
    chosen = {"curves": "nmsd", "identifiers": ["NLMS", "RS"], "where": {"noise.snr_db": 20}, "smoothing": 10}
    settings = Figures(**chosen, x_limits=[50, 149], inset={"x_limits": [60, 99]}, black_and_white=True)
    with figure_style(settings):
        [[panel]] = [each.figure.axes for each in learning_curves.make(results.shown_as(settings))]
    stored = results.rows("curves", results.points[1], "NLMS")["nmsd"].to_numpy()
    for axes, rows in ((panel, slice(50, 150)), (panel.child_axes[0], slice(60, 100))):
        np.testing.assert_allclose(axes.lines[0].get_ydata(), 10 * np.log10(stored[rows].reshape(-1, 10).mean(axis=1)))
    assert (panel.get_title(), panel.get_xlim()) == ("SNR 20 dB", (50, 149))
    assert len({line.get_marker() for line in panel.lines}) == 2
    assert all(len(set(line.get_color()[1:])) == 1 for line in panel.lines)


def test_an_identifier_keeps_its_look_whichever_others_are_shown(tmp_path):
    results = run(tmp_path, SMALL)

    def look_of(label, **chosen):
        with figure_style(settings := Figures(curves="emse", **chosen)):
            [[panel]] = [each.figure.axes for each in learning_curves.make(results.shown_as(settings))]
        [line] = [line for line in panel.lines if line.get_label() == label]
        return line.get_color(), line.get_linestyle()

    assert look_of("NLMS") != look_of("RS")
    assert look_of("NLMS") == look_of("NLMS", identifiers=["NLMS", "RS"])
    assert look_of("NLMS") == look_of("RS", identifiers="NLMS", labels={"NLMS": "RS", "RS": "Other"})


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("columns=[steady_nmds]", "Did you mean 'steady_nmsd'"),
        ("labels={RS: NLMS}", "under one name"),
        ("y_limits=[0, -30]", "lower limit first"),
        ("where={snr: 3}", "no swept key"),
    ],
)
def test_bad_settings_are_refused_before_the_run(setting, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        finish(tmp_path, SMALL, f"figures.{setting}")


def test_ranks_and_their_tests_follow_from_the_trials(tmp_path):
    others = "identifiers.Slow={kind: nlms, step: 0.01}", "identifiers.Wild={kind: lms, step: 9}"
    results = run(tmp_path, SMALL, *others, "sweep={seed: [1, 2, 3, 4, 5, 6, 7, 8]}")
    table, pairs = (each.data for each in ranks.make(results.shown_as(Figures(rank_by="steady_emse"))))
    assert table[["identifier", "mean rank"]].to_numpy().tolist() == [["RS", 1], ["NLMS", 2], ["Slow", 3], ["Wild", 4]]
    assert table["p"].iloc[0] == pytest.approx(stats.chi2.sf(8 * 3, 3))  # as when all cases agree
    np.testing.assert_allclose(pairs[["wins", "p", "Holm p"]], [[8, 2 / 2**8, 6 * 2 / 2**8]] * 6)
    np.testing.assert_allclose(ranks.holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


def test_the_test_error_is_drawn_against_the_samples_learnt(tmp_path):
    results = run(tmp_path, SMALL, "evaluate={protocol: holdout, train: 103, checkpoints: 4}", "runs=3")
    [drawn] = checkpoints.make(results)
    means = results.rows("checkpoints", results.points[0], "RS").groupby("samples")["one_step_mse"].mean()
    np.testing.assert_allclose(drawn.figure.axes[0].lines[0].get_xydata(), np.c_[[25, 50, 75, 100], means])
