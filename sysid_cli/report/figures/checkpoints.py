"""The test error against the number of samples learnt."""

from collections.abc import Iterator

import numpy as np

from sysid_cli.report.drawing import ReportFigure, add_legend, line_style, marker, panels, point_title, sub_grid
from sysid_cli.results.estimates import mean_of
from sysid_cli.results.stored import Results

ORDER = 12
MAX_PANELS, MARKERS = 10, 10


def make(results: Results) -> Iterator[ReportFigure]:
    if not results.has("checkpoints"):
        return
    points = sub_grid(results.points, MAX_PANELS)
    figure, axes = panels(len(points), "Samples learnt", "Test MSE")
    for panel, point in zip(axes, points, strict=True):
        for label in results.labels:
            errors = results.rows("checkpoints", point, label).groupby("samples")["one_step_mse"]
            found = {count: mean_of(each.dropna().to_numpy()) for count, each in errors}
            whole = [(count, *each[:3]) for count, each in found.items() if each.runs == point["runs"]]
            if not whole:
                continue
            counts, mean, low, high = np.array(whole, float).T
            style = line_style(results.style_order, label, marker=marker(results.style_order, label))
            panel.plot(counts, mean, markevery=-(-len(counts) // MARKERS), **style)
            if results.figures.bands:
                panel.fill_between(counts, low, high, color=style["color"], alpha=0.18, linewidth=0)
        panel.set(yscale="log", title=point_title(point["values"], 34 if len(points) > 2 else 50))
    add_legend(figure)
    caption = (
        "One-step error on the test rows, of a model fitted on so many training rows. Lines are means over runs, with "
        "95% intervals. A count at which some run gave no model is left out."
    )
    yield ReportFigure("test_error_against_samples", caption, figure)
