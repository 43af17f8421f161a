"""The report of a fit: its page, figures and tables."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.dates import ConciseDateFormatter

from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.evaluation.residuals import Correlation
from sysid_cli.fitted.control.wording import parameter_table
from sysid_cli.fitted.model import FittedModel
from sysid_cli.report.drawing import COLOURS, ReportFigure, add_legend, figure_style, grid, line_style, panels
from sysid_cli.report.escaping import for_plot
from sysid_cli.report.page import write_page
from sysid_cli.report.tabular import ReportTable
from sysid_cli.results.format import FIGURES, REPORT, TABLES
from sysid_cli.search.choice import BASELINES
from sysid_cli.search.finishing import Findings
from sysid_cli.search.outcome import tables
from sysid_cli.search.outcome.leaderboard import linear_baseline
from sysid_cli.search.survey.survey import IDLE, OUTLIERS
from sysid_cli.search.trials import Family

MAX_SAMPLES = 1200  # more cannot be told apart
CLOSE_UP = 150
MAX_PANELS, MAX_INPUTS, MAX_POINTS = 9, 6, 2000
CURVES = ["saved model", "equation", "linear ARX", "best black box"]


def write_report(
    folder: Path, model: FittedModel, findings: Findings, record: Record, tests: list[Correlation], config: str
) -> None:
    sheets = {}
    for each in (tables.leaderboard(model), tables.specs(model), tables.terms(model), tables.residual_tests(model)):
        sheets[each.name] = ReportTable(
            each.name, each.caption, each.header, each.rows, pd.DataFrame(each.data), each.numeric
        )
        sheets[each.name].save(folder / TABLES)
    with figure_style():
        plates = [_whole(model, findings, record), _correlations(tests)]
        if findings.race.folds.held_out:
            plates.append(_overlay(model, findings, "overlay", MAX_SAMPLES))
        if findings.race.folds.held_out and sum(map(len, findings.race.folds.scored)) >= 4 * CLOSE_UP:
            plates.append(_overlay(model, findings, "close_up", CLOSE_UP))
        pictures = {plate.name: plate.save(folder / FIGURES, ["png"]) for plate in plates}
    description = tables.description_of(model)
    dynamics = description.save_figures(folder / FIGURES) if description else {}
    equation = tables.equation_text(model)
    (folder / "equation.txt").write_text(equation + "\n", "utf-8")
    values = {"model": model, "equation": equation, "sheets": sheets, "pictures": pictures, "config": config}
    values["estimates"] = parameter_table(model) if model.physical else ""
    write_page("fit.html", folder / REPORT, description=description, dynamics=dynamics, **values)


def _whole(model: FittedModel, findings: Findings, record: Record) -> ReportFigure:
    """Every row that was read, against its time."""
    names, cleaned = [*model.outputs, *model.inputs[:MAX_INPUTS]], findings.survey.without_outliers(record)
    run = model.run(
        cleaned.padded(model.lag),
        range(model.lag, len(record) + model.lag * (len(record.breaks) + 1)),
        findings.race.folds.horizon,
    ).y
    predictions = run[cleaned.padded(model.lag).ages() >= model.lag]
    time = record.time if record.time is not None else np.arange(len(record)) * (record.step or 1.0)
    heights = [2] * len(model.outputs) + [1] * (len(names) - len(model.outputs))
    figure, axes = grid(len(names), 1, 0.95 * sum(heights) / len(names), sharex=True, height_ratios=heights)
    for place, (panel, name) in enumerate(zip(axes[:, 0], names, strict=True)):
        values, is_output = record.signals[name], name in model.outputs
        rows = _extremes(values)
        if is_output:
            panel.plot(time[rows], values[rows], color="#999999", linewidth=1.2, label="measured")
            panel.plot(time[rows], predictions[rows, place], **line_style(CURVES, CURVES[0], linewidth=1.0))
            spikes = findings.survey.left_out.get(OUTLIERS, np.zeros(0, int))[:MAX_POINTS]
            panel.plot(time[spikes], values[spikes], "x", color=COLOURS[1], label="left out" if len(spikes) else "_")
        else:
            panel.step(time[rows], values[rows], where="post", color="#333333", linewidth=0.9)
        idle = findings.survey.left_out.get(IDLE, np.zeros(0, int))
        for stretch in np.split(idle, np.flatnonzero(np.diff(idle) > 1) + 1) if len(idle) else ():
            panel.axvspan(time[stretch[0]], time[stretch[-1]], color="#eeeeee", zorder=0, label="idle, left out")
        panel.set_ylabel(for_plot(name, 26 if is_output else 14))
        panel.margins(x=0.01)
    if record.time is not None:
        panel.xaxis.set_major_formatter(ConciseDateFormatter(panel.xaxis.get_major_locator()))
    panel.set_xlabel(
        "Row" if not record.time_name else for_plot(record.time_name, 40) + " from the start" * (record.time is None)
    )
    add_legend(figure)
    caption = (
        f"The whole record, with the {model.about['ranked_by']} prediction of the saved model, which has learnt it."
    )
    return ReportFigure(
        "record", caption + f" The first {MAX_INPUTS} inputs are shown." * (len(model.inputs) > MAX_INPUTS), figure
    )


def _extremes(values: Array) -> Indices:
    """All the rows or, of a long record, those of the lowest and the highest value in each stretch."""
    if (length := len(values) // MAX_POINTS) < 3:
        return np.arange(len(values))
    blocks = np.nan_to_num(values[: len(values) // length * length], nan=float(np.nanmean(values))).reshape(-1, length)
    return np.unique(np.array([blocks.argmin(axis=1), blocks.argmax(axis=1)]) + length * np.arange(len(blocks)))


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
    others = [
        entry
        for entry in findings.race.finishers()
        if not entry.candidate.wanted and entry.candidate.family not in (*BASELINES, Family.ARX)
    ]
    rival = others[0] if others and findings.is_requested else None
    for output, (top, bottom) in enumerate(axes.reshape(count, 2)):
        top.plot(steps, measured[:, output], color="#bbbbbb", linewidth=2.6, label="measured")
        for label, source in zip(CURVES, (findings.ensemble, readable, linear, rival), strict=True):
            if source is not None:
                style = line_style(CURVES, label, linewidth=0.9, zorder=5 - CURVES.index(label))
                top.plot(steps, values := along(np.concatenate(source.predictions))[:, output], **style)
                bottom.plot(steps, measured[:, output] - values, **style)
        top.set_ylabel(for_plot(model.outputs[output], 36))
        bottom.set_ylabel("Error")
        top.margins(x=0.01)
    for panel, start in itertools.product(axes.flat, [rows[0] for rows in folds.scored if rows[0] > steps[0]]):
        panel.axvline(start, color="#555555", linewidth=0.6, linestyle=":")
    bottom.set_xlabel("Row, of those compared" if model.about["rows"] != len(folds.record) else "Row")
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
