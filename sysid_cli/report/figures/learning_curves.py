"""Errors against time, in dB."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from sysid_cli.core.record import Array, Indices
from sysid_cli.report.drawing import ReportFigure, add_legend, line_style, panels, point_title, sub_grid
from sysid_cli.results.bins import bin_starts
from sysid_cli.results.estimates import band, changes_of, noise_floor
from sysid_cli.results.stored import Results

ORDER = 10
MAX_PANELS = 10
DRAWN_POINTS = 400  # on one line; more would be finer than print, and hide the dashes
CURVES = {
    "mse": ("MSE", "Squared error against the measured output"),
    "emse": ("EMSE", "Squared error against the noise-free output"),
    "msd": ("Misalignment", "Squared distance from the plant's weights"),
}


def make(results: Results) -> Iterator[ReportFigure]:
    streamed = [point for point in results.points if point["protocol"] == "prequential"]
    if not streamed:
        return
    points = sub_grid(streamed, MAX_PANELS)
    # One column for each value of the last swept key, if that fits.
    across = len({tuple(point["values"].values())[-1:] for point in points})
    for name, (title, meaning) in CURVES.items():
        # Without noise, the EMSE is the MSE.
        repeated = name == "emse" and results.curves["emse"].equals(results.curves["mse"])
        if results.curves[name].isna().all() or repeated:
            continue
        figure, axes = panels(len(points), "Sample", f"{title} (dB)", columns=across * (across in (2, 3)))
        widths = [_draw(panel, results, point, name) for panel, point in zip(axes, points, strict=True)]
        add_legend(figure)
        caption = f"{meaning}, before each update."
        if not all(point["single_record"] or point["runs"] == 1 for point in points):
            caption += (
                " Lines are means over the runs that did not diverge or fail; bands are 95% intervals for one sample."
            )
        if max(widths) > 1:
            smoothing = f"Each point averages up to {max(widths)} samples, fewer after the start"
            smoothing += " and after a change." if any(map(changes_of, points)) else "."
            figure.legends[0].set_title(smoothing, FontProperties(size=8))
            caption += f" {smoothing}"
        if len(points) < len(streamed):
            caption += f" {len(points)} of the {len(streamed)} sweep points are shown."
        yield ReportFigure(name, caption, figure)


def _draw(panel: Axes, results: Results, point: dict[str, Any], name: str) -> int:
    """Returns how many samples one drawn point stands for."""
    width = 1
    for label in results.labels:
        curve = results.rows("curves", point, label)
        if curve[name].isna().all():
            continue
        runs, style = int(curve["runs"].iloc[0]), line_style(results.labels, label)
        if runs < point["runs"]:
            style["label"] += f" ({runs} of {point['runs']} runs)"
        # A few runs need more smoothing than many, and so do small panels.
        drawn = DRAWN_POINTS // (1 if runs >= 100 and len(results.points) == 1 else 4 if runs >= 100 else 6)
        size = -(-len(curve) // drawn)
        stored, changes = curve["step"].to_numpy(), changes_of(point)
        starts = bin_starts(stored, size, [0, *changes])
        steps, mean, error = (_binned(curve[column], starts) for column in ("step", name, f"{name}_se"))
        # The bin before a change is drawn at its end, or the line would rise ahead of the change.
        firsts = np.searchsorted(stored, [change for change in changes if stored[0] < change <= stored[-1]])
        steps[np.searchsorted(starts, firsts) - 1] = stored[firsts] - 1
        width = max(width, size * int(np.median(np.diff(curve["step"])) if len(curve) > 1 else 1))
        # The first identifier is usually the one in question, so it lies on top.
        panel.plot(steps, _decibels(mean), **style, zorder=2.9 - results.labels.index(label) / len(results.labels) / 2)
        if runs > 1 and not point["single_record"]:
            low, high = band(mean, error, runs)
            panel.fill_between(steps, _decibels(low), _decibels(high), color=style["color"], alpha=0.18, linewidth=0)
        if name == "emse" and "theory_emse" in curve and curve["theory_emse"].notna().any():
            theory = _decibels(_binned(curve["theory_emse"], starts))
            panel.plot(steps, theory, color="black", linewidth=0.8, linestyle=(0, (4, 2)), label="theory", zorder=3)
    if name != "msd" and (floor := noise_floor(results, point)):
        panel.axhline(10 * np.log10(floor), color="black", linewidth=0.9, linestyle=":", label="noise floor", zorder=3)
    panel.set_title(point_title(point["values"], 34 if len(results.points) > 2 else 50))
    panel.margins(x=0.01)
    return width


def _binned(column: "pd.Series[float]", starts: Indices) -> Array:
    return np.add.reduceat(column.to_numpy(float), starts) / np.diff(starts, append=len(column))


def _decibels(values: Array) -> Array:
    return 10 * np.log10(np.where(values > 0, values, np.nan))
