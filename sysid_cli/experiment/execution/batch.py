"""The data of a few runs, made once for all methods."""

from functools import cached_property

import numpy as np

from sysid_cli.core.interfaces import StreamingIdentifier
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Table
from sysid_cli.evaluation.holdout import holdout
from sysid_cli.evaluation.outcome import Detail, Outcome, length_of
from sysid_cli.evaluation.prequential import Samples, prequential, samples_of
from sysid_cli.evaluation.splits import Split
from sysid_cli.experiment.config.method import Method, Study
from sysid_cli.experiment.config.scenario import Draw
from sysid_cli.experiment.storage.blocks import RunBlock
from sysid_cli.experiment.storage.curves import sum_curves


class Batch:
    def __init__(self, study: Study, runs: range) -> None:
        self.study, self.runs = study, runs
        self._samples: dict[tuple[Column, ...], list[Samples]] = {}

    @cached_property
    def splits(self) -> list[Split]:
        return [self.study.scenario.case(run, self.study.validation) for run in self.runs]

    def score(self, method: Method) -> RunBlock:
        study, identifier = self.study, method.identifier
        columns, settings = method.regressors.columns(self.splits[0].test.record), study.scenario.evaluate
        detail = Detail.METRICS if study.tuning else Detail.TABLES if self.runs.start else Detail.ALL
        if settings.protocol == "holdout":
            return self._piece(holdout(identifier, columns, self.splits[0], settings, self._rng(), detail), {})
        assert isinstance(identifier, StreamingIdentifier)
        if columns not in self._samples:
            self._samples[columns] = samples_of(self.splits, columns)
        outputs, rng = self._samples[columns], None if study.in_lanes(method) else self._rng()
        outcome = prequential(identifier, outputs, method.regressors.ahead - 1, rng, detail)
        ok = outcome.trials["status"] == "ok"
        return self._piece(
            outcome, outcome.curves and sum_curves(outcome.curves, outputs[0].steps, ok, outputs[0].changes)
        )

    def _rng(self) -> np.random.Generator:
        return self.study.scenario.rng(self.study.tuning, self.runs.start, Draw.MODEL)

    def _piece(self, outcome: Outcome, sums: Table) -> RunBlock:
        tables = {"trials": {"run": np.array(self.runs)} | outcome.trials}
        for name, table in outcome.tables.items():
            own = {column: np.asarray(values) for column, values in table.items()}
            tables[name] = {"run": np.full(length_of(table), self.runs.start)} | own
        return RunBlock(self.runs, tables, sums)
