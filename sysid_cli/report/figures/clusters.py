"""The clusters of evolving models, over the data."""

from collections.abc import Iterator

import numpy as np

from sysid_cli.report.drawing import ReportFigure, line_style, panels
from sysid_cli.report.escaping import for_plot
from sysid_cli.results.naming import in_words
from sysid_cli.results.stored import Results

ORDER = 41
EACH_OUTPUT = True
MAX_PANELS = 6


def make(results: Results) -> Iterator[ReportFigure]:
    if not results.has("clusters"):
        return
    point = results.points[0]
    labels = [label for label in results.labels if len(results.rows("clusters", point, label))][:MAX_PANELS]
    if not labels:
        return
    figure, axes = panels(len(labels), "", "", share_y=False)
    angles = np.linspace(0, 2 * np.pi, 121)
    circle = 2 * np.array([np.cos(angles), np.sin(angles)])
    for panel, label in zip(axes, labels, strict=True):
        clusters, points = (results.rows(name, point, label) for name in ("clusters", "cluster_points"))
        colour = line_style(results.style_order, label)["color"]
        panel.plot(points["x"], points["y"], ".", color="#bbbbbb", markersize=1.5, rasterized=True)
        for x, y, xx, xy, yy in clusters[["x", "y", "xx", "xy", "yy"]].to_numpy():
            variances, directions = np.linalg.eigh([[xx, xy], [xy, yy]])
            across, up = directions * np.sqrt(np.abs(variances)) @ circle
            panel.plot(x + across, y + up, color=colour, linewidth=0.9)
        panel.plot(clusters["x"], clusters["y"], "+", color=colour)
        x_name, y_name = (for_plot(clusters[name].iloc[0], 30) for name in ("x_name", "y_name"))
        panel.set(xlabel=x_name, ylabel=y_name, title=for_plot(label, 30))
    caption = "The rules' clusters at the end of the first run"
    caption += f", at {in_words(point['values'])}," if point["values"] else ","
    caption += " over the samples learnt. Each ellipse is two standard deviations, projected onto two regressors."
    yield ReportFigure("clusters", caption, figure)
