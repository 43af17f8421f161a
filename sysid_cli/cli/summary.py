"""What `sysid run` prints."""

import math
from typing import Any

from sysid_cli.cli.columns import align
from sysid_cli.experiment.memory import in_units
from sysid_cli.experiment.plan import Plan
from sysid_cli.experiment.runner import Finished
from sysid_cli.results.naming import as_text, describe, format_metric, headline_metrics, metric_heading

MAX_ROWS = 60
MAX_FAILURES = 10


def describe_plan(plan: Plan) -> str:
    identifiers = len({label for point in plan.points for label in point.candidates})
    return (
        f"{plan.name}: the config is valid. {len(plan.points):,} sweep points, {identifiers} identifiers, "
        f"{plan.reported_trials():,} trials and {plan.tuning_trials():,} more for tuning. "
        f"Expected memory: about {in_units(plan.worker_memory())} for each worker."
    )


def describe_run(plan: Plan, finished: Finished) -> str:
    manifest, total = finished.manifest, plan.reported_trials() + plan.tuning_trials()
    lines = [f"{manifest['title']}", "", *_table(manifest), ""]
    failures = _failures(manifest)
    lines += failures[:MAX_FAILURES]
    if failures[MAX_FAILURES:]:
        lines.append("More trials failed: see the `message` column of trials.parquet.")
    if finished.earlier:
        lines.append(f"The earlier, different results are kept in {finished.earlier}")
    lines.append(f"{finished.computed:,} trials computed and {total - finished.computed:,} reused: {finished.folder}")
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
    """A line for each identifier and message, however many trials and sweep points share them."""
    found: dict[tuple[str, str, str], list[tuple[int, int]]] = {}
    for cell in manifest["cells"]:
        counts = [("trials", message, count) for message, count in cell["failures"].items()]
        counts += [("tuned settings", score["failure"], 1) for score in cell["tuning"] if score["failure"]]
        for unit, message, count in counts:
            found.setdefault((cell["identifier"], unit, message), []).append((cell["point"], count))
    lines = []
    for (label, unit, message), places in found.items():
        points, values = len({point for point, _ in places}), manifest["points"][places[0][0]]["values"]
        where = f" at {points:,} sweep points" if points > 1 else f" at {describe(values)}" if values else ""
        lines.append(f"Failed: {label}{where}, {sum(count for _, count in places):,} {unit}: {message}")
    return lines
