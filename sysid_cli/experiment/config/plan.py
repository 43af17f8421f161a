"""Expands a config into sweep points and tuning candidates, and refuses any fault before work starts."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.options import plain
from sysid_cli.experiment.config.document import Document
from sysid_cli.experiment.config.edits import CASE, edited, in_case, overridden
from sysid_cli.experiment.config.keys import Extras, Setup, Tune
from sysid_cli.experiment.config.memory import trial_memory
from sysid_cli.experiment.config.method import Method, Study
from sysid_cli.experiment.config.shipped import find_config
from sysid_cli.experiment.config.tune import MAX_CANDIDATES, Setting, TuningGrid, first_count
from sysid_cli.experiment.config.yaml_text import Key
from sysid_cli.results.claims import Claim
from sysid_cli.results.naming import known_metrics, sweep_labels
from sysid_cli.runtime.quotas import PROCESS

MAX_POINTS = 10_000
MAX_METHODS = 500_000  # candidates, over all identifiers and points
MAX_TRIALS = 1_000_000_000


GridCache = dict[str, TuningGrid]  # by all that decides them


@dataclass(frozen=True)
class Point:
    values: dict[str, Any]  # by sweep key, as they stand in the tables
    study: Study
    tuning: Study
    tuning_metric: str
    candidates: dict[str, list[Setting]]  # by label: those that are tried before any range is refined
    grids: dict[str, TuningGrid] = field(compare=False)
    memory: int  # bytes, for the largest trial

    def tuning_trials(self) -> int:
        return sum(len(each) for each in self.candidates.values() if len(each) > 1) * self.tuning.runs

    def tuning_of(self, method: Method) -> Study:
        """One run stands for all, where they would be the same."""
        return self.tuning if method.identifier.fits_at_random else self._tuning_without_repeats

    @cached_property
    def _tuning_without_repeats(self) -> Study:
        return replace(self.tuning, runs=1) if self.tuning.scenario.is_single_record() else self.tuning

    def metrics(self) -> list[str]:
        identifiers = [each[0].method.identifier for each in self.candidates.values()]
        extra = [name for identifier in identifiers for name in identifier.own_metrics()]
        scenario = self.study.scenario
        names, outputs = [*known_metrics(scenario.evaluate.protocol), *extra], scenario.outline().outputs
        return names + [f"{name}_{output}" for name in names for output in outputs if len(outputs) > 1]


@dataclass(frozen=True)
class Plan:
    name: str
    title: str
    document: Document
    sweep: dict[str, list[Any]]  # the values of each key, as they stand in the tables
    points: list[Point]
    claims: list[Claim]

    def reported_trials(self) -> int:
        return sum(point.study.runs * len(point.candidates) for point in self.points)

    def tuning_trials(self) -> int:
        return sum(point.tuning_trials() for point in self.points)

    def worker_memory(self) -> int:
        return PROCESS + max(point.memory for point in self.points)


def load_plan(config: str | Path, overrides: Sequence[str] = ()) -> Plan:
    """The plan of a config file or a shipped config, with `key.path=value` overrides applied."""
    return make_plan(overridden(Document.read(find_config(config)), overrides))


def make_plan(document: Document) -> Plan:
    keys = [*Setup.model_fields, *Extras.model_fields]
    for key in document.data:
        if key not in keys:
            raise document.error((key,), f"unknown key '{key}'. {suggest(key, keys)}")
    given = {key: value for key, value in document.data.items() if key in Extras.model_fields}
    extras = document.validate(Extras, {key: value for key, value in given.items() if value is not None})
    for key, values in extras.sweep.items():
        if key.partition(".")[0] in Extras.model_fields:
            raise document.error(("sweep", key), "this key cannot be swept.")
        for index, case in enumerate(values if key == CASE else []):
            if not isinstance(case, dict) or not isinstance(case.get("name"), str | int | float):
                raise document.error(("sweep", key, index), "needs a 'name', as in {name: Hong, plant: hong}.")
            if case["name"] in (other["name"] for other in values[:index]):
                raise document.error(("sweep", key, index, "name"), "another case has this name.")
        if len(set(sweep_labels(values))) < len(values):
            raise document.error(("sweep", key), "a value is listed twice.")
    sweep = {key: sweep_labels(values) for key, values in extras.sweep.items()}
    variants = list(_variants(document, extras.sweep))
    if (methods := sum(_count_methods(variant) for _, variant in variants)) > MAX_METHODS:
        fault = f"its points, identifiers and tuned values make {methods:,} settings, and the limit is {MAX_METHODS:,}."
        raise document.error((), f"{fault} List fewer values under `sweep` or `tune`.")
    known: GridCache = {}
    points = [
        _point(variant, {key: sweep[key][index] for key, index in choice.items()}, known)
        for choice, variant in variants
    ]
    claims = []
    for index, claim in enumerate(extras.claims):
        with document.blaming(("claims", index)):
            claims.append(claim.located(extras.sweep))
            for point in points:
                if claims[-1].applies_at(point.values):
                    claim.check(list(point.candidates), point.metrics())
    if extras.figures.model_fields_set:
        with document.blaming(("figures",)):
            labels = dict.fromkeys(label for point in points for label in point.candidates)
            metrics = dict.fromkeys(metric for point in points for metric in point.metrics())
            extras.figures.check(labels, metrics, [point.values for point in points])
    name = document.file.stem
    if name in (".", ".."):
        raise document.error((), "its results need a folder of its name. Give the file a name with a letter in it.")
    plan = Plan(name, extras.title or name, document, sweep, points, claims)
    if (trials := plan.reported_trials() + plan.tuning_trials()) > MAX_TRIALS:
        raise document.error(("runs",), f"makes {trials:,} trials, and the limit is {MAX_TRIALS:,}. Lower it.")
    return plan


def _count_methods(document: Document) -> int:
    """Counted before anything is validated, so that a refusal is quick."""
    entries, count = document.get(("identifiers",)), 0
    for label in entries if isinstance(entries, dict) else ():
        tune = document.get(("identifiers", label, "tune"))
        count += min(first_count(tune), MAX_CANDIDATES) if isinstance(tune, dict) else 1
    return count


def _variants(document: Document, sweep: dict[str, list[Any]]) -> Iterator[tuple[dict[str, int], Document]]:
    """For each combination of the sweep's lists: the index into each, and the document with them set."""
    size = math.prod(map(len, sweep.values()))
    if size > MAX_POINTS:
        count = f"{size:,}" if size < 1e15 else "too many"
        fault = f"makes {count} combinations, and the limit is {MAX_POINTS:,}. List fewer values."
        raise document.error(("sweep",), fault)
    for indices in itertools.product(*(range(len(values)) for values in sweep.values())):
        choice, variant = dict(zip(sweep, indices, strict=True)), document
        # A case and whole blocks go first, so that they do not overwrite a key that is set inside them.
        for key in sorted(sweep, key=lambda key: (key != CASE, key.count("."))):
            value, origin = sweep[key][choice[key]], ("sweep", key, choice[key])
            variant = in_case(variant, value, origin) if key == CASE else edited(variant, key, value, origin)
        yield choice, variant


