"""The report of a fit: its page, figures and tables."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from sysid_cli.core.record import Array
from sysid_cli.evaluation.residuals import Correlation
from sysid_cli.fitted.model import FittedModel
from sysid_cli.report.drawing import COLOURS, ReportFigure, add_legend, figure_style, grid, line_style, panels
from sysid_cli.report.escaping import for_plot
from sysid_cli.report.page import write_page
from sysid_cli.report.tabular import ReportTable
from sysid_cli.results.format import FIGURES, REPORT, TABLES
from sysid_cli.search.outcome import tables
from sysid_cli.search.outcome.leaderboard import linear_baseline
from sysid_cli.search.stages import Findings

MAX_SAMPLES = 1200  # more cannot be told apart
CLOSE_UP = 150
MAX_PANELS = 9
CURVES = ["saved model", "equation", "linear ARX"]


def write_report(folder: Path, model: FittedModel, findings: Findings, tests: list[Correlation], config: str) -> None:
    sheets = {}
    for each in (tables.leaderboard(model), tables.terms(model), tables.residual_tests(model)):
        sheets[each.name] = ReportTable(
            each.name, each.caption, each.header, each.rows, pd.DataFrame(each.data), each.numeric
        )
        sheets[each.name].save(folder / TABLES)
    with figure_style():
        plates = [_overlay(model, findings, "overlay", MAX_SAMPLES)]
        if sum(map(len, findings.race.folds.scored)) >= 2 * CLOSE_UP:
            plates.append(_overlay(model, findings, "close_up", CLOSE_UP))
        pictures = {plate.name: plate.save(folder / FIGURES, ["png"]) for plate in [*plates, _correlations(tests)]}
    equation = tables.equation_text(model)
    (folder / "equation.txt").write_text(equation + "\n", "utf-8")
    values = {"model": model, "equation": equation, "sheets": sheets, "pictures": pictures, "config": config}
    write_page("fit.html", folder / REPORT, **values)


def _overlay(model: FittedModel, findings: Findings, name: str, most: int) -> ReportFigure:
    folds, linear = findings.race.folds, linear_baseline(findings)
    scored = np.concatenate(folds.scored)
    steps = np.arange(max(scored.min(), scored.max() + 1 - most), scored.max() + 1)

    def along(values: Array) -> Array:
        whole = np.full(folds.record.y.shape, np.nan)
        whole[scored] = values
        return whole[steps]

    count, measured = len(model.outputs), along(folds.record.y[scored])
    figure, axes = grid(2 * count, 1, 2.0 if count == 1 else 1.3, sharex=True, height_ratios=[2, 1] * count)
    readable = None if findings.ensemble.entries == [findings.equation_entry] else findings.equation_entry
    for output, (top, bottom) in enumerate(axes.reshape(count, 2)):
        top.plot(steps, measured[:, output], color="#bbbbbb", linewidth=2.6, label="measured")
        for label, source in zip(CURVES, (findings.ensemble, readable, linear), strict=True):
            if source is not None:
                style = line_style(CURVES, label, linewidth=0.9, zorder=5 - CURVES.index(label))
                top.plot(steps, values := along(np.concatenate(source.predictions))[:, output], **style)
                bottom.plot(steps, measured[:, output] - values, **style)
        top.set_ylabel(for_plot(model.outputs[output], 36))
        bottom.set_ylabel("Error")
        top.margins(x=0.01)
    for panel, start in itertools.product(axes.flat, [rows[0] for rows in folds.scored if rows[0] > steps[0]]):
        panel.axvline(start, color="#555555", linewidth=0.6, linestyle=":")
    bottom.set_xlabel("Row of the excerpt" if model.about["rows"] > len(folds.record) else "Row")
    add_legend(figure)
    caption = f"{model.about['ranked_by'].capitalize()} prediction of the last {len(steps):,} rows. Each fold is "
    caption += "predicted by models that were fitted without it, and starts at a dotted line. "
    return ReportFigure(name, caption + "The error is the measured output minus the prediction.", figure)


def _correlations(tests: list[Correlation]) -> ReportFigure:
    shown = tests[:1] + sorted(tests[1:], key=lambda test: test.passes)[: MAX_PANELS - 1]
    figure, axes = panels(len(shown), "Lag", "Correlation")
    for panel, test in zip(axes, shown, strict=True):
        panel.fill_between(test.lags, -test.band, test.band, color="#dddddd", linewidth=0, label="95% band")
        panel.vlines(test.lags, 0, test.values, color=np.where(np.abs(test.values) > test.band, COLOURS[1], COLOURS[0]))
        panel.set_title(for_plot(f"Against {test.against}", 32))
    add_legend(figure)
    return ReportFigure(
        "residuals", "Correlations of the saved model's one-step residuals on rows that it learnt.", figure
    )
