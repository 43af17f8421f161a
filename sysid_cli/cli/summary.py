"""What `sysid run` prints."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from sysid_cli.cli.columns import align
from sysid_cli.experiment.config.memory import in_units
from sysid_cli.experiment.config.plan import Plan
from sysid_cli.experiment.execution.runner import Finished
from sysid_cli.results.naming import as_text, describe, edge_notes, format_metric, headline_metrics, metric_heading

MAX_ROWS = 60
MAX_FAILURES, MAX_REMARKS = 10, 5


def describe_plan(plan: Plan) -> str:
    identifiers = len({label for point in plan.points for label in point.candidates})
    ranges = any(axis.is_range for point in plan.points for grid in point.grids.values() for axis in grid.axes.values())
    return (
        f"{plan.name}: the config is valid. {_counted(len(plan.points), 'sweep point')}, "
        f"{_counted(identifiers, 'identifier')}, "
        f"{_counted(plan.reported_trials(), 'trial')} and {plan.tuning_trials():,} more for tuning"
        f"{', before its ranges are refined' if ranges else ''}. "
        f"Expected memory: about {in_units(plan.worker_memory())} for each worker."
    )


def describe_run(plan: Plan, finished: Finished) -> str:
    manifest = finished.manifest
    tuning = sum(len(cell["tuning"]) * plan.points[cell["point"]].tuning.runs for cell in manifest["cells"])
    total = plan.reported_trials() + tuning
    lines = [f"{manifest['title']}", "", *_table(manifest), ""]
    failures = _failures(manifest)
    remarks = [f"Note: {line}" for line in _messages(manifest, "trial", lambda cell: cell["remarks"])]
    lines += [f"Note: {line}" for line in edge_notes(manifest)]
    lines += remarks[:MAX_REMARKS] + failures[:MAX_FAILURES]
    if remarks[MAX_REMARKS:] or failures[MAX_FAILURES:]:
        lines.append("There are more messages: see the `message` column of trials.parquet.")
    if finished.earlier:
        lines.append(f"The earlier, different results are kept in {finished.earlier}")
    lines.append(
        f"{_counted(finished.computed, 'trial')} computed and {total - finished.computed:,} reused: {finished.folder}"
    )
    return "\n".join(lines)


def has_failures(manifest: dict[str, Any]) -> bool:
    return bool(_failures(manifest))


def _table(manifest: dict[str, Any]) -> list[str]:
    cells, keys = manifest["cells"], list(manifest["sweep"])
    metrics = headline_metrics({name for cell in cells for name in cell["means"]})
    tuned = ["tuned"] if any(cell["tuned"] for cell in cells) else []
    rows = [[*keys, "identifier", "runs", *map(metric_heading, metrics), *tuned]]
    for cell in cells[:MAX_ROWS]:
        point = manifest["points"][cell["point"]]
        counts = ", ".join(f"{cell[status]} {status}" for status in ("ok", "diverged", "failed") if cell[status])
        means = [_mean(cell, metric, point["runs"]) for metric in metrics]
        settings = [describe(cell["tuned"])] if tuned else []
        rows.append([*map(as_text, point["values"].values()), cell["identifier"], counts, *means, *settings])
    lines = align(rows, right=range(len(keys) + 2, len(keys) + 2 + len(metrics)))
    if rest := cells[MAX_ROWS:]:
        lost = sum(cell["diverged"] + cell["failed"] for cell in rest)
        lines.append(f"... and {len(rest):,} more rows, with {lost:,} diverged or failed trials: `sysid plot` has all.")
    return lines


def _mean(cell: dict[str, Any], metric: str, runs: int) -> str:
    """The mean, with its count of runs unless that is all of them."""
    found = cell["means"].get(metric, {"mean": math.nan, "runs": runs})
    return format_metric(metric, found["mean"]) + (f" (n={found['runs']})" if found["runs"] < runs else "")


def _failures(manifest: dict[str, Any]) -> list[str]:
    lines = _messages(manifest, "trial", lambda cell: cell["failures"])
    lines += _messages(manifest, "tuned setting", lambda cell: Counter(score["failure"] for score in cell["tuning"]))
    return [f"Failed: {line}" for line in lines]


def _messages(manifest: dict[str, Any], unit: str, counts: Callable[[dict[str, Any]], dict[str, int]]) -> list[str]:
    """A line for each identifier and message, however many sweep points share them. The commonest come first."""
    found: dict[tuple[str, str], Counter[int]] = {}
    for cell in manifest["cells"]:
        for message, count in counts(cell).items():
            if message:
                found.setdefault((cell["identifier"], message), Counter())[cell["point"]] += count
    lines = []
    for (label, message), points in sorted(found.items(), key=lambda item: -item[1].total()):
        values = manifest["points"][min(points)]["values"]
        where = f" at {len(points):,} sweep points" if len(points) > 1 else f" at {describe(values)}" if values else ""
        lines.append(f"{label}{where}, {_counted(points.total(), unit)}: {message}")
    return lines


def _counted(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'' if count == 1 else 's'}"
