"""An identifier with its lags: the thing that is scored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numba
import numpy as np

from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.experiment.config.scenario import Scenario
from sysid_cli.identifiers.adaptive._filter import AdaptiveFilter
from sysid_cli.runtime.fingerprints import fingerprint, numerical_code


@dataclass(frozen=True)
class Method:
    identifier: SystemIdentifier
    regressors: Regressors

    def plain(self) -> dict[str, Any]:
        return {**self.identifier.plain(), "regressors": self.regressors.plain()}


@dataclass(frozen=True)
class Study:
    """The runs that the methods at one sweep point share, in tuning or for the report."""

    scenario: Scenario
    runs: int
    validation: float | None = None  # set in tuning

    @property
    def tuning(self) -> bool:
        return self.validation is not None

    def slides(self, method: Method) -> bool:
        """Whether this method reads its regressors straight from the signals."""
        plain_filter = isinstance(method.identifier, AdaptiveFilter) and not method.identifier.basis
        return plain_filter and self.scenario.evaluate.protocol == "prequential"

    def in_lanes(self, method: Method) -> bool:
        """Whether this method does eight runs at once."""
        return self.slides(method) and self.runs > 1

    def key(self, method: Method) -> str:
        """A name for all that decides the numbers of a run. Labels and the count of runs do not."""
        # One stream and eight lanes add up in different orders, so their last digits can differ.
        return fingerprint(self._data_key, method.plain(), self.in_lanes(method))

    @cached_property
    def _data_key(self) -> str:
        code = (numerical_code(), np.__version__, numba.__version__)
        return fingerprint(code, self.scenario.plain(), self.validation)
