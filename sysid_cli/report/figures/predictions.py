"""Predictions over the measured output, with the error beneath."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sysid_cli.report.escaping import for_plot
from sysid_cli.report.plate import Plate, add_legend, grid, line_style, point_title
from sysid_cli.results.naming import describe, metric_title
from sysid_cli.results.stored import Results

ORDER = 30
MAX_SAMPLES = 1000  # more cannot be told apart
PARTS = {"test": "the test rows", "second": "the second input"}


def make(results: Results) -> Iterator[Plate]:
    # The learning curves say all there is to say about filters that are scored by their weights.
    if not results.has("predictions") or "steady_msd" in results.metrics:
        return
    table, point = results.table("predictions"), results.points[0]
    ways = [way for way in ("one_step", "k_step", "free_run") if way in table]
    for part in [part for part in PARTS if (table["part"] == part).any()]:
        for way in ways:
            figure, axes = grid(2, 1, 2.0, sharex=True, height_ratios=[2, 1])
            shown = _draw(axes[0, 0], axes[1, 0], results, point, part, way)
            axes[0, 0].set(ylabel=for_plot(point["output"], 36), title=point_title(point["values"]))
            axes[1, 0].set(xlabel="Sample", ylabel="Error")
            add_legend(figure)
            caption = f"{metric_title(way).capitalize()} prediction of {PARTS[part]} in the first run"
            caption += f", at {describe(point['values'])}." if point["values"] else "."
            caption += " The error is the measured output minus the prediction."
            caption += f" The first {shown:,} samples are shown." if shown == MAX_SAMPLES else ""
            if shown:
                yield Plate(f"prediction_{way}" + ("" if part == "test" else f"_{part}"), caption, figure)


def _draw(top: Axes, bottom: Axes, results: Results, point: dict[str, Any], part: str, way: str) -> int:
    """Returns how many samples are shown."""
    shown = 0
    for label in results.labels:
        rows = results.rows("predictions", point, label)
        rows = rows[rows["part"] == part].head(MAX_SAMPLES)
        if rows[way].isna().all():
            continue
        if not shown:
            top.plot(rows["step"], rows["measured"], color="#bbbbbb", linewidth=2.6, label="measured")
            low, high = rows["measured"].min(), rows["measured"].max()
            span = high - low or 1.0
        shown = max(shown, len(rows))
        style = line_style(results.labels, label, linewidth=0.9)
        top.plot(rows["step"], rows[way], **style)
        bottom.plot(rows["step"], rows["measured"] - rows[way], **style)
    if shown:
        # A model that runs away leaves the frame, so that it does not flatten the others.
        top.set_ylim(*np.clip(top.get_ylim(), low - span / 2, high + span / 2))
        bottom.set_ylim(*np.clip(bottom.get_ylim(), -span, span))
        top.margins(x=0.01)
    return shown
