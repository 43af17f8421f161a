"""What `sysid run` and `sysid plot` do, as functions."""

from __future__ import annotations  # inspect.signature must not need the imports that only typing has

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
) -> Results:
    """Runs an experiment, as `sysid run` does, and returns its stored results.

    Args:
        config: A YAML file, or the name of a shipped config.
        overrides: Values by dotted key, as `--set` gives them.
        out: The folder in which the experiment gets a folder of its own.
        jobs: Worker processes. The default is all cores.
        force: Compute every trial again, even those that are stored.
        progress: Show a progress bar.
        scheduler: The address of a Dask scheduler, whose workers then do the work.

    >>> small = {"runs": 4, "tuning.runs": 1, "tuning.refinements": 0}
    >>> results = sysid_cli.run("rsrls_nonstationary", small, jobs=1, progress=False)
    >>> int(results.trials.groupby("identifier").size()["RS-RLS"])
    4
    """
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
    results: Results | str | os.PathLike[str], formats: Sequence[str] = (), overrides: Mapping[str, Any] | None = None
) -> list[Path]:
    """Makes figures, tables and a report, as `sysid plot` does, and returns the path of each `report.html`.

    Args:
        results: What `run` returned, its folder, or a folder that holds several experiments.
        formats: Of the figures, such as `["png", "pdf"]`. The default is the config's.
        overrides: Keys of the config's `figures`, by dotted key.

    >>> [report] = sysid_cli.plot("results/rsrls_nonstationary", overrides={"figures.curves": ["mse"]})
    >>> report.name
    'report.html'
    """
    from sysid_cli.experiment.config.figures import figures_with
    from sysid_cli.report.build import build_reports
    from sysid_cli.results.stored import Results, find_results

    found = [results] if isinstance(results, Results) else find_results(Path(results))
    settings = [f"{key}={_as_yaml(value)}" for key, value in (overrides or {}).items()]
    experiments = [(each, figures_with(each, settings)) for each in found]
    return [report.page for report in build_reports(experiments, [formats] if isinstance(formats, str) else formats)]


def load(path: str | os.PathLike[str]) -> FittedModel:
    """Opens a saved model.

    Args:
        path: A `model.json`, or the folder that holds it.

    >>> sysid_cli.load("model.json").inputs
    ('pump',)
    """
    from sysid_cli.fitted.model import FittedModel

    return FittedModel.load(path)


def _as_yaml(value: Any) -> str:
    def plain(other: Any) -> Any:
        if hasattr(other, "tolist"):  # NumPy's arrays and numbers
            return other.tolist()
        return list(other) if isinstance(other, range) else os.fspath(other)

    return json.dumps(value, default=plain, ensure_ascii=False)
