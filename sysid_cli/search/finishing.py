"""From the standings to what is saved: the final fits, their probes, and the readable equation."""

from dataclasses import replace
from typing import NamedTuple

from sysid_cli.core.errors import Diverged, InputError
from sysid_cli.core.interfaces import System
from sysid_cli.core.narx import Narx
from sysid_cli.fitted.saved import Member
from sysid_cli.identifiers.state.state_space import Grown
from sysid_cli.search import choice, growing, readable
from sysid_cli.search.choice import Ensemble
from sysid_cli.search.continuation import continued, fault_of
from sysid_cli.search.gaps import without_gaps
from sysid_cli.search.growing import Challenger
from sysid_cli.search.proposals.context import Context
from sysid_cli.search.proposals.requests import Request
from sysid_cli.search.racing import Entry, Race
from sysid_cli.search.survey.survey import Survey
from sysid_cli.search.trials import LINEAR, Candidate, Family, Fitted, finish

REDRAWS = 1.2  # the share of the work for fitting the chosen networks again from other random weights
NEAR = 1.3  # times the best linear model's error: such a process model is the safer guide to long steps
SPARES = 12  # that are tried in turn, should the best fail once it is fitted on all rows
CONTINUED = (Family.SPARSE, Family.RADIAL, Family.KERNEL, Family.NETWORK)  # the others grow linearly by themselves


class Findings(NamedTuple):
    race: Race
    survey: Survey
    ensemble: Ensemble  # the model that is saved, as it did on the folds
    members: list[Member]  # and fitted on all that is learnt
    equation_entry: Entry | None  # unless the equation was made from a process model
    equation: Member
    is_requested: bool


def findings(known: Context, requests: list[Request], work: float, challenger: Challenger | None) -> Findings:
    race, survey = known.race, known.survey
    most = known.budget.members if not requests or any(request.name == "ensemble" for request in requests) else 1
    race.entries += [challenger.entry] if challenger else []
    for attempt in range(SPARES + 1):
        for each in race.finishers() if attempt == SPARES and not requests else ():
            if each.candidate.family not in (*LINEAR, *choice.BASELINES):
                each.fault = "many like it failed their probes"
        chosen = choice.choose_wanted(race, most) if requests else choice.choose(race, most)
        may_win = challenger and not challenger.entry.fault and challenger.entry.candidate.wanted == bool(requests)
        if challenger and may_win and challenger.wins(chosen, race) and (found := _grown(known, challenger)):
            return found
        if chosen is None:
            break
        draws = choice.redrawn(chosen.entries, most, REDRAWS * work * (len(survey.seen) / len(survey.learnt)) ** 0.5)
        fitted = _members(known, draws, probes=not requests)
        # What is left of a median may no longer be the best choice.
        if 2 * len(fitted) > len(draws) or 2 * len({entry for entry, _ in fitted}) > len(chosen.entries):
            ensemble, members = choice.ensemble_of([entry for entry, _ in fitted], race), [each for _, each in fitted]
            entry, equation = _equation(known, ensemble, members[0])
            if entry and ensemble.entries == [entry]:
                members = [
                    equation if entry.candidate.family in (*LINEAR, *choice.BASELINES) else _alike(equation, members[0])
                ]
                equation = members[0]
            return Findings(race, survey, ensemble, members, entry, equation, bool(requests))
    reasons = dict.fromkeys(entry.fault for entry in race.entries if entry.candidate.wanted and entry.fault)
    if requests:
        raise InputError(
            f"no model that --model asks for could be fitted: {next(iter(reasons), 'these data allow none')}".rstrip(
                "."
            )
            + "."
        )
    raise Diverged("no model could be fitted")


def _grown(known: Context, challenger: Challenger) -> Findings | None:
    entry, wanted = challenger.entry, challenger.entry.candidate.wanted
    linear = None if wanted else _reference(known)
    system, entry.fault = known.race.workers.submit(_converged, challenger.grown, known.survey, linear).result()
    if entry.fault:
        return None
    known = replace(known, race=growing.on_latest_fold(known.race, entry))
    ensemble, member = (
        choice.ensemble_of([entry], known.race),
        Member(challenger.grown.identifier, system, entry.candidate.label),
    )
    return Findings(known.race, known.survey, ensemble, [member], *_equation(known, ensemble, member), wanted)


