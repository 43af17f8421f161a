"""A figure with its caption, and the look that all figures share."""

import io
import itertools
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from sysid_cli.report.escaping import for_file_name, for_plot
from sysid_cli.results.naming import in_words
from sysid_cli.results.presentation import Figures

# Okabe and Ito's colours for colour-blind readers, without their faint yellow, and two of Paul Tol's.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#777777"]
GREYS = ["#000000", "#555555", "#888888"]
# Each colour has its own dashes, so that lines differ in a copy without colour too.
PATTERNS = [(5, 1.5), (6, 1.2, 1.2, 1.2), (1.5, 1), (10, 2), (5, 1, 1, 1, 1, 1), (3, 3), (1, 2.5), (8, 1.5, 3, 1.5)]
DASHES = ["-", *((0, pattern) for pattern in PATTERNS)]
MARKERS = "osD^vP<X>*"
WIDTH = 7.2  # inches: the text width of a two-column paper
NARROW = 4.5  # inches, under which panels stand one below another
CHARACTERS_PER_INCH = 12.5  # of a label, at the usual font size

STYLE: dict[Any, Any] = {
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # text stays text, which can be searched and edited
}


@contextmanager
def figure_style(settings: Figures | None = None) -> Iterator[None]:
    """Only the fonts of a user's matplotlibrc apply. Others can break a figure: `text.usetex` runs labels as LaTeX."""
    # `rcParams.find_all` would read the backend too, which imports pyplot and looks for a display.
    fonts = {key: matplotlib.rcParams[key] for key in matplotlib.rcParams if re.search(r"^font\.|\.fonttype$", key)}
    settings = settings or Figures()
    width = settings.width_in or WIDTH
    size = settings.font_size or (8 if width < NARROW else 9)
    chosen: dict[Any, Any] = {
        "figure.figsize": (width, width),
        "savefig.dpi": 300 if width < NARROW else 160,
        "font.size": size,
        "axes.titlesize": size,
        "legend.fontsize": size - 0.5,
        "axes.prop_cycle": cycler(color=GREYS if settings.black_and_white else COLOURS),
    }
    with matplotlib.style.context([fonts, STYLE, chosen], after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class Picture(NamedTuple):
    caption: str
    png: bytes


@dataclass(frozen=True)
class ReportFigure:
    name: str
    caption: str
    figure: Figure

    def save(self, folder: Path, formats: Sequence[str]) -> Picture:
        folder.mkdir(parents=True, exist_ok=True)
        file, png = folder / for_file_name(self.name), io.BytesIO()
        lay_out(self.figure)
        self.figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
        for suffix in formats:
            if suffix == "png":
                file.with_suffix(".png").write_bytes(png.getvalue())
            else:
                self.figure.savefig(file.with_suffix(f".{suffix}"))
        return Picture(self.caption, png.getvalue())


def lay_out(figure: Figure) -> None:
    """Fixes the places of the panels, within `figure_style`. Otherwise each saved file draws the figure twice."""
    if engine := figure.get_layout_engine():
        dpi = matplotlib.rcParams["savefig.dpi"]
        figure.set_dpi(figure.dpi if dpi == "figure" else dpi)
        FigureCanvasAgg(figure)
        engine.execute(figure)
        figure.set_layout_engine(None)
        # Only now, since each aligned label measures the ticks of its whole column whenever it is placed.
        # A label with more lines than those it is aligned with would be pushed off the edge.
        for _, alike in itertools.groupby(sorted(filter(_label_lines, figure.axes), key=_label_lines), _label_lines):
            figure.align_ylabels(list(alike))


def _label_lines(panel: Axes) -> int:
    return len(panel.get_ylabel().splitlines())


def line_style(labels: list[str], label: str, **changes: Any) -> dict[str, Any]:
    """The colour, dashes and legend text of an identifier, the same in every figure."""
    index, colours = labels.index(label), matplotlib.rcParams["axes.prop_cycle"].by_key()["color"]
    # After one round of the dashes, each colour takes the next.
    colour, dashes = colours[index % len(colours)], DASHES[(index + index // len(DASHES)) % len(DASHES)]
    return {"color": colour, "linestyle": dashes, "label": for_plot(label), **changes}


def wrapped(text: str, width: int) -> str:
    """A label on up to four lines of so many characters. Cutting it would lose a name's unit or number."""
    lines = textwrap.wrap(text, width, max_lines=4, placeholder="…")
    return "\n".join(for_plot(line, width) for line in lines)


def label_rows(panels: Sequence[Axes], labels: Sequence[str], heights: Sequence[float]) -> None:
    """Labels the y-axes of panels that stand one below another, each so many inches high."""
    for panel, label, height in zip(panels, labels, heights, strict=True):
        panel.set_ylabel(wrapped(label, int(CHARACTERS_PER_INCH * height)))


def marker(labels: list[str], label: str) -> str:
    return MARKERS[labels.index(label) % len(MARKERS)]


def relative_width() -> float:
    """The width of figures over the usual one."""
    return float(matplotlib.rcParams["figure.figsize"][0] / WIDTH)


def grid(rows: int, columns: int, height: float, **sharing: Any) -> tuple[Figure, Any]:
    """A figure with a 2-D array of panels, each `height` inches high at the usual width, and room for a legend."""
    height = max(height * relative_width(), min(height, 1.5))
    figure = Figure(figsize=(WIDTH * relative_width(), rows * height + 0.7), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def panels(count: int, x_label: str, y_label: str, share_y: bool = True, columns: int = 0) -> tuple[Figure, list[Axes]]:
    """`count` like panels in rows, with the axes labelled at the edges."""
    columns = columns or (1 if count == 1 else 2 if count in (2, 4) else 3)
    columns = 1 if WIDTH * relative_width() < NARROW else columns
    rows = math.ceil(count / columns)
    figure, axes = grid(rows, columns, 3.7 if count == 1 else 2.7 if count <= 4 else 2.0, sharey=share_y)
    for index, panel in enumerate(axes.flat):
        panel.set_visible(index < count)
        panel.set(xlabel=x_label * (index + columns >= count), ylabel=y_label * (index % columns == 0))
    return figure, list(axes.flat[:count])


def add_legend(figure: Figure) -> None:
    """One legend under all panels, where it covers nothing."""
    entries: dict[str, Any] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        room = int(115 * relative_width() * 9 / matplotlib.rcParams["font.size"])  # in characters
        in_one_row = sum(map(len, entries)) + 11 * len(entries) <= room
        columns = len(entries) if in_one_row else max(1, min(len(entries), room // (max(map(len, entries)) + 11)))
        figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns)


def spread_out[Item](items: Sequence[Item], most: int) -> list[Item]:
    """At most so many of the items, evenly spaced, with the first and the last among them."""
    return (
        [items[index] for index in np.unique(np.linspace(0, len(items) - 1, most).round().astype(int))] if items else []
    )


def sub_grid(points: list[dict[str, Any]], most: int) -> list[dict[str, Any]]:
    """At most so many sweep points, which still form a grid: the longest lists of values are thinned."""
    values = {key: list(dict.fromkeys(point["values"][key] for point in points)) for key in points[0]["values"]}
    sizes = {key: len(each) for key, each in values.items()}
    while math.prod(sizes.values()) > most:
        sizes[max(sizes, key=sizes.__getitem__)] -= 1
    kept = {key: spread_out(each, sizes[key]) for key, each in values.items()}
    return [point for point in points if all(point["values"][key] in kept[key] for key in kept)] or points[:most]


def point_title(values: dict[str, Any], width: int = 60) -> str:
    """A sweep point as the title of a panel, one key on each line."""
    return "\n".join(for_plot(in_words({key: value}), width) for key, value in values.items())
