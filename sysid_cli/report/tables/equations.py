"""The equation of a typical model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sysid_cli.report.drawing import sub_grid
from sysid_cli.report.tabular import ReportTable
from sysid_cli.results.estimates import per_run
from sysid_cli.results.naming import as_text
from sysid_cli.results.stored import Results

ORDER = 40
EACH_OUTPUT = True
MAX_POINTS = 12


def make(results: Results) -> Iterator[ReportTable]:
    if not results.has("equations"):
        return
    points, records, rows = sub_grid(results.points, MAX_POINTS), [], []
    for point in results.points:
        for label in results.labels:
            equations = results.rows("equations", point, label)
            if equations.empty:
                continue
            errors = per_run(results, point, label, "one_step_mse")[equations["run"].to_numpy()]
            run, text, latex = equations.iloc[np.argsort(errors)[(len(errors) - 1) // 2]][["run", "text", "latex"]]
            records.append(point["values"] | {"identifier": label, "run": run, "equation": text, "latex": latex})
            if point in points:
                rows.append([*map(as_text, point["values"].values()), label, text.replace("\n", ", ")])
    caption = "A typical model: that of the run with the median one-step test error. The CSV also has it in LaTeX"
    caption += ", and at every sweep point." if len(points) < len(results.points) else "."
    yield ReportTable("equations", caption, [*results.sweep, "identifier", "equation"], rows, pd.DataFrame(records))
