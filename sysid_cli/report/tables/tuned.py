"""What tuning chose."""

from collections.abc import Iterator

import pandas as pd

from sysid_cli.report.tabular import ReportTable
from sysid_cli.results.naming import as_text, describe, metric_title
from sysid_cli.results.stored import Results

ORDER = 90


def make(results: Results) -> Iterator[ReportTable]:
    header = [*results.sweep, "identifier", "chosen", "on an edge", "settings tried", "by", "runs each"]
    rows = []
    for cell in results.manifest["cells"]:
        if cell["tuning"]:
            point = results.points[cell["point"]]
            how = [len(cell["tuning"]), metric_title(point["tuning"]["metric"]), point["tuning"]["runs"]]
            chosen = describe(cell["tuned"]), ", ".join(cell.get("edges", []))
            rows.append([*point["values"].values(), cell["identifier"], *chosen, *how])
    if rows:
        caption = "Tuned settings. They were chosen on other seeds or on training rows, never on what is reported."
        caption += " An option is on an edge if it took the least or greatest value offered, and could go further."
        texts = [list(map(as_text, row)) for row in rows]
        yield ReportTable("tuned", caption, header, texts, pd.DataFrame(rows, columns=header))