def _converged(grown: Grown, survey: Survey, linear: System | None) -> tuple[System, str | None]:
    """Should the last training spoil it, the network stays as it was judged."""
    for system in (grown.finished(without_gaps(survey.learnt)), grown.system):
        if not (fault := fault_of(system, linear, survey.learnt) if linear else None):
            break
    return system, fault


def _members(known: Context, entries: list[Entry], probes: bool) -> list[tuple[Entry, Member]]:
    """Those that pass. An entry of which no fit does is out of the race, with the reason."""
    race, survey = known.race, known.survey
    linear = _reference(known) if probes and any(e.candidate.family not in LINEAR for e in entries) else None
    done = race.fitted(entries[0].candidate, survey.learnt) if len(entries) == 1 else None
    futures = [
        race.workers.submit(_final, entry.candidate, survey, race.seed, draw, linear, done)
        for draw, entry in enumerate(entries)
    ]
    members = []
    for entry, future in zip(entries, futures, strict=True):
        fitted, fault = future.result()
        if fitted and _fits_far_worse(fitted, entry, known):
            fault = "on all rows it fits far worse than in the folds"
        if fitted and not fault:
            identifier = entry.candidate.final().method.identifier
            members.append((entry, Member(identifier, fitted.load(identifier, survey.learnt), entry.candidate.label)))
        else:
            entry.fault = fault
    for entry, _ in members:
        entry.fault = None
    return members


def _fits_far_worse(fitted: Fitted, entry: Entry, known: Context) -> bool:
    """A fit on all rows can pick other terms, or find a worse minimum, than those that the folds approved."""
    if fitted.rmse <= (most := max(3 * max(entry.errors), 0.05 * fitted.spread)):
        return False
    if entry.candidate.method.identifier.kind() != "process":
        return True
    # Its noise model takes up a drift anew at each fold, but only once in a run over all rows.
    folds, system = known.race.folds, fitted.load(entry.candidate.method.identifier, known.survey.learnt)
    runs = [folds.predict(fold, system) for fold in range(len(folds))]
    return any(run is None or folds.error(fold, run) > most for fold, run in enumerate(runs))


def _reference(known: Context) -> System | None:
    """The linear model against which the others are probed. A probe has no dates."""
    race = known.race
    best = [each for each in race.finishers(*LINEAR) if not each.candidate.method.regressors.calendar][:3]
    for entry in [each for each in race.finishers(Family.PROCESS) if each.error <= NEAR * best[0].error] + best:
        if not known.survey.feedback and (fitted := race.fitted(entry.candidate, known.record)):
            return fitted.load(entry.candidate.method.identifier, known.record)
    return None


def _final(
    candidate: Candidate, survey: Survey, seed: int, draw: int, linear: System | None, done: Fitted | None
) -> tuple[Fitted | None, str | None]:
    record, identifier = survey.learnt, candidate.final().method.identifier
    if (fitted := done or finish(candidate, record, survey.horizon, seed, draw)) is None:
        return None, "it diverges once it is fitted on all rows"
    if candidate.family in (*LINEAR, *choice.BASELINES):
        return fitted, None
    system = fitted.load(identifier, record)
    if isinstance(system, Narx) and not system.has_memory and candidate.family in CONTINUED:
        system = continued(system, survey)
    return fitted._replace(state=system.state()), fault_of(system, linear, record) if linear else None


def _alike(equation: Member, member: Member) -> Member:
    """The equation, going on beyond its training range as the member does."""
    assert isinstance(equation.system, Narx) and isinstance(member.system, Narx)
    return replace(equation, system=replace(equation.system, continuation=member.system.continuation))


def _equation(known: Context, ensemble: Ensemble, first: Member) -> tuple[Entry | None, Member]:
    race, record = known.race, known.survey.learnt
    family, alone = ensemble.entries[0].candidate.family, len(ensemble.entries) == 1
    if (
        alone
        and first.identifier.kind() == "process"
        and any(column.role == "input" for column in first.system.columns)
    ):
        is_linear = "curves" not in first.system.state()
        if member := race.workers.submit(
            readable.from_process, first.system, known.record, race.folds.horizon, is_linear
        ).result():
            return None, member
    own = ensemble.entries * (
        alone and family in choice.EQUATIONS and ensemble.entries[0].size <= 2 * readable.MOST_TERMS
    )
    for entry in [*own, *choice.equations(race)[:SPARES], *race.finishers(Family.MEAN)]:
        if member := race.workers.submit(readable.from_candidate, entry.candidate, record, race.folds.horizon).result():
            return entry, member
    raise Diverged("even the mean of the output could not be fitted")
