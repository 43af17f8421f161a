"""The function that a network has learnt, beside the plant's."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sysid_cli.report.drawing import ReportFigure, grid
from sysid_cli.report.escaping import for_plot
from sysid_cli.results.naming import in_words
from sysid_cli.results.stored import Results

ORDER = 35
EACH_OUTPUT = True
MAX_ROWS = 3


def make(results: Results) -> Iterator[ReportFigure]:
    if not results.has("surface"):
        return
    for point in results.points:
        labels = [label for label in results.labels if _is_drawable(results.rows("surface", point, label))]
        if labels:
            yield _figure(results, point, labels)
            return


def _is_drawable(rows: pd.DataFrame) -> bool:
    finite = np.isfinite(rows[["true", "learnt"]].to_numpy()).all()
    return bool(finite) and rows["across"].nunique() > 1 and rows["up"].nunique() > 1


def _figure(results: Results, point: dict[str, Any], labels: list[str]) -> ReportFigure:
    figure, axes = grid(min(len(labels), MAX_ROWS), 3, 1.8, sharex="row", sharey="row")
    for row, label in zip(axes, labels, strict=False):
        _draw(figure, row, results.rows("surface", point, label), results.rows("surface_samples", point, label), label)
    caption = "The plant's function f and the learnt one in the first run"
    caption += f", at {in_words(point['values'])}." if point["values"] else "."
    caption += " Known terms are left out. Other regressors are at 0, or at their mean if they never reach it."
    caption += " Dots are training samples."
    caption += f" The first {MAX_ROWS} of {len(labels)} networks are shown." if len(labels) > MAX_ROWS else ""
    return ReportFigure("surface", caption, figure)


def _draw(figure: Figure, row: Any, surface: pd.DataFrame, samples: pd.DataFrame, label: str) -> None:
    side = math.isqrt(len(surface))
    across, up, true, learnt = (
        surface[name].to_numpy().reshape(side, side) for name in ("across", "up", "true", "learnt")
    )
    levels = MaxNLocator(14).tick_values(true.min(), true.max())
    for panel, values in ((row[0], true), (row[1], learnt)):
        filled = panel.contourf(across, up, values, levels, cmap="viridis", extend="both")
    figure.colorbar(filled, ax=row[1])
    error = row[2].pcolormesh(across, up, learnt - true, cmap="RdBu_r", norm=CenteredNorm(), shading="gouraud")
    error.set_rasterized(True)
    figure.colorbar(error, ax=row[2])
    row[2].plot(samples["across"], samples["up"], ".", color="black", markersize=1.2, scalex=False, scaley=False)
    for panel, title in zip(row, ("True f", for_plot(label, 24), "Learnt − true"), strict=True):
        panel.set(title=title, xlabel=for_plot(surface["across_name"].iloc[0], 24))
        panel.grid(False)
    row[0].set_ylabel(for_plot(surface["up_name"].iloc[0], 24))
