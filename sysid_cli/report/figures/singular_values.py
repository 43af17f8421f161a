"""The singular values from which a subspace method reads the order."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from sysid_cli.report.drawing import ReportFigure, add_legend, line_style, panels, point_title, spread_out
from sysid_cli.results.stored import Results

ORDER = 26
MAX_PANELS = 6
BEYOND = 8  # values that are shown after the order


def make(results: Results) -> Iterator[ReportFigure]:
    if not results.has("singular_values"):
        return
    points = spread_out(results.points, MAX_PANELS)
    figure, axes = panels(len(points), "State", "Singular value")
    for panel, point in zip(axes, points, strict=True):
        for label in results.labels:
            rows = results.rows("singular_values", point, label)
            if rows.empty:
                continue
            order = int(rows.groupby("run")["kept"].sum().median())
            by_run = rows.pivot(index="state", columns="run", values="value")[: order + BEYOND]
            by_run = by_run[by_run.notna().mean(axis=1) >= 0.5]
            (low, median, high), states = np.nanquantile(by_run, [0.1, 0.5, 0.9], axis=1), by_run.index
            style = line_style(results.style_order, label)
            panel.plot(states, median, marker="o", markerfacecolor="white", **style)
            panel.plot(states[:order], median[:order], "o", color=style["color"])
            panel.fill_between(states, low, high, color=style["color"], alpha=0.18, linewidth=0)
        panel.set(title=point_title(point["values"], 34), yscale="log")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(figure)
    caption = (
        "How much each state says about future outputs, in standard deviations of the noise: the median over runs, in "
        "a band that holds 80% of them. Filled markers are the states of the median order that was kept."
    )
    yield ReportFigure("singular_values", caption, figure)
