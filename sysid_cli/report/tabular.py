"""A table, and its forms: CSV, Markdown and LaTeX."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from sysid_cli.core.notation.latex import PAGE_WIDTH, for_latex, width
from sysid_cli.report.escaping import for_csv, for_file_name, for_markdown

SIZES = {r"\footnotesize": 0.85, r"\scriptsize": 0.8, r"\tiny": 0.68}  # the em of each, in ems of the text
ROOM = PAGE_WIDTH - 2  # less the indent of a paragraph, and a little for rounding
EMS_PER_INCH = 7.227  # at 10 points
GAP = 0.8  # ems between the columns of a wide table


@dataclass(frozen=True)
class ReportTable:
    name: str
    caption: str
    header: list[str]
    rows: list[list[str]]  # as people read them
    data: pd.DataFrame  # the same with numbers in full, for CSV
    numeric: range = range(0)  # the columns to set flush right
    bold: set[tuple[int, int]] = field(default_factory=set)  # by row and column
    width_in: float | None = None  # that LaTeX has for it; by default that of a page of the article class

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / for_file_name(self.name)
        self.data.map(for_csv).rename(columns=for_csv).to_csv(file.with_suffix(".csv"), index=False)
        file.with_suffix(".md").write_text(self.markdown(), encoding="utf-8")
        file.with_suffix(".tex").write_text(self.latex(), encoding="utf-8")

    def markdown(self) -> str:
        rule = ["--:" if column in self.numeric else "---" for column in range(len(self.header))]
        rows = [
            [f"**{for_markdown(cell)}**" if (r, c) in self.bold else for_markdown(cell) for c, cell in enumerate(row)]
            for r, row in enumerate(self.rows)
        ]
        lines = [f"| {' | '.join(row)} |" for row in [list(map(for_markdown, self.header)), rule, *rows]]
        return "\n".join([*lines, "", for_markdown(self.caption), ""])

    def latex(self) -> str:
        """A table that is wider than the page gets smaller type, and its longest cells are wrapped."""
        texts = [
            [text.replace("-", "−") if r >= 0 and c in self.numeric else text for c, text in enumerate(row)]
            for r, row in enumerate([self.header, *self.rows], -1)
        ]
        size, widths = _layout(texts, self.bold, self.width_in * EMS_PER_INCH - 2 if self.width_in else ROOM)

        def cell(text: str, r: int, c: int) -> str:
            wraps = _width(text, (r, c) in self.bold) > widths[c]
            text = r"\allowbreak{}".join(map(for_latex, _words(text) if wraps else [text])).replace(
                r" \allowbreak{}", " "
            )
            text = rf"\textbf{{{text}}}" if (r, c) in self.bold else text
            ragged = r"\raggedleft" if c in self.numeric else r"\raggedright"
            return (
                rf"\parbox[{'b' if r < 0 else 't'}]{{{widths[c]:.1f}em}}{{{ragged}\strut {text}\strut}}"
                if wraps
                else text
            )

        head, *body = (
            " & ".join(cell(text, r, c) for c, text in enumerate(row)) + r" \\" for r, row in enumerate(texts, -1)
        )
        alignment = "".join("r" if column in self.numeric else "l" for column in range(len(self.header)))
        lines = [rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
        table = "\n".join([*lines, r"\end{tabular}"])
        if size:
            table = f"{{{size}\\setlength{{\\tabcolsep}}{{{GAP / 2}em}}%\n{table}}}"
        return f"% {for_latex(self.caption)}\n% Needs \\usepackage{{booktabs}}.\n{table}\n"


def _words(text: str) -> list[str]:
    """The pieces between which a line may break."""
    return re.findall(r"(?:± )?[^ *_-]{1,20}[ *_-]*|[ *_-]+", text)


def _width(text: str, bold: bool = False) -> float:
    return width(for_latex(text.strip())) * (1.16 if bold else 1.0)


def _layout(rows: list[list[str]], bold: set[tuple[int, int]], space: float) -> tuple[str, list[float]]:
    """The size of type, and the width of each column in its ems. The first row is the header."""
    cells = [[(text, (r, c) in bold) for c, text in enumerate(row)] for r, row in enumerate(rows, -1)]
    whole = np.array([[_width(*cell) for cell in row] for row in cells])
    words = [[max((_width(word, heavy) for word in _words(text)), default=0.0) for text, heavy in row] for row in cells]
    full, least, gaps = whole.max(axis=0), np.max(words, axis=0), len(rows[0]) - 1
    if full.sum() + 1.2 * gaps <= space:  # with LaTeX's own gaps
        return "", full.tolist()
    rooms = {size: space / em - GAP * gaps for size, em in SIZES.items()}
    size = next((size for size, room in rooms.items() if room >= least.sum()), r"\tiny")
    # Short cells, such as a number with its interval, stay on one line if they can.
    short = np.maximum(least, np.where(whole < 8, whole, 0.0)[1:].max(axis=0, initial=0.0))
    least = short if short.sum() <= rooms[size] else least
    share = np.clip((rooms[size] - least.sum()) / max((full - least).sum(), 1e-9), 0, 1)
    return size, (least + share * (full - least) + 0.05).tolist()
