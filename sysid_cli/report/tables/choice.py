"""Which identifier to choose for each plant."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sysid_cli.report.tabular import ReportTable
from sysid_cli.results.estimates import per_run, ratio_of_means
from sysid_cli.results.naming import as_text, metric_title
from sysid_cli.results.stored import Results

ORDER = 5


def make(results: Results) -> Iterator[ReportTable]:
    metric = next((name for name in ("one_step_emse", "one_step_mse") if name in results.metrics), None)
    claimed = {claim["metric"] for claim in results.manifest["claims"]}
    # Where claims are about another metric, a ranking by this one would answer the wrong question.
    if metric is None or claimed - {metric} or len(results.labels) < 2 or not {"plant", "case"} & set(results.sweep):
        return
    header = [*results.sweep, "choose", *results.labels]
    first = len(header) - len(results.labels)
    rows, data, bold = [], [], set()
    for row, point in enumerate(results.points):
        ratios, chosen = _compare(results, point, metric)
        data.append([*point["values"].values(), " or ".join(chosen), *(ratios.get(each) for each in results.labels)])
        texts = [
            f"{ratios[label]:,.{2 if ratios[label] < 10 else 0}f}" if label in ratios else "n/a"
            for label in results.labels
        ]
        rows.append([*map(as_text, data[-1][:first]), *texts])
        bold |= {(row, first + results.labels.index(label)) for label in chosen}
    caption = (
        f"Which to choose. Each number is the mean {metric_title(metric)} as a multiple of the best one's. Those that "
        "a paired 95% interval cannot tell from the best are named with it. n/a: not run, or some runs gave no value."
    )
    yield ReportTable(
        "choice", caption, header, rows, pd.DataFrame(data, columns=header), range(first, len(header)), bold
    )


def _compare(results: Results, point: dict[str, Any], metric: str) -> tuple[dict[str, float], list[str]]:
    """Each identifier's error over the best one's, and those that may be the best, in order."""
    runs = {label: per_run(results, point, label, metric) for label in results.labels}
    ranked = sorted((label for label in runs if np.isfinite(runs[label]).all()), key=lambda label: runs[label].mean())
    ratios = {label: ratio_of_means(runs[label], runs[ranked[0]]) for label in ranked}
    may_be_best = [label for label in ranked if ratios[label].low <= 1]
    return {label: ratio.value for label, ratio in ratios.items()}, may_be_best
