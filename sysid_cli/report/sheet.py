"""A table, and its forms: CSV, Markdown and LaTeX."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from sysid_cli.core.latex import for_latex
from sysid_cli.report.escaping import for_csv, for_file_name, for_markdown


@dataclass(frozen=True)
class Sheet:
    name: str
    caption: str
    header: list[str]
    rows: list[list[str]]  # as people read them
    data: pd.DataFrame  # the same with numbers in full, for CSV
    numeric: range = range(0)  # the columns to set flush right
    bold: set[tuple[int, int]] = field(default_factory=set)  # by row and column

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
        def cell(text: str, r: int, c: int) -> str:
            text = for_latex(text.replace("-", "−") if r >= 0 and c in self.numeric else text)
            return rf"\textbf{{{text}}}" if (r, c) in self.bold else text

        head, *body = (
            " & ".join(cell(text, r, c) for c, text in enumerate(row)) + r" \\"
            for r, row in enumerate([self.header, *self.rows], -1)
        )
        alignment = "".join("r" if column in self.numeric else "l" for column in range(len(self.header)))
        lines = [
            f"% {for_latex(self.caption)}",
            r"% Needs \usepackage{booktabs}.",
            rf"\begin{{tabular}}{{{alignment}}}",
        ]
        return "\n".join([*lines, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])
