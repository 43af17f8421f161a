"""The search behind `sysid fit`: from a record to a model, its equation and the standings."""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.lags import complete_rows
from sysid_cli.core.record import Record
from sysid_cli.fitted.saved import Member
from sysid_cli.runtime.progress import progress_bar
from sysid_cli.runtime.workers import local_workers
from sysid_cli.search import candidates, choice, networks
from sysid_cli.search.choice import Ensemble
from sysid_cli.search.folds import Folds, excerpt
from sysid_cli.search.proposing import Context
from sysid_cli.search.racing import Entry, Race
from sysid_cli.search.settings import Settings
from sysid_cli.search.structure import MAX_REACH, find_structure, seasons, window
from sysid_cli.search.trials import Candidate, Family, Fitted, Trial, finish

FEWEST_ROWS = 20
MAX_INPUTS, MAX_OUTPUTS = 100, 20
STEPS = 100  # of the progress bar
SHORT = 3000  # rows


class Round(NamedTuple):
    name: str
    propose: Callable[[Context], Iterable[Trial]]
    free: float  # its share of the work when a free run ranks the models
    stepped: float  # and when runs of some steps do. No record needs all stages.
    patient: bool = False  # a network's score on one fold is much luck, and the median needs many, so none is dropped


ROUNDS = [
    Round("polynomials", candidates.polynomials, 0.12, 0.12),
    Round("narrower polynomials", candidates.narrowed, 0.03, 0.03),
    Round("refinements", candidates.refinements, 0.16, 0.2),
    Round("periodic models", candidates.periodic_models, 0.15, 0.15),
    Round("kernel models", candidates.kernel_models, 0.05, 0.05),
    Round("Wiener models", candidates.wiener_models, 0.08, 0.1),
    Round("state-space networks", networks.state_spaces, 0.2, 0.0, patient=True),
    Round("networks", networks.networks, 0.2, 0.75, patient=True),
    Round("more state-space networks", networks.more_state_spaces, 0.2, 0.0, patient=True),
    Round("more networks", networks.more_networks, 0.04, 0.1, patient=True),
]
REDRAWS = 1.2  # the share of the work for fitting the chosen networks again from other random weights
SPARE_EQUATIONS = 12  # that are tried in turn, should the best diverge once it is fitted on all rows
CLEAR = 4.0  # a constant within so many standard errors of zero is left out


class Findings(NamedTuple):
    race: Race
    ensemble: Ensemble  # the default model, as it did on the folds
    members: list[Member]  # and fitted on `learnt`
    equation_entry: Entry
    equation: Member
    learnt: Record


def search(record: Record, settings: Settings, jobs: int, progress: bool = False) -> Findings:
    _check(record)
    budget, periods = settings.budget, seasons(record)
    history = max([MAX_REACH, *periods]) + 2
    seen, learnt = excerpt(record, budget.search_rows, history), excerpt(record, budget.final_rows, history)
    horizon = settings.horizon or (None if record.inputs else 1)
    # Even the choice of lags is made in a worker, where sums do not depend on the count of threads.
    with local_workers(jobs) as workers, progress_bar("lags and baselines", STEPS, progress) as bar:
        bar.unit, done = " steps", []
        shares = {stage: share for stage in ROUNDS if (share := stage.stepped if horizon else stage.free)}

        def advance(share: float, part: float) -> None:
            done.append(share * part)
            bar.update(int((STEPS - 5) * sum(done) / sum(shares.values())) - bar.n)

        lags, memories, rows = workers.submit(find_structure, seen, periods).result()
        folds = Folds.of(seen, rows, budget.folds[len(rows) > SHORT], horizon)
        race = Race(folds, settings.seed, workers, lambda _: None)
        known = Context(race, lags, memories, periods, budget)
        race.run(candidates.baselines(known), np.inf, patient=True)
        work = budget.work * float(np.clip(len(rows) / 1000, 1, 16)) ** 0.5
        for stage, share in shares.items():
            bar.set_description_str(stage.name)
            race.advance = functools.partial(advance, share)
            race.run(stage.propose(known), work * share, stage.patient)
        bar.set_description_str("final fits")
        entry, equation = _equation(race, learnt)
        chosen = choice.best_ensemble(race, entry, budget.members).entries
        chosen = choice.redrawn(chosen, budget.members, REDRAWS * work * (len(seen) / len(learnt)) ** 0.5)
        fitted = ([] if chosen == [entry] else _members(chosen, race, learnt)) or [(entry, equation)]
    ensemble = choice.ensemble_of([each for each, _ in fitted], race)
    return Findings(race, ensemble, [member for _, member in fitted], entry, equation, learnt)


