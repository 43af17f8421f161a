"""The data of a few runs, made once for all methods."""

from functools import cached_property

import numpy as np

from sysid_cli.core.interfaces import StreamingIdentifier
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Table
from sysid_cli.evaluation.holdout import holdout
from sysid_cli.evaluation.outcome import Detail, Outcome, length_of
from sysid_cli.evaluation.prequential import prequential
from sysid_cli.evaluation.samples import Samples, Schedule, samples_of
from sysid_cli.evaluation.splits import Split
from sysid_cli.experiment.config.method import Method, Study
from sysid_cli.experiment.config.scenario import Draw
from sysid_cli.experiment.storage.blocks import RunBlock
from sysid_cli.experiment.storage.curves import sum_curves
from sysid_cli.results.naming import SECONDS_PER_SAMPLE, TIMING


class Schedules:
    """What is the same in every run of a study, worked out once for each method."""

    def __init__(self) -> None:
        self.by_method: dict[int, Schedule] = {}
        self.by_columns: dict[tuple[Column, ...], Schedule] = {}

    def of(self, method: Method, split: Split) -> Schedule:
        if id(method) not in self.by_method:
            if (columns := method.regressors.columns(split.test.record)) not in self.by_columns:
                self.by_columns[columns] = Schedule(split, columns)
            self.by_method[id(method)] = self.by_columns[columns]
        return self.by_method[id(method)]


class Batch:
    def __init__(self, study: Study, runs: range, schedules: Schedules) -> None:
        self.study, self.runs, self.schedules = study, runs, schedules
        self._samples: dict[Schedule, list[Samples]] = {}

    @cached_property
    def splits(self) -> list[Split]:
        return [self.study.scenario.case(run, self.study.validation) for run in self.runs]

    def score(self, method: Method) -> RunBlock:
        study, identifier, settings = self.study, method.identifier, self.study.scenario.evaluate
        detail = Detail.METRICS if study.tuning else Detail.TABLES if self.runs.start else Detail.ALL
        if settings.protocol == "holdout":
            columns = method.regressors.columns(self.splits[0].test.record)
            return self._piece(holdout(identifier, columns, self.splits[0], settings, self._rng(), detail), {})
        assert isinstance(identifier, StreamingIdentifier)
        schedule, in_lanes = self.schedules.of(method, self.splits[0]), study.in_lanes(method)
        if schedule not in self._samples:  # the methods of a batch all run in lanes, or none does
            self._samples[schedule] = samples_of(self.splits, schedule, in_lanes)
        rng = None if in_lanes else self._rng()
        outcome = prequential(identifier, self._samples[schedule], method.regressors.ahead - 1, rng, detail)
        ok = outcome.trials["status"] == "ok"
        sums = sum_curves(outcome.curves, schedule.steps, ok, schedule.changes) if outcome.curves else {}
        return self._piece(outcome, sums)

    def _rng(self) -> np.random.Generator:
        return self.study.scenario.rng(self.study.tuning, self.runs.start, Draw.MODEL)

    def _piece(self, outcome: Outcome, sums: Table) -> RunBlock:
        runs: Table = {"run": np.arange(self.runs.start, self.runs.stop)}
        tables = {"trials": runs | outcome.trials}
        for name, table in outcome.tables.items():
            own = {column: np.asarray(values) for column, values in table.items()}
            tables[name] = {"run": np.full(length_of(table), self.runs.start)} | own
        if not self.study.tuning:
            # Times stand apart, so that all other tables repeat to the last bit.
            tables[TIMING] = runs | {SECONDS_PER_SAMPLE: np.full(len(self.runs), outcome.seconds_per_sample)}
        return RunBlock(self.runs, tables, sums)
