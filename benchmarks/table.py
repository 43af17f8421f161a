"""Runs the suites that are named, or all, each in a process of its own, and prints one Markdown table."""

import ast
import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import suites
from benchmarks.measuring import Row


def main() -> None:
    print("| Work | Set beside | sysid | Other | Ratio | Goal | Check |\n|---|---|--:|--:|--:|--:|---|", flush=True)
    for name in sys.argv[1:] or [file.name for file in pkgutil.iter_modules(suites.__path__)]:
        script = f"from benchmarks.table import run_suite; run_suite({name!r})"
        if subprocess.run([sys.executable, "-c", script]).returncode:
            sys.exit(f"the suite {name} failed")


def setting_of(suite: str, name: str, default: Any) -> Any:
    """It is read, not imported: thread pools are sized on import."""
    source = ast.parse((Path(suites.__path__[0]) / f"{suite}.py").read_text(encoding="utf-8"))
    settings = {ast.unparse(node.targets[0]): node.value for node in source.body if isinstance(node, ast.Assign)}
    return ast.literal_eval(settings[name]) if name in settings else default


def run_suite(name: str) -> None:
    cores = setting_of(name, "CORES", 1)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip has compiled the peers' source, but not ours
    os.environ.update(dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(cores)))
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])
    for row in importlib.import_module(f"{suites.__name__}.{name}").measure():
        print(line(row), flush=True)


def line(row: Row) -> str:
    ratio = row.theirs / row.ours
    goal = f"{row.goal:.2g}" if row.goal < 10 else f"{row.goal:.0f}"
    verdict = (goal if ratio >= row.goal else f"{goal}, **short**") if row.goal else ""
    cells = [row.work, row.peer, amount(row.ours, row.unit), amount(row.theirs, row.unit)]
    return "| " + " | ".join([*cells, f"{ratio:.3g}" if ratio < 100 else f"{ratio:,.0f}", verdict, row.check]) + " |"


def amount(value: float, unit: str) -> str:
    if unit == "s":
        scale, unit = next((each for each in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")] if value >= each[0]), (1e-9, "ns"))
        value /= scale
    return f"{value:.3g} {unit}" if value < 100 else f"{value:,.0f} {unit}"


if __name__ == "__main__":
    main()
