"""How long learning takes. No other table depends on the machine's speed."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sysid_cli.report.tabular import ReportTable
from sysid_cli.results.estimates import median_of, per_run
from sysid_cli.results.naming import SECONDS_PER_SAMPLE, TIMING, key_heading, value_text
from sysid_cli.results.stored import Results

ORDER = 95
CAPTION = (
    "Processor time to learn one sample, without compiling: the median over runs, with its 95% interval. Under holdout "
    "it is the time of the fit over its rows. Built-in adaptive filters share each instruction among eight runs."
)


def make(results: Results) -> Iterator[ReportTable]:
    rows, data = [], []
    for cell in results.manifest["cells"] if results.has(TIMING) else []:
        point, label = results.points[cell["point"]], cell["identifier"]
        times = per_run(results, point, label, SECONDS_PER_SAMPLE)
        if (found := median_of(times[np.isfinite(times)])).runs:
            median, low, high = (f"{float(f'{1e6 * value:.3g}'):g}" for value in found[:3])
            text = f"{median} [{low}, {high}]" if low != high else median
            rows.append([*(value_text(*each) for each in point["values"].items()), label, text])
            data.append([*point["values"].values(), label, *found])
    if rows:
        header = [*map(key_heading, results.sweep), "identifier", "microseconds per sample"]
        names = [SECONDS_PER_SAMPLE + end for end in ("", "_low", "_high", "_runs")]
        frame = pd.DataFrame(data, columns=[*results.sweep, "identifier", *names])
        yield ReportTable(TIMING, CAPTION, header, rows, frame, range(len(header) - 1, len(header)))
