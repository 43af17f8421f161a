"""What one output's process model is fitted to."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.rollout import sane_range
from sysid_cli.core.runs import Runs
from sysid_cli.core.system import System
from sysid_cli.data.excitation import still_outputs
from sysid_cli.identifiers.process._draft import Ranges

FAR = 1e6  # spans of the output. An integrator that starts badly goes far, and must still feel its gradient.
KEPT_VALUES = 2**21  # of delayed inputs


@dataclass(frozen=True)
class ProcessData:
    """One output and all the inputs, of which none is missing."""

    record: Record
    ranges: Ranges
    _runs: dict[tuple[int, ...], Runs] = field(default_factory=dict, init=False)
    _latest: dict[int, Runs] = field(default_factory=dict, init=False)  # for each number of columns

    @classmethod
    def of(cls, record: Record) -> Self:
        signals = np.array([*record.inputs.values(), record.y[:, 0]])
        low, high = np.fmin.reduce(signals, axis=1), np.fmax.reduce(signals, axis=1)
        return cls(record, Ranges(signals[:, 0], (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)))

    @cached_property
    def ages(self) -> Indices:
        return self.record.ages()

    @cached_property
    def inputs(self) -> list[Array]:
        return list(self.record.inputs.values())

    @cached_property
    def limits(self) -> Array:
        return sane_range(self.record.y, FAR)

    @cached_property
    def starts_still(self) -> bool:
        """Whether it is one recording, whose output is seen to be at rest."""
        return not self.record.breaks and bool(still_outputs(self.record))

    def runs(self, system: System, lags: dict[int, int]) -> Runs:
        """One step ahead, with each input at its lag and at one more. Before a recording, it was steady."""
        if (key := (len(system.columns), *lags, *lags.values())) not in self._runs:
            x, index = np.zeros((len(self.record), len(system.columns))), np.arange(len(self.record))
            for place, (which, lag) in enumerate(lags.items()):
                for later in (0, 1):
                    x[:, 2 * place + later] = self.inputs[which][index - np.minimum(self.ages, lag + later)]
            if len(self._runs) * x.size > KEPT_VALUES:
                self._runs.clear()
            if alike := self._latest.get(x.shape[1]):
                runs = alike.with_regressors(x)
            else:
                runs = Runs.of_arrays(system, x, self.record.y, self.ages).restarted(1)
            self._runs[key] = self._latest[x.shape[1]] = runs
        return self._runs[key]
