"""The figure of a prediction: each output with its band and its measurements, and the inputs below."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.report.drawing import COLOURS, add_legend, figure_style, grid, label_rows, lay_out
from sysid_cli.report.escaping import for_plot
from sysid_cli.runtime.files import replacing

MAX_INPUTS = 8  # that are drawn
MAX_POINTS = 4000  # along the time axis: more cannot be told apart


def draw(record: Record, rows: range, values: Array, half_widths: Array | None, band: str, titles: list[str]) -> Figure:
    """Arrays are rows × outputs, `band` is the legend's text for the interval, and each output has a title."""
    inputs = dict(list(record.inputs.items())[:MAX_INPUTS])
    heights = [2.6 if len(record.outputs) == 1 else 1.7] * len(record.outputs) + [0.9] * len(inputs)
    x = times_of(record, rows.start)
    with figure_style():
        figure, axes = grid(len(heights), 1, float(np.mean(heights)), sharex=True, height_ratios=heights)
        panels = list(axes[:, 0])
        for output, panel in enumerate(panels[: len(record.outputs)]):
            measured, predicted = record.y[:, output], values[:, output]
            if not np.isnan(measured).all():
                shown = extremes(measured, MAX_POINTS)
                # A measurement between two missing ones has no line, so it needs a marker.
                missing = np.pad(np.isnan(measured[shown]), 1, constant_values=True)
                alone = missing[:-2] & ~missing[1:-1] & missing[2:]
                lone = {"marker": ".", "markevery": alone} if alone.any() else {}
                panel.plot(x[shown], measured[shown], color="#333333", linewidth=0.8, label="measured", **lone)
            shown = extremes(predicted, MAX_POINTS)
            panel.plot(x[shown], predicted[shown], color=COLOURS[1], linewidth=1.0, label="prediction")
            if half_widths is not None:
                _band(panel, x, predicted - half_widths[:, output], predicted + half_widths[:, output], band)
            panel.set_title(titles[output])
        for signal, panel in zip(inputs.values(), panels[len(record.outputs) :], strict=True):
            shown = extremes(signal, MAX_POINTS)
            panel.plot(x[shown], signal[shown], color=COLOURS[0], linewidth=0.9, drawstyle="steps-post")
        label_rows(panels, [*record.outputs, *inputs], heights)
        label_times(panels[-1], record)
        for panel in panels:
            panel.margins(x=0.01)
        add_legend(figure)
        lay_out(figure)
    return figure


def extremes(values: Array, stretches: int) -> Indices:
    """All the rows or, of a long record, those of the lowest and the highest value in each of so many stretches.

    A stretch with no value gives a row too, so a line still breaks at a long gap.
    """
    if (length := len(values) // stretches) < 3:
        return np.arange(len(values))
    blocks = np.pad(values, (0, -len(values) % length), constant_values=np.nan).reshape(-1, length)
    lowest, highest = (np.where(np.isnan(blocks), np.inf, sign * blocks).argmin(axis=1) for sign in (1, -1))
    return np.unique(np.array([lowest, highest]) + length * np.arange(len(blocks)))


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
    starts = np.arange(0, len(x), -(-len(x) // MAX_POINTS))
    lower, upper = np.fmin.reduceat(lower, starts), np.fmax.reduceat(upper, starts)
    panel.fill_between(x[starts], lower, upper, color=COLOURS[1], alpha=0.22, linewidth=0, label=label)
