"""A table of metrics with a row for each sweep point and identifier."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from sysid_cli.report.tabular import ReportTable
from sysid_cli.results.estimates import Estimate, estimate
from sysid_cli.results.format import STATUSES
from sysid_cli.results.naming import (
    SAMPLES_TO_FLOOR,
    decibels,
    format_metric,
    in_decibels,
    key_heading,
    metric_heading,
    value_text,
)
from sysid_cli.results.stored import Results

EXPLANATION = (
    "Means over runs, with their 95% intervals. Where a metric has a value in fewer runs than were made, their "
    "count stands beside it. Bold is the lowest at a sweep point, among those with the most runs."
)


def comparison(results: Results, name: str, caption: str, metrics: Sequence[str]) -> ReportTable:
    # A table of chosen columns is meant for a paper, so it counts runs only if they differ.
    counted = {(cell["ok"], cell["diverged"] + cell["failed"]) for cell in results.manifest["cells"]}
    all_alike = bool(results.figures.columns) and len(counted) == 1 and not min(counted)[1]
    caption += f" Runs in each row: {min(counted)[0]:,}." if all_alike else ""
    header = [
        *map(key_heading, results.sweep),
        "identifier",
        *["runs"] * (not all_alike),
        *map(metric_heading, metrics),
    ]
    first = len(header) - len(metrics)
    rows: list[list[str]] = []
    data = []
    contenders: dict[tuple[int, int], list[tuple[int, Estimate]]] = {}
    for cell in results.manifest["cells"]:
        point, label = results.points[cell["point"]], cell["identifier"]
        counts = ", ".join(f"{cell[status]} {status}" for status in STATUSES if cell[status])
        row = [*(value_text(*each) for each in point["values"].items()), label, *[counts] * (not all_alike)]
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
    return ReportTable(
        name, f"{caption} {EXPLANATION}", header, rows, pd.DataFrame(data), range(first, len(header)), bold
    )


def _best(found: list[tuple[int, Estimate]]) -> list[int]:
    """The rows that share the best value, unless all do."""
    ranks = {row: (-each.runs, float(f"{each.value:.9g}")) for row, each in found}  # rounding error breaks no tie
    rows = [row for row in ranks if ranks[row] == min(ranks.values())]
    return rows if len(rows) < len(found) else []


def _text(metric: str, found: Estimate, point: dict[str, Any]) -> str:
    text = format_metric(metric, found.value)
    # Equal runs, as on a single record, leave an interval of mere rounding error.
    if found.high - found.low > 1e-9 * abs(found.value) and metric != SAMPLES_TO_FLOOR:
        if in_decibels(metric):
            text += f" ± {(decibels(found.high) - decibels(found.low)) / 2:.1f}"
        else:
            text = _with_interval(metric, found)
    return text + (f" (n={found.runs})" if 0 < found.runs < point["runs"] else "")


def _with_interval(metric: str, found: Estimate) -> str:
    """The mean and half its interval to the same decimal place, or the interval's ends where it is lopsided."""
    if found.high - found.value > 1.5 * (found.value - found.low) or not found.value:
        return "{} [{}, {}]".format(*(format_metric(metric, value) for value in found[:3]))
    magnitude = math.floor(math.log10(abs(found.value)))
    exponent = 0 if -5 < magnitude < 6 else magnitude
    value, half = found.value / 10.0**exponent, (found.high - found.low) / 2 / 10.0**exponent
    places = min(max(-math.floor(math.log10(half / 3)), 0), 8)
    text = f"{value:.{places}f} ± {half:.{places}f}"
    return f"({text})e{exponent}" if exponent else text
