"""The training error of networks against the epoch."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sysid_cli.report.drawing import ReportFigure, add_legend, line_style, panels, point_title, spread_out
from sysid_cli.results.stored import Results

ORDER = 15
EACH_OUTPUT = True
MAX_PANELS = 6


def make(results: Results) -> Iterator[ReportFigure]:
    if not results.has("training"):
        return
    points = spread_out(results.points, MAX_PANELS)
    figure, axes = panels(len(points), "Epoch", "Training MSE")
    for panel, point in zip(axes, points, strict=True):
        for label in results.labels:
            if len(rows := results.rows("training", point, label)):
                _draw(panel, rows, line_style(results.style_order, label))
        panel.set(title=point_title(point["values"]), yscale="log")
        panel.set_xscale("symlog", linthresh=1, linscale=0.3)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set_xlim(left=0)
    add_legend(figure)
    caption = (
        "Training error after each epoch: the median over runs, in a band that holds 80% of them. "
        "A run that has stopped keeps its last value."
    )
    if results.table("training")["horizon"].max() > 1:
        caption += " The error is that of the horizon being trained on, so it jumps when the horizon grows."
    if len(points) < len(results.points):
        caption += f" {len(points)} of the {len(results.points)} sweep points are shown."
    yield ReportFigure("training", caption, figure)


def _draw(panel: Axes, rows: pd.DataFrame, style: dict) -> None:
    by_run = rows.pivot(index="epoch", columns="run", values="mse").ffill()
    low, median, high = np.quantile(by_run, [0.1, 0.5, 0.9], axis=1)
    panel.plot(by_run.index, median, **style)
    panel.fill_between(by_run.index, low, high, color=style["color"], alpha=0.18, linewidth=0)
