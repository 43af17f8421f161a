"""Metrics against each swept value."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sysid_cli.report.drawing import ReportFigure, add_legend, grid, line_style, marker, point_title, spread_out
from sysid_cli.report.escaping import for_plot
from sysid_cli.results.estimates import estimate
from sysid_cli.results.naming import SAMPLES_TO_FLOOR, in_decibels, key_heading, metric_heading, value_text
from sysid_cli.results.stored import Results

ORDER = 20
TUNED_FOR = "tuning.metric"
MAX_COLUMNS, MAX_METRICS = 3, 3
# These say little beside the others.
SKIPPED = {"steady_mse", "steady_msd", "steady_nmsd", "train_mse", "ndei", "free_run_ndei", "centres", SAMPLES_TO_FLOOR}


def make(results: Results) -> Iterator[ReportFigure]:
    swept = [key for key, values in results.sweep.items() if len(values) > 1]
    claimed = [claim["metric"] for claim in results.manifest["claims"]]
    metrics = [name for name in claimed if name != "noise_variance"]
    metrics += [name for name in results.headline if name not in SKIPPED]
    metrics = results.figures.columns or metrics
    # Where tuning is repeated for several metrics, each is shown at the settings that were tuned for it.
    retuned = TUNED_FOR in swept and len(swept) > 1
    if retuned:
        metrics = results.sweep[TUNED_FOR]
        swept.remove(TUNED_FOR)
    metrics = [name for name in dict.fromkeys(metrics) if name in results.metrics][:MAX_METRICS]
    for key in swept if metrics else []:
        yield _against(results, key, [other for other in swept if other != key], metrics, retuned)


def _against(results: Results, key: str, others: list[str], metrics: list[str], retuned: bool) -> ReportFigure:
    lines: dict[Any, list[dict[str, Any]]] = {}
    for point in results.points:
        lines.setdefault(tuple((other, point["values"][other]) for other in others), []).append(point)
    shown = spread_out(list(lines), MAX_COLUMNS)
    figure, axes = grid(len(metrics), len(shown), 2.3, sharex=True, sharey="row")
    for column, fixed in enumerate(shown):
        for row, metric in enumerate(metrics):
            points = [point for point in lines[fixed] if not retuned or point["values"][TUNED_FOR] == metric]
            _draw(axes[row, column], results, points, key, metric)
            axes[row, 0].set_ylabel(for_plot(metric_heading(metric), 36))
        axes[0, column].set_title(point_title(dict(fixed), 100 // len(shown)))
        axes[-1, column].set_xlabel(for_plot(key_heading(key), 100 // len(shown)))
    add_legend(figure)
    caption = f"Means over runs against {key_heading(key)}, with 95% intervals. A hollow marker lacks some runs."
    caption += " Each metric is shown at the settings that were tuned for it." if retuned else ""
    if len(shown) < len(lines):
        caption += f" {len(shown)} of the {len(lines)} settings of the other swept keys are shown."
    return ReportFigure(f"against_{key}", caption, figure)


def _draw(panel: Axes, results: Results, points: list[dict[str, Any]], key: str, metric: str) -> None:
    numeric = all(type(point["values"][key]) in (int, float) for point in points)
    points = sorted(points, key=lambda point: point["values"][key]) if numeric else points
    values = [point["values"][key] for point in points]
    x = np.array(values if numeric else range(len(values)), float)
    means = []
    for index, label in enumerate(results.labels):
        mean, low, high, runs = np.array([estimate(results, point, label, metric) for point in points]).T
        if not runs.any():
            continue
        if in_decibels(metric):
            mean, low, high = (10 * np.log10(np.where(each > 0, each, np.nan)) for each in (mean, low, high))
        style = line_style(results.style_order, label, marker=marker(results.style_order, label))
        if not numeric:
            style["linestyle"] = "none"
        else:
            style["markersize"] = 6 - 3 * index / len(results.labels)  # so that one on top does not hide another
        # Categories have no order to join them by, so they stand side by side.
        at = x if numeric else x + 0.6 * ((index + 0.5) / len(results.labels) - 0.5)
        panel.plot(at, mean, **style)
        panel.vlines(at, low, high, color=style["color"], linewidth=0.9)
        lacking = runs < [point["runs"] for point in points]
        panel.plot(at[lacking], mean[lacking], style["marker"], color=style["color"], markerfacecolor="white")
        means += list(mean[np.isfinite(mean)])
    if not numeric:
        _label_categories(panel, [for_plot(value_text(key, value), 32) for value in values])
    elif x[0] > 0 and x[-1] >= 50 * x[0]:
        panel.set_xscale("log")
    elif len(x) <= 8:
        panel.set_xticks(x, minor=bool(np.diff(x).min() < np.ptp(x) / 8))
    if means and metric.endswith(("mse", "ndei")) and not in_decibels(metric) and 0 < 20 * min(means) < max(means):
        panel.set_yscale("log")


def _label_categories(panel: Axes, names: list[str]) -> None:
    room = 100 / panel.get_gridspec().ncols / len(names)  # type: ignore[union-attr]
    fits = max(map(len, names)) + 1 <= room  # in characters
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if room > 8 else {"rotation": 90}
    panel.set_xticks(range(len(names)), names, **({} if fits else slanted))
    # The lines go between the categories, to show which markers belong together.
    panel.set_xticks(np.arange(len(names) + 1) - 0.5, minor=True)
    panel.tick_params(axis="x", which="minor", length=0)
    panel.grid(False, axis="x")
    panel.grid(True, axis="x", which="minor")
