"""A table of metrics with a row for each sweep point and identifier."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from sysid_cli.report.sheet import Sheet
from sysid_cli.results.estimates import Estimate, estimate
from sysid_cli.results.format import STATUSES
from sysid_cli.results.naming import SAMPLES_TO_FLOOR, as_text, decibels, format_metric, in_decibels, metric_heading
from sysid_cli.results.stored import Results

EXPLANATION = (
    "Means over runs ± half their 95% interval. Where a metric has a value in fewer runs than were made, their "
    "count stands beside it. Bold is the lowest at a sweep point, among those with the most runs."
)


def comparison(results: Results, name: str, caption: str, metrics: Sequence[str]) -> Sheet:
    header = [*results.sweep, "identifier", "runs", *map(metric_heading, metrics)]
    first = len(header) - len(metrics)
    rows: list[list[str]] = []
    data = []
    contenders: dict[tuple[int, int], list[tuple[int, Estimate]]] = {}
    for cell in results.manifest["cells"]:
        point, label = results.points[cell["point"]], cell["identifier"]
        counts = ", ".join(f"{cell[status]} {status}" for status in STATUSES if cell[status])
        row = [*map(as_text, point["values"].values()), label, counts]
        record = point["values"] | {"identifier": label} | {status: cell[status] for status in STATUSES}
        for column, metric in enumerate(metrics, first):
            found = estimate(results, point, label, metric)
            row.append(_text(metric, found, point))
            record |= dict(zip([metric, *(f"{metric}_{end}" for end in ("low", "high", "runs"))], found, strict=True))
            if math.isfinite(found.value):
                contenders.setdefault((cell["point"], column), []).append((len(rows), found))
        rows.append(row)
        data.append(record)
    bold = {(row, column) for (_, column), found in contenders.items() for row in _best(found)}
    return Sheet(name, f"{caption} {EXPLANATION}", header, rows, pd.DataFrame(data), range(first, len(header)), bold)


def _best(found: list[tuple[int, Estimate]]) -> list[int]:
    """The rows that share the best value, unless all do."""
    best = min((-each.runs, each.value) for _, each in found)
    rows = [row for row, each in found if (-each.runs, each.value) == best]
    return rows if len(rows) < len(found) else []


def _text(metric: str, found: Estimate, point: dict[str, Any]) -> str:
    text = format_metric(metric, found.value)
    if found.low < found.high and metric != SAMPLES_TO_FLOOR:
        if in_decibels(metric):
            text += f" ± {(decibels(found.high) - decibels(found.low)) / 2:.1f}"
        else:
            text += f" ± {as_text(float(f'{(found.high - found.low) / 2:.2g}'))}"
    return text + (f" (n={found.runs})" if 0 < found.runs < point["runs"] else "")
