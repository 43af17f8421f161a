"""Predictions over the measured output, with the error beneath."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sysid_cli.report.drawing import ReportFigure, add_legend, grid, line_style, point_title
from sysid_cli.report.escaping import for_plot
from sysid_cli.results.naming import in_words, metric_title
from sysid_cli.results.stored import Results

ORDER = 30
EACH_OUTPUT = True
MAX_SAMPLES = 1000  # more cannot be told apart
MAX_CASES = 6
PARTS = {"test": "the test rows", "second": "the second input"}


def make(results: Results) -> Iterator[ReportFigure]:
    # The learning curves say all there is to say about filters that are scored by their weights.
    if not results.has("predictions") or "steady_msd" in results.metrics:
        return
    table, points = results.table("predictions"), _points(results)
    ways = [way for way in ("one_step", "k_step", "free_run") if way in table]
    for part in [part for part in PARTS if (table["part"] == part).any()]:
        for way in ways:
            figure, pairs = _layout(len(points))
            shown = 0
            for (top, bottom), point in zip(pairs, points, strict=True):
                shown = max(shown, _draw(top, bottom, results, point, part, way))
                top.set(ylabel=for_plot(results.output or point["output"], 36), title=point_title(point["values"], 45))
                bottom.set(xlabel="Sample", ylabel="Error")
            add_legend(figure)
            caption = f"{metric_title(way).capitalize()} prediction of {PARTS[part]} in the first run"
            caption += f", at {in_words(points[0]['values'])}." if results.sweep and len(points) == 1 else "."
            caption += " The error is the measured output minus the prediction."
            caption += f" At most {shown:,} samples are shown." if shown == MAX_SAMPLES else ""
            if shown:
                yield ReportFigure(f"prediction_{way}" + ("" if part == "test" else f"_{part}"), caption, figure)


def _points(results: Results) -> list[dict[str, Any]]:
    """The first sweep point of each case: cases differ in their data, so one cannot stand for the others."""
    by_case: dict[str | None, dict[str, Any]] = {}
    for point in results.points:
        by_case.setdefault(point["values"].get("case"), point)
    return list(by_case.values())[:MAX_CASES]


def _layout(count: int) -> tuple[Figure, list[tuple[Axes, Axes]]]:
    """For each of `count` points, a panel and a lower one beneath it."""
    columns = min(count, 2)
    rows = -(-count // columns)
    figure, axes = grid(2 * rows, columns, 2.0 if rows == 1 else 1.45, height_ratios=[2, 1] * rows)
    pairs = list(zip(axes[0::2].flat, axes[1::2].flat, strict=True))
    for top, bottom in pairs:
        top.sharex(bottom)
        top.tick_params(labelbottom=False)
    for spare in pairs[count] if count < len(pairs) else ():
        spare.set_visible(False)
    return figure, pairs[:count]


def _draw(top: Axes, bottom: Axes, results: Results, point: dict[str, Any], part: str, way: str) -> int:
    """Returns how many samples are shown."""
    shown, start = 0, (point["change_at"] or 0) - MAX_SAMPLES // 2  # a change of the plant is what to look at
    for label in results.labels:
        rows = results.rows("predictions", point, label)
        rows = rows[(rows["part"] == part) & (rows["step"] >= start)].head(MAX_SAMPLES)
        if rows[way].isna().all():
            continue
        if not shown:
            top.plot(rows["step"], rows["measured"], color="#bbbbbb", linewidth=2.6, label="measured")
            low, high = rows["measured"].min(), rows["measured"].max()
            span = high - low or 1.0
        shown = max(shown, len(rows))
        style = line_style(results.style_order, label, linewidth=0.9)
        top.plot(rows["step"], rows[way], **style)
        bottom.plot(rows["step"], rows["measured"] - rows[way], **style)
    if shown:
        # A model that runs away leaves the frame, so that it does not flatten the others.
        top.set_ylim(*np.clip(top.get_ylim(), low - span / 2, high + span / 2))
        bottom.set_ylim(*np.clip(bottom.get_ylim(), -span, span))
        top.margins(x=0.01)
    return shown
