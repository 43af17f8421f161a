"""The search behind `sysid fit`: from a record to a model, its equation and the standings."""

import functools
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sysid_cli.autofit import choice
from sysid_cli.autofit.candidates import Proposals
from sysid_cli.autofit.choice import Team
from sysid_cli.autofit.folds import Folds, excerpt
from sysid_cli.autofit.model import Member
from sysid_cli.autofit.racing import Entry, Race
from sysid_cli.autofit.settings import Settings
from sysid_cli.autofit.structure import MAX_REACH, find_structure, seasons, window
from sysid_cli.autofit.trials import Candidate, Fitted, finish
from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.lags import regression
from sysid_cli.core.record import Record
from sysid_cli.core.workers import local_workers
from sysid_cli.experiment.progress import progress_bar
from sysid_cli.identifiers._sparse_model import SparseModel

FEWEST_ROWS = 20
MAX_INPUTS = 100
STEPS = 100  # of the progress bar
SHORT = 3000  # rows
# Each stage with its share of the work. No record needs them all.
STAGES = [
    ("polynomials", Proposals.polynomials, 0.12),
    ("narrower polynomials", Proposals.narrowed, 0.03),
    ("refinements", Proposals.refinements, 0.2),
    ("periodic models", Proposals.periodic_models, 0.15),
    ("kernel models", Proposals.kernel_models, 0.05),
    ("Wiener models", Proposals.wiener_models, 0.1),
    ("networks", Proposals.networks, 0.4),
    ("more networks", Proposals.more_networks, 0.08),
]
SPARE_EQUATIONS = 12  # that are tried in turn, should the best diverge once it is fitted on all rows
CLEAR = 4.0  # a constant within so many standard errors of zero is left out


class Findings(NamedTuple):
    race: Race
    team: Team  # the default model, as it did on the folds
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
        bar.unit, shares = " steps", []

        def advance(stage: float, done: float) -> None:
            shares.append(stage * done)
            bar.update(int((STEPS - 5) * sum(shares) / sum(share for *_, share in STAGES)) - bar.n)

        lags, memories, rows = workers.submit(find_structure, seen, periods).result()
        folds = Folds.of(seen, rows, budget.folds[len(rows) > SHORT], horizon)
        race = Race(folds, settings.seed, workers, lambda _: None)
        proposals = Proposals(race, lags, memories, periods, budget)
        race.run(proposals.baselines())
        work = budget.work * float(np.clip(len(rows) / 1000, 1, 16)) ** 0.5
        for name, propose, share in STAGES:
            bar.set_description_str(name)
            race.advance = functools.partial(advance, share)
            # On a short record a network's score is much luck, and the median needs many of them. So few are dropped.
            race.run(propose(proposals), work * share, 1.0 if "networks" in name and len(rows) <= SHORT else 4.0)
        bar.set_description_str("final fits")
        entry, equation = _equation(race, learnt)
        team = choice.best_team(race, entry, budget.members)
        members = {entry: equation} if team.entries == [entry] else _members(team, race, learnt, workers)
    members = members or {entry: equation}
    return Findings(race, choice.team_of(list(members), race), list(members.values()), entry, equation, learnt)


def _check(record: Record) -> None:
    if len(record.inputs) > MAX_INPUTS:
        raise InputError(f"a fit can take up to {MAX_INPUTS} inputs, not {len(record.inputs)}. Choose fewer.")
    start = excerpt(record, 100_000)
    usable = len(regression(start, window(start, 1).columns(start)))
    if usable < (needed := FEWEST_ROWS + 4 * max(len(record.inputs) - 1, 0)):
        raise InputError(
            f"a fit needs at least {needed} rows that have all their values and follow on from such a row, "
            f"but only {usable} of the {len(record):,} do. Give a longer recording, or one with fewer gaps."
        )
    if np.nanmin(record.y) == np.nanmax(record.y):
        raise InputError(f"'{record.output_name}' never changes, so there is nothing to learn. Check -y and --rows.")


def _equation(race: Race, record: Record) -> tuple[Entry, Member]:
    def fit(candidate: Candidate) -> Fitted | None:
        return race.workers.submit(finish, candidate, record, race.folds.horizon, race.seed).result()

    for entry in choice.equations(race)[:SPARE_EQUATIONS]:
        candidate = entry.candidate
        if (fitted := fit(candidate)) is None or _misfit(fitted, entry):
            continue
        member = _member(candidate, fitted, record)
        assert isinstance(member.model, SparseModel)
        if abs(member.model.weights[-1]) <= CLEAR * member.model.standard_errors[-1]:
            identifier = candidate.method.identifier.model_copy(update={"constant": False})
            candidate = replace(candidate, method=replace(candidate.method, identifier=identifier))
            if (bare := fit(candidate)) and not choice.beats(fitted.rmse, bare.rmse, race, by=0.02):
                member = _member(candidate, bare, record)
        return entry, member
    for entry in race.finishers("linear") + [each for each in race.entries if each.candidate.label == "mean"]:
        if fitted := fit(entry.candidate):
            return entry, _member(entry.candidate, fitted, record)
    raise Diverged("even the mean of the output could not be fitted")


def _members(team: Team, race: Race, record: Record, workers: Executor) -> dict[Entry, Member]:
    futures = [workers.submit(finish, e.candidate, record, race.folds.horizon, race.seed) for e in team.entries]
    fits = {entry: future.result() for entry, future in zip(team.entries, futures, strict=True)}
    return {e: _member(e.candidate, fit, record) for e, fit in fits.items() if fit and not _misfit(fit, e)}


def _misfit(fitted: Fitted, entry: Entry) -> bool:
    """A fit on all rows can pick other terms, or find a worse minimum, than those that the folds approved."""
    return fitted.rmse > 3 * max(entry.errors) and fitted.rmse > 0.05 * fitted.spread


def _member(candidate: Candidate, fitted: Fitted, record: Record) -> Member:
    identifier, columns = candidate.method.identifier, candidate.method.regressors.columns(record)
    return Member(identifier, columns, identifier.restore(columns, fitted.state), candidate.label)
