"""The report of a fit: its page, figures and tables."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from sysid_cli.core.record import Array, Record
from sysid_cli.evaluation.residuals import Correlation
from sysid_cli.fitted.model import FittedModel
from sysid_cli.fitted.plotting import extremes, label_times, times_of
from sysid_cli.report.drawing import (
    COLOURS,
    ReportFigure,
    add_legend,
    figure_style,
    grid,
    label_rows,
    line_style,
    panels,
    wrapped,
)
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
MAX_PANELS, MAX_INPUTS, MAX_OUTPUTS, MAX_POINTS = 9, 6, 6, 2000
CURVES = ["saved model", "equation", "linear ARX", "best black box"]


def write_report(
    folder: Path, model: FittedModel, findings: Findings, record: Record, tests: list[Correlation], config: str
) -> None:
    saved_tables = {}
    for each in (tables.leaderboard(model), tables.specs(model), tables.terms(model), tables.residual_tests(model)):
        table = ReportTable(each.name, each.caption, each.header, each.rows, pd.DataFrame(each.data), each.numeric)
        table.save(folder / TABLES)
        saved_tables[each.name] = table
    folds = findings.race.folds
    with figure_style():
        figures = [_whole(model, findings, record), _correlations(tests)]
        if folds.held_out:
            figures.append(_overlay(model, findings, "overlay", MAX_SAMPLES))
        if folds.held_out and sum(map(len, folds.scored)) >= 4 * CLOSE_UP:
            figures.append(_overlay(model, findings, "close_up", CLOSE_UP))
        pictures = {figure.name: figure.save(folder / FIGURES, ["png"]) for figure in figures}
    description = tables.description_of(model)
    equation = tables.equation_text(model)
    (folder / "equation.txt").write_text(equation + "\n", "utf-8")
    write_page(
        "fit.html",
        folder / REPORT,
        model=model,
        description=description,
        dynamics=description.save_figures(folder / FIGURES) if description else {},
        estimates=tables.estimates(model),
        equation=equation,
        equation_role=tables.equation_role(model),
        tables=saved_tables,
        pictures=pictures,
        config=config,
    )


def _whole(model: FittedModel, findings: Findings, record: Record) -> ReportFigure:
    """Every row that was read, against its time."""
    inputs, time = model.inputs[:MAX_INPUTS], times_of(record)
    padded = findings.survey.without_outliers(record).padded(model.lag)
    run = model.run(padded, range(model.lag, len(padded)), findings.race.folds.horizon)
    predictions = run.y[padded.ages() >= model.lag]
    spikes, idle = (findings.survey.left_out.get(reason, np.zeros(0, int)) for reason in (OUTLIERS, IDLE))
    spikes = spikes[:MAX_POINTS]
    idle_stretches = np.split(idle, np.flatnonzero(np.diff(idle) > 1) + 1) if len(idle) else []
    heights = [1.9 if len(model.outputs) < 3 else 1.3] * len(model.outputs) + [0.95] * len(inputs)
    figure, axes = grid(len(heights), 1, float(np.mean(heights)), sharex=True, height_ratios=heights)
    for place, (panel, name) in enumerate(zip(axes[:, 0], [*model.outputs, *inputs], strict=True)):
        values, is_output = record.signals[name], name in model.outputs
        rows = extremes(values, MAX_POINTS)
        if is_output:
            panel.plot(time[rows], values[rows], color="#aaaaaa", linewidth=1.9, label="measured")
            panel.plot(time[rows], predictions[rows, place], **line_style(CURVES, CURVES[0], linewidth=1.0))
            if len(spikes):
                panel.plot(time[spikes], values[spikes], "x", color=COLOURS[1], label="left out")
        else:
            panel.step(time[rows], values[rows], where="post", color="#333333", linewidth=0.9)
        for stretch in idle_stretches:
            panel.axvspan(time[stretch[0]], time[stretch[-1]], color="#eeeeee", zorder=0, label="idle, left out")
        panel.margins(x=0.01)
    label_rows(axes[:, 0], [*model.outputs, *inputs], heights)
    label_times(axes[-1, 0], record)
    add_legend(figure)
    caption = f"The whole record, and the {model.about['ranked_by']} prediction of the saved model, which learnt it."
    if len(model.inputs) > MAX_INPUTS:
        caption += f" The first {MAX_INPUTS} inputs are shown."
    return ReportFigure("record", caption, figure)


def _overlay(model: FittedModel, findings: Findings, name: str, most: int) -> ReportFigure:
    folds = findings.race.folds
    scored = np.concatenate(folds.scored)
    steps = np.arange(max(scored.min(), scored.max() + 1 - most), scored.max() + 1)

    def along(values: Array) -> Array:
        whole = np.full(folds.record.y.shape, np.nan)
        whole[scored] = values
        return whole[steps]

    outputs, measured = model.outputs[:MAX_OUTPUTS], along(folds.record.y[scored])
    heights = [2.7, 1.3] if len(outputs) == 1 else [1.4, 0.8] * len(outputs)
    figure, axes = grid(len(heights), 1, float(np.mean(heights)), sharex=True, height_ratios=heights)
    label_rows(axes[:, 0], [label for output in outputs for label in (output, "Error")], heights)
    # A model that is the saved one would lie hidden under it.
    readable, linear = (
        None if findings.ensemble.entries == [entry] else entry
        for entry in (findings.equation_entry, linear_baseline(findings))
    )
    readable = None if readable is linear else readable
    others = [
        entry
        for entry in findings.race.finishers()
        if not entry.candidate.wanted and entry.candidate.family not in (*BASELINES, Family.ARX)
    ]
    rival = others[0] if others and findings.is_requested else None
    for output, (top, bottom) in enumerate(axes.reshape(-1, 2)):
        top.plot(steps, measured[:, output], color="#bbbbbb", linewidth=2.6, label="measured")
        for label, source in zip(CURVES, (findings.ensemble, readable, linear, rival), strict=True):
            if source is not None:
                style = line_style(CURVES, label, linewidth=0.9, zorder=5 - CURVES.index(label))
                top.plot(steps, values := along(np.concatenate(source.predictions))[:, output], **style)
                bottom.plot(steps, measured[:, output] - values, **style)
        top.margins(x=0.01)
    starts = [rows[0] for rows in folds.scored if rows[0] > steps[0]]
    for panel, start in itertools.product(axes.flat, starts):
        panel.axvline(start, color="#555555", linewidth=0.6, linestyle=":")
    bottom.set_xlabel("Row, of those compared" if model.about["rows"] != len(folds.record) else "Row")
    add_legend(figure)
    caption = f"{model.about['ranked_by'].capitalize()} prediction of the last {len(steps):,} rows. Each fold is "
    caption += "predicted by models that were fitted without it" + ", and starts at a dotted line" * bool(starts)
    caption += ". The error is the measured output minus the prediction."
    if outputs != model.outputs:
        caption += f" The first {MAX_OUTPUTS} outputs are shown."
    return ReportFigure(name, caption, figure)


def _correlations(tests: list[Correlation]) -> ReportFigure:
    shown = (
        tests if len(tests) <= MAX_PANELS else sorted(tests, key=lambda test: (test.passes, -test.outside))[:MAX_PANELS]
    )
    figure, axes = panels(len(shown), "Lag", "Correlation")
    for panel, test in zip(axes, shown, strict=True):
        panel.fill_between(test.lags, -test.band, test.band, color="#dddddd", linewidth=0, label="95% band")
        panel.vlines(test.lags, 0, test.values, color=np.where(np.abs(test.values) > test.band, COLOURS[1], COLOURS[0]))
        lines = f"Against {test.against}".replace(" (for ", "\n(for ", 1).splitlines()
        panel.set_title("\n".join(wrapped(line, 32 if len(shown) > 1 else 90) for line in lines), fontsize=8)
    add_legend(figure)
    caption = "Correlations of the saved model's one-step residuals, on rows that it learnt."
    if len(shown) < len(tests):
        caption += f" These are the worst {len(shown)} of the {len(tests)} tests."
    return ReportFigure("residuals", caption, figure)
