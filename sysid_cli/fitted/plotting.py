"""The figure of a prediction: each output with its band and its measurements, and the inputs below."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from sysid_cli.core.record import Array, Record
from sysid_cli.report.drawing import COLOURS, add_legend, figure_style, grid, lay_out
from sysid_cli.report.escaping import for_plot
from sysid_cli.runtime.files import replacing

MAX_INPUTS = 8  # that are drawn
MAX_BAND_POINTS = 4000  # more cannot be told apart, and a filled shape is not simplified as a line is


def draw(record: Record, rows: range, values: Array, half_widths: Array | None, band: str, titles: list[str]) -> Figure:
    """Arrays are rows × outputs, `band` is the legend's text for the interval, and each output has a title."""
    inputs = list(record.inputs.items())[:MAX_INPUTS]
    heights = [2.6 if len(record.outputs) == 1 else 1.7] * len(record.outputs) + [0.9] * len(inputs)
    x = times_of(record, rows.start)
    with figure_style():
        figure, axes = grid(len(heights), 1, float(np.mean(heights)), sharex=True, height_ratios=heights)
        panels = list(axes[:, 0])
        for output, (name, panel) in enumerate(zip(record.outputs, panels, strict=False)):
            measured, predicted = record.y[:, output], values[:, output]
            if not np.isnan(measured).all():
                # A measurement between two missing ones has no line, so it needs a marker.
                missing = np.pad(np.isnan(measured), 1, constant_values=True)
                alone = missing[:-2] & ~missing[1:-1] & missing[2:]
                lone = {"marker": ".", "markevery": alone} if alone.any() else {}
                panel.plot(x, measured, color="#333333", linewidth=0.8, label="measured", **lone)
            panel.plot(x, predicted, color=COLOURS[1], linewidth=1.0, label="prediction")
            if half_widths is not None:
                _band(panel, x, predicted - half_widths[:, output], predicted + half_widths[:, output], band)
            panel.set(ylabel=for_plot(name, 30), title=titles[output])
        for (name, signal), panel in zip(inputs, panels[len(record.outputs) :], strict=True):
            panel.plot(x, signal, color=COLOURS[0], linewidth=0.9, drawstyle="steps-post")
            panel.set_ylabel(for_plot(name, 16))
        label_times(panels[-1], record)
        for panel in panels:
            panel.margins(x=0.01)
        add_legend(figure)
        lay_out(figure)
    return figure


def times_of(record: Record, first_row: int = 0) -> Any:
    """Where each row stands on a time axis: its date, its time since the first row, or else its number."""
    if record.time is not None:
        return record.time
    return (
        np.arange(len(record)) * (record.step or 1.0) if _has_even_times(record) else first_row + np.arange(len(record))
    )


def label_times(panel: Axes, record: Record) -> None:
    """Labels an axis of `times_of`."""
    name = for_plot(record.time_name or "Time", 40)
    if record.time is not None:
        panel.set_xlabel(name)
        panel.xaxis.set_major_formatter(ConciseDateFormatter(panel.xaxis.get_major_locator()))
    else:
        panel.set_xlabel(f"{name}, from the first row" if _has_even_times(record) else "Row")


def _has_even_times(record: Record) -> bool:
    """A record does not keep how far a time in plain numbers jumps at a break."""
    return bool(record.time_name and record.step and not record.breaks)


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with figure_style(), replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower())


def _band(panel: Axes, x: Any, lower: Array, upper: Array, label: str) -> None:
    starts = np.arange(0, len(x), -(-len(x) // MAX_BAND_POINTS))
    lower, upper = np.fmin.reduceat(lower, starts), np.fmax.reduceat(upper, starts)
    panel.fill_between(x[starts], lower, upper, color=COLOURS[1], alpha=0.22, linewidth=0, label=label)
