"""The report of a fit: its page, figures and tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from sysid_cli.autofit import tables
from sysid_cli.autofit.leaderboard import linear_baseline
from sysid_cli.autofit.model import FittedModel
from sysid_cli.autofit.residuals import Correlation
from sysid_cli.autofit.search import Findings
from sysid_cli.core.record import Array
from sysid_cli.report.escaping import for_plot
from sysid_cli.report.page import write_page
from sysid_cli.report.plate import COLOURS, Plate, add_legend, figure_style, grid, line_style, panels
from sysid_cli.report.sheet import Sheet
from sysid_cli.results.format import FIGURES, REPORT, TABLES

MAX_SAMPLES = 1200  # more cannot be told apart
CLOSE_UP = 150
MAX_PANELS = 9
CURVES = ["saved model", "equation", "linear ARX"]


def write_report(folder: Path, model: FittedModel, findings: Findings, tests: list[Correlation], config: str) -> None:
    sheets = {}
    for each in (tables.leaderboard(model), tables.terms(model), tables.residual_tests(model)):
        sheets[each.name] = Sheet(
            each.name, each.caption, each.header, each.rows, pd.DataFrame(each.data), each.numeric
        )
        sheets[each.name].save(folder / TABLES)
    with figure_style():
        plates = [_overlay(model, findings, "overlay", MAX_SAMPLES)]
        if sum(map(len, findings.race.folds.scored)) >= 2 * CLOSE_UP:
            plates.append(_overlay(model, findings, "close_up", CLOSE_UP))
        pictures = {plate.name: plate.save(folder / FIGURES, ["png"]) for plate in [*plates, _correlations(tests)]}
    equation = tables.equation_of(model).text()
    (folder / "equation.txt").write_text(equation + "\n", "utf-8")
    values = {"model": model, "equation": equation, "sheets": sheets, "pictures": pictures, "config": config}
    write_page("fit.html", folder / REPORT, **values)


def _overlay(model: FittedModel, findings: Findings, name: str, most: int) -> Plate:
    folds, linear = findings.race.folds, linear_baseline(findings)
    scored = np.concatenate(folds.scored)
    steps = np.arange(max(scored.min(), scored.max() + 1 - most), scored.max() + 1)

    def along(values: Array) -> Array:
        whole = np.full(len(folds.record), np.nan)
        whole[scored] = values
        return whole[steps]

    measured = along(folds.record.y[scored])
    figure, axes = grid(2, 1, 2.0, sharex=True, height_ratios=[2, 1])
    top, bottom = axes[:, 0]
    top.plot(steps, measured, color="#bbbbbb", linewidth=2.6, label="measured")
    readable = None if findings.team.entries == [findings.equation_entry] else findings.equation_entry
    for label, source in zip(CURVES, (findings.team, readable, linear), strict=True):
        if source is not None:
            style = line_style(CURVES, label, linewidth=0.9, zorder=5 - CURVES.index(label))
            top.plot(steps, values := along(np.concatenate(source.predictions)), **style)
            bottom.plot(steps, measured - values, **style)
    for start in (rows[0] for rows in folds.scored if rows[0] > steps[0]):
        for panel in (top, bottom):
            panel.axvline(start, color="#555555", linewidth=0.6, linestyle=":")
    top.set_ylabel(for_plot(model.output, 36))
    top.margins(x=0.01)
    excerpted = model.about["rows"] > len(folds.record)
    bottom.set(xlabel="Row of the excerpt" if excerpted else "Row", ylabel="Error")
    add_legend(figure)
    caption = f"{model.about['ranked_by'].capitalize()} prediction of the last {len(steps):,} rows. Each fold is "
    caption += "predicted by models that were fitted without it, and starts at a dotted line. "
    return Plate(name, caption + "The error is the measured output minus the prediction.", figure)


def _correlations(tests: list[Correlation]) -> Plate:
    shown = tests[:1] + sorted(tests[1:], key=lambda test: test.passes)[: MAX_PANELS - 1]
    figure, axes = panels(len(shown), "Lag", "Correlation")
    for panel, test in zip(axes, shown, strict=True):
        panel.fill_between(test.lags, -test.band, test.band, color="#dddddd", linewidth=0, label="95% band")
        panel.vlines(test.lags, 0, test.values, color=np.where(np.abs(test.values) > test.band, COLOURS[1], COLOURS[0]))
        panel.set_title(for_plot(f"Against {test.against}", 32))
    add_legend(figure)
    return Plate("residuals", "Correlations of the saved model's one-step residuals on rows that it learnt.", figure)