def _point(document: Document, values: dict[str, Any], known: GridCache) -> Point:
    setup = _setup(document, known)
    scenario = setup.scenario()
    with document.blaming(("data",)):
        scenario.outline()
    with document.blaming(("evaluate",)):
        scenario.split()
    single = scenario.is_single_record()
    study = Study(scenario, setup.runs or (1 if single else 100))
    grids = {label: _grid(document, setup, label, known) for label in setup.identifiers}
    memory = 0
    for label, grid in grids.items():
        with document.blaming(("identifiers", label)):
            memory = max(memory, *(_check(candidate.method, study) for candidate in grid.first))
    default_metric = "steady_emse" if scenario.tunes_on_fresh_runs() else "one_step_mse"
    point = Point(
        values,
        study,
        Study(scenario, setup.tuning.runs or (1 if single else 32), setup.tuning.validation),
        setup.tuning.metric or default_metric,
        {label: grid.first for label, grid in grids.items()},
        grids,
        memory,
    )
    if point.tuning_metric not in point.metrics():
        raise document.error(("tuning", "metric"), f"unknown metric. {suggest(point.tuning_metric, point.metrics())}")
    return point


def _setup(document: Document, known: GridCache) -> Setup:
    """The validated config, under holdout if it names no protocol and no identifier streams."""
    given = {key: value for key, value in document.data.items() if key not in Extras.model_fields}
    evaluate = given.get("evaluate") or {}
    if isinstance(evaluate, dict) and "protocol" not in evaluate:
        setup = document.validate(Setup, given | {"evaluate": evaluate | {"protocol": "holdout"}})
        methods = [_grid(document, setup, label, known).first[0].method for label in setup.identifiers]
        if not any(method.identifier.streams() for method in methods):
            return setup
    return document.validate(Setup, given | {"evaluate": evaluate})


def _grid(document: Document, setup: Setup, label: str, known: GridCache) -> TuningGrid:
    """Points that agree on an identifier share its candidates, which saves a large sweep time and memory."""
    edits = [path for path, _ in document.edits if path[:2] == ("identifiers", label)]
    key = repr((setup.identifiers[label], edits, setup.basis, _inherited_lags(setup), setup.tuning.refinements))
    if key not in known:
        known[key] = _new_grid(document, setup, label)
    return known[key]


def _inherited_lags(setup: Setup) -> Any:
    return plain(setup.regressors or setup.regressors_by_default())


def _new_grid(document: Document, setup: Setup, label: str) -> TuningGrid:
    at: Key = ("identifiers", label)
    entry = document.get(at)
    entry = {"kind": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict) or "kind" not in entry:
        raise document.error(at, f"needs a 'kind', one of: {', '.join(SystemIdentifier.kinds())}.")
    with document.blaming(at):
        kind = SystemIdentifier.find(str(entry["kind"]), document.file.parent)
    if entry.get("regressors") is None:
        document = document.with_value((*at, "regressors"), _inherited_lags(setup), ("regressors",))
    if "basis" in kind.model_fields and "basis" not in entry and setup.basis is not None:
        document = document.with_value((*at, "basis"), setup.basis, ("basis",))
    tune = document.validate(Tune, {"tune": entry.get("tune") or {}}, at).tune
    # An option that --set or the sweep gives a value is no longer tuned.
    fixed = {path for path, origin in document.edits if origin not in (("regressors",), ("basis",))}
    tune = {key: values for key, values in tune.items() if document.key(key, at) not in fixed}
    return TuningGrid(document, at, tune, setup.tuning.refinements)


def _check(method: Method, study: Study) -> int:
    """Refuses a method that cannot run on this data. Returns the bytes that a trial of it needs."""
    scenario = study.scenario
    holdout = scenario.evaluate.protocol == "holdout"
    if not holdout and not method.identifier.streams():
        raise InputError("it does not learn sample by sample. Add `evaluate: {protocol: holdout}`.")
    columns = method.regressors.columns(scenario.outline())
    train, test = scenario.split()
    rows = range(max(train.start, *(column.lag for column in columns)), train.stop if holdout else test.stop)
    if len(rows) < 2:
        raise InputError("its lags leave no rows to learn from. Shorten them, or give it more samples.")
    method.identifier.check(columns, len(rows))
    return trial_memory(study, method, columns, len(rows))
