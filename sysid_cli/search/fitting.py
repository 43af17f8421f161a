"""`fit`: from measurements to a validated model, for Python and for the command alike."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

from pydantic import ValidationError

from sysid_cli.core.errors import InputError
from sysid_cli.data.files.columns import Choice
from sysid_cli.data.measured import Source, as_list, read_measurements
from sysid_cli.data.options import ReadKeywords, ReadOptions
from sysid_cli.evaluation.calibration import HeldOut
from sysid_cli.evaluation.residuals import residual_tests
from sysid_cli.fitted.control.spectrum import measured_response
from sysid_cli.fitted.model import FittedModel
from sysid_cli.runtime.progress import working
from sysid_cli.runtime.quotas import available_cores
from sysid_cli.search.outcome.config import FitArguments
from sysid_cli.search.outcome.folder import check_folder, write_folder
from sysid_cli.search.outcome.leaderboard import summarise
from sysid_cli.search.settings import Settings
from sysid_cli.search.stages import search

Spec = str | os.PathLike[str] | dict[str, Any]


def fit(
    data: Source | Sequence[Source],
    y: Choice | Sequence[Choice],
    u: Choice | Sequence[Choice] = (),
    *,
    model: Spec | Sequence[Spec] | None = None,
    horizon: int | None = None,
    effort: Literal["quick", "normal", "thorough"] = "normal",
    seed: int = 1,
    jobs: int | None = None,
    progress: bool = True,
    out: str | os.PathLike[str] | None = None,
    **reading: Unpack[ReadKeywords],
) -> FittedModel:
    """Finds a model of measurements, as `sysid fit` does.

    Args:
        data: A file, a DataFrame, a dict of arrays or a 2-D array. A list of these is separate recordings.
        y: The output column, by name or by number from 1, or a list of them.
        u: The input columns. Without any, the output is a time series.
        model: Narrows the search to a family or a kind, such as "linear" or {"kind": "process", "order": 1}.
        horizon: Rank by the error of runs of this many steps. The default is a free run, or one step for a series.
        effort: How much to try.
        seed: The same seed gives the same model.
        jobs: Worker processes. The default is all cores.
        progress: Say what was read, and show a progress bar.
        out: A folder for the model, its report and the config that repeats the fit.
        **reading: `time`, `rows`, `missing`, `decimal`, `date_format` and `resample`, as the command's options.

    This plant has a gain of 2. The examples of `FittedModel` go on from here.

    >>> import numpy as np, scipy.signal, sysid_cli
    >>> pump, noise = np.random.default_rng(0).standard_normal((2, 300))
    >>> log = {"pump": pump, "level": scipy.signal.lfilter([0, 0.4], [1, -0.8], pump) + 0.01 * noise}
    >>> model = sysid_cli.fit(log, y="level", u="pump", rows="0:200", model="oe", jobs=1, progress=False)
    >>> print(f"{model.linearize().gain:.1f}")
    2.0
    """
    try:
        settings = Settings.model_validate({"horizon": horizon, "effort": effort, "seed": seed, "model": model})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            ": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")]).rstrip(".") + "."
        ) from error
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}. Leave it out to use all cores.")
    options = ReadOptions.of(**reading)
    with working("reading the data", progress):
        record, account, numbering = read_measurements(data, as_list(y), as_list(u), options)
    if progress:
        print(*account, sep="\n", flush=True)
    if out is not None:
        check_folder(Path(out))
    findings = search(record, settings, jobs or available_cores(), progress)
    with working("checking the model", progress) as step:
        about = {"settings": settings.plain(), **summarise(findings, record)}
        # New data are read in the same way.
        about["reading"] = {
            "missing": list(options.missing or ()),
            "resample": options.resample,
            "numbering": numbering,
        }
        folds, seen, learnt = findings.race.folds, findings.survey.seen, findings.survey.learnt
        about["measured_response"] = measured_response(cleaned := findings.survey.without_outliers(record))
        found = FittedModel.of(findings.members, cleaned, findings.equation, about)
        chosen = (
            each and HeldOut(seen, folds.scored, each.predictions, folds.horizon)
            for each in (findings.ensemble, findings.equation_entry)
        )
        found = found.with_intervals(learnt, *chosen if folds.held_out else ())
        tests = residual_tests(found.run(seen, range(len(seen)), horizon=1).y, seen)
        about["residual_tests"] = [test.plain() for test in tests]
        if out is not None:
            step.set_description_str("writing the report")
            arguments = FitArguments(data, as_list(y), as_list(u), options, settings)
            write_folder(Path(out), found, findings, record, tests, arguments)
    return found
