"""One state-space network, grown on a long record, against the best of the race.

Growth costs as much as all the rest of the search, so it is done once, and judged on the latest fold alone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.record import Record
from sysid_cli.experiment.config.method import Method
from sysid_cli.identifiers.state.state_space import SHORT, Grown, StateSpace
from sysid_cli.search import choice
from sysid_cli.search.choice import Ensemble
from sysid_cli.search.gaps import without_gaps
from sysid_cli.search.proposals.context import Context
from sysid_cli.search.proposals.linear import LONG_DELAY
from sysid_cli.search.proposals.requests import Request
from sysid_cli.search.racing import Entry, Race
from sysid_cli.search.survey.structure import window
from sysid_cli.search.trials import Candidate, Family

LAGS = 10  # of each signal, from which the first state is estimated
BLOCKS = 4  # of the latest fold, whose scatter a lead must exceed


class Challenger(NamedTuple):
    entry: Entry  # which has run the latest fold only
    grown: Grown

    def lead(self, holder: Ensemble, race: Race) -> float:
        """The factor by which its error is lower, less one standard error."""
        measured, units = race.folds.measured(0), race.folds.units
        errors = np.array([holder.predictions[0], self.entry.predictions[0]]) - measured
        blocks = np.array_split(np.nan_to_num(errors / units) ** 2, BLOCKS, axis=1)
        theirs, own = np.array([np.sqrt(block.mean(axis=1)).mean(axis=1) for block in blocks]).T + choice.negligible(
            race
        )
        gains = np.log(theirs / own)
        return float(np.exp(gains.mean() - gains.std(ddof=1) / BLOCKS**0.5))

    def wins(self, holder: Ensemble | None, race: Race) -> bool:
        """One model can be linearised and put on a small controller, so it need only match a median."""
        if holder is None or (len(holder.entries) > 1 and self.entry.error <= holder.errors[0] * (1 + choice.TIE)):
            return True
        return self.lead(holder, race) > 1 + choice.TIE and self.entry.error < holder.errors[0]


def suits(known: Context) -> bool:
    """A short record cannot spare a fold to guide the growth, and can afford a growth on each."""
    survey = known.survey
    return known.rows >= SHORT and survey.has_folds and not survey.horizon and not survey.periods


def challenger(known: Context, request: Request | None) -> Challenger | None:
    race, survey = known.race, known.survey
    options = {"states": "auto", "units": "auto", "work": known.budget.growth, "margin": survey.margins}
    identifier = StateSpace.model_validate(options | (request.options if request else {}))
    # A response that starts gently looks like a short dead time to a process model.
    starts = {name: start - 4 - start // 10 for name, start in survey.starts.items() if start > LONG_DELAY}
    lags = (request and request.lags) or window(known.record, LAGS, starts)
    # The two records have as much of each twelfth of the user's, so the same share of each is held out.
    first = int(race.folds.scored[0][0]) * len(survey.learnt) // len(survey.seen)
    grown = race.workers.submit(_grow, Method(identifier, lags), survey.learnt, first, race.seed).result()
    if grown is None or (predictions := race.workers.submit(race.folds.predict, 0, grown.system).result()) is None:
        return None
    shape = grown.network.shape
    label = f"grown state space, order {shape.states}, {shape.units} units"
    candidate = Candidate(Family.STATE_SPACE, label, Method(grown.identifier, lags), shape.size, wanted=bool(request))
    errors = [race.folds.error(0, predictions)]
    return Challenger(
        Entry(candidate, 0.0, [predictions], errors, size=shape.size, columns=grown.network.columns), grown
    )


def on_latest_fold(race: Race, winner: Entry) -> Race:
    """The standings on the only rows that the winner has not learnt."""
    entries = [winner]
    for each in race.entries:
        if each is not winner:
            kept = int(len(each.errors) == len(race.folds) or bool(each.fault))
            entries.append(replace(each, predictions=each.predictions[:kept], errors=each.errors[:kept]))
    return replace(race, folds=replace(race.folds, scored=race.folds.scored[:1]), entries=entries)


def _grow(method: Method, record: Record, first: int, seed: int) -> Grown | None:
    """The rows from the `first` are held out."""
    assert isinstance(method.identifier, StateSpace)
    whole, before = without_gaps(record), without_gaps(record.head(first))
    try:
        columns, rng = method.regressors.columns(record), np.random.default_rng(seed)
        return method.identifier.grow(whole, columns, rng, range(len(before), len(whole)))
    except Diverged, InputError:
        return None
