"""Errors against time, in dB."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from sysid_cli.core.record import Array, Indices
from sysid_cli.report.drawing import (
    ReportFigure,
    add_legend,
    line_style,
    marker,
    panels,
    point_title,
    relative_width,
    sub_grid,
)
from sysid_cli.report.escaping import for_plot
from sysid_cli.results.bins import bin_starts
from sysid_cli.results.estimates import band, changes_of, noise_floor
from sysid_cli.results.presentation import Inset
from sysid_cli.results.stored import Results

ORDER = 10
MAX_PANELS = 10
DRAWN_POINTS = 400  # on a line of full width; more would be finer than print, and hide the dashes
MARKERS = 6  # on a line in black and white
INSET_SIZE = 0.36, 0.32  # as shares of the panel
CURVES = {
    "mse": ("MSE", "Squared error against the measured output"),
    "emse": ("EMSE", "Squared error against the noise-free output"),
    "msd": ("Misalignment", "Squared distance from the plant's weights"),
    "nmsd": ("Normalised misalignment", "Squared distance from the plant's weights over their squared norm"),
}


def make(results: Results) -> Iterator[ReportFigure]:
    settings = results.figures
    streamed = [p for p in results.points if p["protocol"] == "prequential" and settings.draws(p["values"])]
    if not streamed:
        return
    points = sub_grid(streamed, MAX_PANELS)
    # One column for each value of the last swept key, if that fits.
    across = len({tuple(point["values"].values())[-1:] for point in points})
    for name in dict.fromkeys(settings.curves or CURVES):
        # Without noise, the EMSE is the MSE.
        repeated = name == "emse" and not settings.curves and results.curves["emse"].equals(results.curves["mse"])
        if name not in results.curves or results.curves[name].isna().all() or repeated:
            continue
        title, meaning = CURVES[name]
        y_label = f"{title} (dB)" if settings.y_label is None else settings.y_label
        labels = for_plot(settings.x_label), for_plot(y_label)
        figure, axes = panels(len(points), *labels, columns=across * (across in (2, 3)))
        widths = [_panel(*each, results, name, len(points)) for each in zip(axes, points, strict=True)]
        add_legend(figure)
        caption = f"{meaning}, before each update."
        if not all(point["single_record"] or point["runs"] == 1 for point in points):
            caption += " Lines are means over the runs that did not diverge or fail"
            caption += "; bands are 95% intervals for one sample." if settings.bands else "."
        if max(widths) > 1:
            smoothing = f"Each point averages up to {max(widths)} samples, fewer after the start"
            smoothing += " and after a change." if any(map(changes_of, points)) else "."
            caption += f" {smoothing}"
            # A figure that is sized for a paper gets its caption there.
            if figure.legends and not (settings.smoothing or settings.width_in):
                figure.legends[0].set_title(smoothing, FontProperties(size=rcParams["font.size"] - 1))
        if len(points) < len(streamed):
            caption += f" {len(points)} of the {len(streamed)} sweep points are shown."
        yield ReportFigure(name, caption, figure)


def _panel(panel: Axes, point: dict[str, Any], results: Results, name: str, count: int) -> int:
    """Returns how many samples one drawn point stands for."""
    settings = results.figures
    width = _draw(panel, results, point, name, settings.x_limits, relative_width() / (1 if count == 1 else 4))
    panel.margins(x=0.01)
    panel.set(**{key: limits for key, limits in (("xlim", settings.x_limits), ("ylim", settings.y_limits)) if limits})
    if settings.title is None:
        panel.set_title(point_title(point["values"], 34 if count > 2 else 50))
    else:
        panel.set_title(for_plot(settings.title, 100))
    if settings.inset:
        _magnify(panel, results, point, name, settings.inset)
    return width


def _magnify(panel: Axes, results: Results, point: dict[str, Any], name: str, settings: Inset) -> None:
    left, bottom, width, height = settings.box or _emptiest_box(panel)
    inset = panel.inset_axes((left, bottom, width, height))
    _draw(inset, results, point, name, settings.x_limits, relative_width() * width, is_inset=True)
    inset.set(xlim=settings.x_limits, ylim=settings.y_limits or inset.get_ylim())
    inset.tick_params(labelsize=rcParams["font.size"] - 2, length=2, pad=1)
    inset.spines[:].set(visible=True, linewidth=0.6)
    for axis in (inset.xaxis, inset.yaxis):
        axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], min_n_ticks=2))
    # A frame marks the part. Lines from it to the inset would cross the curves and the labels.
    (first, last), (low, high) = inset.get_xlim(), inset.get_ylim()
    panel.add_artist(Rectangle((first, low), last - first, high - low, fill=False, color="#444444", linewidth=0.6))


def _emptiest_box(panel: Axes) -> list[float]:
    """The place for an inset where it and its tick labels cover the least of the lines, and are furthest from them."""
    (width, height), to_shares = INSET_SIZE, panel.transLimits
    lines = [np.asarray(line.get_xydata()) for line in panel.lines if line.get_transform() == panel.transData]
    panel.autoscale_view()
    dots = [np.linspace(xy[:-1], xy[1:], 8).reshape(-1, 2) for xy in lines]  # steep stretches count too
    x, y = to_shares.transform(np.concatenate([np.zeros((0, 2)), *dots])).T

    def crowding(corner: tuple[float, float]) -> tuple[int, float]:
        left, bottom = corner
        beside = np.maximum(left - 0.08 - x, x - left - width - 0.04)
        distances = np.maximum(beside, np.maximum(bottom - 0.08 - y, y - bottom - height - 0.02))
        return int((distances < 0).sum()), -np.nanmin(distances, initial=1.0)

    corners = itertools.product(np.linspace(0.97 - width, 0.11, 15), np.linspace(0.98 - height, 0.11, 15))
    return [*min(corners, key=crowding), width, height]


def _draw(
    panel: Axes,
    results: Results,
    point: dict[str, Any],
    name: str,
    limits: list[float] | None,
    room: float,
    is_inset: bool = False,
) -> int:
    """Draws the samples within the limits, on this share of the full width. Returns the samples in a drawn point."""
    width, settings, changes = 1, results.figures, changes_of(point)
    for index, label in enumerate(results.labels):
        curve = results.rows("curves", point, label)
        curve = curve[curve["step"].between(limits[0], limits[1])] if limits else curve
        if curve[name].isna().all():
            continue
        runs, style = int(curve["runs"].iloc[0]), line_style(results.style_order, label)
        if runs < point["runs"]:
            style["label"] += f" ({runs} of {point['runs']} runs)"
        stored = curve["step"].to_numpy()
        spacing = int(np.median(np.diff(stored))) if len(stored) > 1 else 1
        # A few runs need more smoothing than many, and so do small panels.
        drawn = int(DRAWN_POINTS * (room if runs >= 100 else min(room, 1 / 6)))
        size = max(settings.smoothing // spacing, 1) if settings.smoothing else -(-len(curve) // max(drawn, 20))
        starts = bin_starts(stored, size, [each for each in [0, *changes] if not limits or each >= limits[0]])
        steps, mean, error = (_binned(curve[column], starts) for column in ("step", name, f"{name}_se"))
        # The bin before a change is drawn at its end, or the line would rise ahead of the change.
        firsts = np.searchsorted(stored, [change for change in changes if stored[0] < change <= stored[-1]])
        steps[np.searchsorted(starts, firsts) - 1] = stored[firsts] - 1
        width = max(width, size * spacing)
        if settings.black_and_white:
            # Each line has its markers at other samples.
            count = MARKERS // 2 if is_inset else MARKERS
            shares = (np.arange(count) + (index + 0.5) / len(results.labels)) / count
            places = np.searchsorted(steps, steps[0] + shares * np.ptp(steps)).tolist()
            style |= {"marker": marker(results.style_order, label), "markevery": places, "markerfacecolor": "white"}
        # The first identifier is usually the one in question, so it lies on top.
        panel.plot(steps, _decibels(mean), **style, zorder=2.9 - index / len(results.labels) / 2)
        if settings.bands and runs > 1 and not point["single_record"]:
            low, high = band(mean, error, runs)
            panel.fill_between(steps, _decibels(low), _decibels(high), color=style["color"], alpha=0.18, linewidth=0)
        if name == "emse" and "theory_emse" in curve and curve["theory_emse"].notna().any():
            theory = _decibels(_binned(curve["theory_emse"], starts))
            panel.plot(steps, theory, color="black", linewidth=0.8, linestyle=(0, (4, 2)), label="theory", zorder=3)
    if name in ("mse", "emse") and (floor := noise_floor(results, point)):
        curves_span = panel.get_ylim()
        panel.axhline(10 * np.log10(floor), color="black", linewidth=0.9, linestyle=":", label="noise floor", zorder=3)
        if is_inset:
            panel.set_ylim(curves_span)
    return width


def _binned(column: pd.Series[float], starts: Indices) -> Array:
    return np.add.reduceat(column.to_numpy(float), starts) / np.diff(starts, append=len(column))


def _decibels(values: Array) -> Array:
    return 10 * np.log10(np.where(values > 0, values, np.nan))
