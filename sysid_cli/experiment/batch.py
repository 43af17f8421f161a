"""The data of a few runs, made once for all methods."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from sysid_cli.core.record import Table
from sysid_cli.experiment.evaluation import Case
from sysid_cli.experiment.method import Study
from sysid_cli.experiment.scenario import Stream

Shared = TypeVar("Shared")
MAX_PREDICTIONS = 50_000  # rows of the first run's predictions that are stored


class Batch:
    def __init__(self, study: Study, runs: range) -> None:
        self.study, self.runs = study, runs
        self._made: dict[Any, Any] = {}

    @property
    def cases(self) -> list[Case]:
        return self.share("cases", lambda: [self.study.scenario.case(run, self.study.validation) for run in self.runs])

    @property
    def detailed(self) -> bool:
        """Whether it starts with the run whose predictions and other large tables are stored."""
        return self.runs.start == 0 and not self.study.tuning

    def share(self, key: Any, make: Callable[[], Shared]) -> Shared:
        """What `make` gives, computed only for the first method that asks."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def model_rng(self) -> np.random.Generator:
        return self.study.scenario.rng(self.study.tuning, self.runs.start, Stream.MODEL)

    def label(self, tables: dict[str, Table]) -> dict[str, Table]:
        """Tables of the first run here, each with the `run` column added."""
        return {
            name: {"run": np.full(len(next(iter(table.values()))), self.runs.start)}
            | {column: np.asarray(values) for column, values in table.items()}
            for name, table in tables.items()
        }
