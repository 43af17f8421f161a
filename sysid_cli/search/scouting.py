"""One quick network on all the rows. It shows whether the plant is curved, and which models are worth their folds."""

import math
from dataclasses import dataclass
from functools import cached_property

from sysid_cli.search.proposals import states
from sysid_cli.search.proposals.context import Context
from sysid_cli.search.trials import LINEAR, Candidate, Family

# Times the network's error. It is scored on the rows that it has learnt, and so can fit a part of any drift.
BEHIND, HOPELESS = 1.4, 2.0


@dataclass
class Scout:
    """Its errors are of free runs over the rows that were learnt."""

    known: Context

    def outdoes(self, candidate: Candidate, factor: float = BEHIND) -> bool:
        """By its units, and not by a higher order, which the linear models have too."""
        survey = self.known.survey
        if not (survey.has_folds and survey.may_curve and self.known.record.inputs) or survey.horizon or survey.periods:
            return False
        linear, curved = self._errors
        return factor * curved < min(linear, self._error(candidate))

    def rules_out(self, candidate: Candidate) -> bool:
        """Long ARX models cost little, and one may be needed if every network fails."""
        if candidate.family == Family.CURVED:
            return self.outdoes(candidate, HOPELESS)
        if candidate.family in (Family.LINEAR, Family.REFINED) and candidate.method.identifier.kind() != "arx":
            return any(self.outdoes(best.candidate, HOPELESS) for best in self.known.race.finishers(*LINEAR)[:1])
        return False

    @cached_property
    def _errors(self) -> list[float]:
        return [self._error(states.grown(self.known, units).candidates[0]) for units in (None, "corner")]

    def _error(self, candidate: Candidate) -> float:
        fitted = self.known.race.fitted(candidate, self.known.record)
        return fitted.rmse if fitted else math.inf