def _check(record: Record) -> None:
    if len(record.inputs) > MAX_INPUTS:
        raise InputError(f"a fit can take up to {MAX_INPUTS} inputs, not {len(record.inputs)}. Choose fewer.")
    if len(record.outputs) > MAX_OUTPUTS:
        raise InputError(f"a fit can take up to {MAX_OUTPUTS} outputs, not {len(record.outputs)}. Choose fewer.")
    start = excerpt(record, 100_000)
    usable = int(complete_rows(start, window(start, 1).columns(start)).sum())
    if usable < (needed := FEWEST_ROWS + 4 * max(len(record.inputs) - 1, 0)):
        raise InputError(
            f"a fit needs at least {needed} rows that have all their values and follow on from such a row, "
            f"but only {usable} of the {len(record):,} do. Give a longer recording, or one with fewer gaps."
        )
    for name, y in zip(record.outputs, record.y.T, strict=True):
        if np.nanmin(y) == np.nanmax(y):
            raise InputError(f"'{name}' never changes, so there is nothing to learn. Check -y and --rows.")


def _equation(race: Race, record: Record) -> tuple[Entry, Member]:
    def fit(candidate: Candidate) -> Fitted | None:
        return race.workers.submit(finish, candidate, record, race.folds.horizon, race.seed).result()

    for entry in choice.equations(race)[:SPARE_EQUATIONS]:
        candidate = entry.candidate
        if (fitted := fit(candidate)) is None or _misfit(fitted, entry):
            continue
        member = _member(candidate, fitted, record)
        constants = [equation.terms[-1] for equation in member.equations()]
        if all(abs(term.weight) <= CLEAR * term.standard_error for term in constants):
            candidate = candidate.changed(constant=False)
            if (bare := fit(candidate)) and not choice.beats(fitted.rmse, bare.rmse, race, by=0.02):
                member = _member(candidate, bare, record)
        return entry, member
    for entry in race.finishers(Family.ARX, Family.LINEAR) + race.finishers(Family.MEAN):
        if fitted := fit(entry.candidate):
            return entry, _member(entry.candidate, fitted, record)
    raise Diverged("even the mean of the output could not be fitted")


def _members(entries: list[Entry], race: Race, record: Record) -> list[tuple[Entry, Member]]:
    futures = [
        race.workers.submit(finish, entry.candidate, record, race.folds.horizon, race.seed, draw)
        for draw, entry in enumerate(entries)
    ]
    fits = zip(entries, (future.result() for future in futures), strict=True)
    return [(entry, _member(entry.candidate, fit, record)) for entry, fit in fits if fit and not _misfit(fit, entry)]


def _misfit(fitted: Fitted, entry: Entry) -> bool:
    """A fit on all rows can pick other terms, or find a worse minimum, than those that the folds approved."""
    return fitted.rmse > 3 * max(entry.errors) and fitted.rmse > 0.05 * fitted.spread


def _member(candidate: Candidate, fitted: Fitted, record: Record) -> Member:
    identifier = candidate.final().method.identifier
    return Member(identifier, identifier.load(fitted.columns, record.outputs, fitted.state), candidate.label)
