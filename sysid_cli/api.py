"""What `sysid run` and `sysid plot` do, as functions."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sysid_cli.fitted.model import FittedModel
    from sysid_cli.results.stored import Results


def run(
    config: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] = "results",
    jobs: int | None = None,
    force: bool = False,
    progress: bool = True,
    scheduler: str | None = None,
) -> "Results":
    """Runs a config file or a shipped config. `overrides` holds values by dotted key, as `--set` does."""
    from sysid_cli.core.errors import InputError
    from sysid_cli.experiment.config.plan import load_plan
    from sysid_cli.experiment.execution.runner import run_plan
    from sysid_cli.results.stored import Results

    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}. Leave it out to use all cores.")
    settings = [f"{key}={_as_yaml(value)}" for key, value in (overrides or {}).items()]
    plan = load_plan(Path(config), settings)
    return Results(run_plan(plan, Path(out), jobs, force, progress, scheduler).folder)


def plot(
    results: "Results | str | os.PathLike[str]", formats: Sequence[str] = (), overrides: Mapping[str, Any] | None = None
) -> list[Path]:
    """Makes the figures, tables and report of some results, or of all in a folder. Returns each report.html.

    `overrides` holds keys of `figures`, such as `{"figures.width_in": 3.5}`.
    """
    from sysid_cli.experiment.config.figures import figures_with
    from sysid_cli.report.build import build_reports
    from sysid_cli.results.stored import Results, find_results

    found = [results] if isinstance(results, Results) else find_results(Path(results))
    settings = [f"{key}={_as_yaml(value)}" for key, value in (overrides or {}).items()]
    experiments = [(each, figures_with(each, settings)) for each in found]
    return [report.page for report in build_reports(experiments, [formats] if isinstance(formats, str) else formats)]


def load(path: str | os.PathLike[str]) -> "FittedModel":
    """Opens a `model.json`, or the one in a folder."""
    from sysid_cli.fitted.model import FittedModel

    return FittedModel.load(path)


def _as_yaml(value: Any) -> str:
    def plain(other: Any) -> Any:
        if hasattr(other, "tolist"):  # NumPy's arrays and numbers
            return other.tolist()
        return list(other) if isinstance(other, range) else os.fspath(other)

    return json.dumps(value, default=plain, ensure_ascii=False)
