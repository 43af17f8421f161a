"""How often each term is chosen."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from sysid_cli.report.drawing import ReportFigure, grid, point_title, sub_grid
from sysid_cli.report.escaping import for_plot
from sysid_cli.results.stored import Results

ORDER = 26
EACH_OUTPUT = True
MAX_PANELS, MAX_TERMS = 4, 12


def make(results: Results) -> Iterator[ReportFigure]:
    if not results.has("terms"):
        return
    shares = [(point, _shares(results, point)) for point in results.points if point["runs"] > 1]
    # Radial terms sit on each run's own data, so runs share one only by chance.
    shares = [(point, each) for point, each in shares if each.max().max() > max(1 / point["runs"], 0.25)]
    if all(each.min().min() == 1 for _, each in shares):  # nothing was ever left out
        return
    points = sub_grid([point for point, _ in shares], MAX_PANELS)
    columns = 1 if len(points) == 1 or len(results.labels) > 6 else 2
    figure, axes = grid(-(-len(points) // columns), columns, 3.2)
    for panel in axes.flat[len(points) :]:
        panel.set_visible(False)
    for panel, (point, each) in zip(axes.flat, (pair for pair in shares if pair[0] in points), strict=False):
        _draw(panel, each, _true_terms(results, point))
        panel.set_title(point_title(point["values"], 34))
    caption = f"The percentage of runs that chose each term, for the {MAX_TERMS} that were chosen most."
    yield ReportFigure(
        "term_choices", caption + " The plant's own terms are in bold." * ("true" in results.table("terms")), figure
    )


def _shares(results: Results, point: dict[str, Any]) -> pd.DataFrame:
    """A row for each term, and a column for each identifier."""
    chosen = {label: results.rows("terms", point, label) for label in results.labels}
    counts = {label: rows["term"].value_counts() / rows["run"].nunique() for label, rows in chosen.items() if len(rows)}
    shares = pd.DataFrame(counts).fillna(0.0).drop("1", errors="ignore")
    return shares.loc[shares.sum(axis=1).nlargest(MAX_TERMS).index] if len(shares) else shares


def _true_terms(results: Results, point: dict[str, Any]) -> set[str]:
    terms = pd.concat([results.rows("terms", point, label) for label in results.labels])
    return set(terms["term"][terms["true"] == 1]) if "true" in terms else set()


def _draw(panel: Axes, shares: pd.DataFrame, true: set[str]) -> None:
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, values in enumerate(shares.to_numpy()):
        for column, share in enumerate(values):
            colour = "white" if share > 0.6 else "black"
            panel.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour, fontsize=8)
    panel.set_xticks(range(shares.shape[1]), [for_plot(label, 18) for label in shares.columns], rotation=30, ha="right")
    panel.set_yticks(range(len(shares)), [for_plot(term, 30) for term in shares.index], fontsize=8)
    for text, term in zip(panel.get_yticklabels(), shares.index, strict=True):
        text.set_fontweight("bold" if term in true else "normal")
    panel.grid(False)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
