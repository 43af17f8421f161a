"""Error against model size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sysid_cli.report.drawing import ReportFigure, add_legend, line_style, marker, panels, point_title, sub_grid
from sysid_cli.results.estimates import estimate, mean_of, noise_floor
from sysid_cli.results.stored import Results

ORDER = 25
EACH_OUTPUT = True
MAX_PANELS = 6
ERRORS = {"one_step_mse": ("test", "one-step test MSE"), "train_mse": ("training", "training MSE")}


def make(results: Results) -> Iterator[ReportFigure]:
    if not results.has("paths"):
        return
    # At a fixed size the selectors that swap terms have no path, so points where more have one come first.
    counts = [sum(not results.rows("paths", p, label).empty for label in results.labels) for p in results.points]
    points = sub_grid([p for p, count in zip(results.points, counts, strict=True) if count == max(counts)], MAX_PANELS)
    for metric, (name, title) in ERRORS.items():
        figure, axes = panels(len(points), "terms", title, share_y=False)
        for panel, point in zip(axes, points, strict=True):
            _draw(panel, results, point, metric)
        add_legend(figure)
        caption = (
            f"Mean {title} of the model of each size, with its 95% interval. A marker stands at the mean size that "
            "was chosen. Sizes that some runs did not reach are left out, and the smallest may lie above the panel."
        )
        yield ReportFigure(f"{name}_error_against_size", caption, figure)


def _draw(panel: Axes, results: Results, point: dict[str, Any], metric: str) -> None:
    lowest, at_half = [], []
    for label in results.labels:
        paths = results.rows("paths", point, label)
        if paths.empty:
            continue
        errors = paths.pivot(index="size", columns="run", values=metric).dropna()
        sizes, (mean, low, high, _) = errors.index.to_numpy(), np.array([*map(mean_of, errors.to_numpy())]).T
        style, chosen = line_style(results.style_order, label), estimate(results, point, label, "size").value
        panel.plot(sizes, mean, **style)
        panel.fill_between(sizes, low, high, color=style["color"], alpha=0.2, linewidth=0)
        panel.plot(chosen, np.interp(chosen, sizes, mean), marker(results.style_order, label), color=style["color"])
        lowest.append(mean.min())
        at_half.append(np.interp(chosen / 2, sizes, mean))
    if floor := noise_floor(results, point):
        panel.axhline(floor, color="black", linewidth=0.8, linestyle=":", label="noise variance")
    panel.set_title(point_title(point["values"], 34))
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    if min(lowest) > 0:
        # The first few terms lower the error so far that they would flatten the rest.
        bottom, top = 0.9 * min(*lowest, floor or np.inf), max(min(at_half), 2.2 * max(lowest))
        panel.set(yscale="log" if top > 20 * bottom else "linear", ylim=(bottom, top))
