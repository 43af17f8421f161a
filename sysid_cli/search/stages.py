"""The search behind `sysid fit`: rounds of ever richer models, until nothing is left to explain."""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import complete_rows
from sysid_cli.core.record import Record
from sysid_cli.runtime.progress import progress_bar
from sysid_cli.runtime.workers import local_workers
from sysid_cli.search import choice, growing, warm_up
from sysid_cli.search.finishing import Findings, findings
from sysid_cli.search.folds import Folds, excerpt
from sysid_cli.search.proposals import linear, networks, polynomials, seasonal, states
from sysid_cli.search.proposals.context import Context
from sysid_cli.search.proposals.requests import Request
from sysid_cli.search.racing import Entry, Race
from sysid_cli.search.readable import MOST_TERMS
from sysid_cli.search.scouting import Scout
from sysid_cli.search.settings import Settings
from sysid_cli.search.survey.leftover import EXACT, is_refuted, lingers
from sysid_cli.search.survey.structure import window
from sysid_cli.search.survey.survey import surveyed
from sysid_cli.search.trials import LINEAR, Family, Fitted, Trial

FEWEST_ROWS = 20
MAX_INPUTS, MAX_OUTPUTS = 100, 20
STEPS = 100  # of the progress bar
SHORT = 3000  # rows
# A linear model that leaves more of the output's spread than this may be wrong in ways that its errors hide.
SURE_NDEI = 0.15
# Times lower in error than the leader. No later round would catch up with a grown network that is far ahead,
# and small networks are not worth trying unless it is behind.
FAR_AHEAD, BEHIND = 1.4, 0.8


class Round(NamedTuple):
    name: str
    propose: Callable[[Context], Iterable[Trial]]
    free: float  # its share of the work when a free run ranks the models
    stepped: float  # and when runs of some steps do. No record needs all rounds.
    patient: bool = False  # a network's score on one fold is much luck, and the median needs many, so none is dropped
    may_end: bool = False  # the search, if its leader is then not refuted


ROUNDS = [
    Round("process models", linear.process_models, 0.04, 0.04, patient=True),
    Round("curves", linear.curved_models, 0.04, 0.04, patient=True, may_end=True),
    Round("linear models", linear.linear_models, 0.3, 0.3, patient=True, may_end=True),
    Round("regularised models", linear.regularised_models, 0.2, 0.2, patient=True),
    Round("more regularised models", linear.more_regularised_models, 0.2, 0.2, patient=True),
    Round("polynomials", polynomials.polynomials, 0.12, 0.12),
    Round("narrower polynomials", polynomials.narrowed, 0.03, 0.03),
    Round("refinements", polynomials.refinements, 0.16, 0.2, may_end=True),
    Round("long models with curves", polynomials.hammerstein_models, 0.05, 0.05),
    GROWTH := Round("growing a state-space network", lambda _: [], 0.6, 0.0),
    Round("periodic models", seasonal.periodic_models, 0.15, 0.15),
    Round("weather models", seasonal.weather_models, 0.15, 0.15),
    Round("radial models", polynomials.radial_models, 0.04, 0.04),
    Round("kernel models", polynomials.kernel_models, 0.04, 0.04),
    Round("Wiener models", polynomials.wiener_models, 0.08, 0.1),
    Round("growing state-space networks", states.grown_networks, 0.4, 0.0, patient=True),
    Round("state-space networks", states.random_networks, 0.2, 0.0, patient=True),
    Round("networks", networks.networks, 0.2, 0.75, patient=True),
    Round("more networks", networks.more_networks, 0.04, 0.1, patient=True),
]


def search(record: Record, settings: Settings, jobs: int, progress: bool = False) -> Findings:
    _check(record)
    requests, budget = [Request.of(spec) for spec in settings.model], settings.budget
    # Even the survey is made in a worker, where sums do not depend on the count of threads.
    with (
        local_workers(jobs) as workers,
        progress_bar("looking at the data", STEPS, progress, counts_trials=False) as bar,
    ):
        done = []
        surveying = workers.submit(surveyed, record, settings, any(each.is_physical for each in requests))
        for identifier in warm_up.IDENTIFIERS if jobs > 1 else ():
            workers.submit(warm_up.warm_up, identifier, len(record.outputs))
        survey = surveying.result()
        shares = {each: share for each in ROUNDS if (share := each.stepped if survey.horizon else each.free)}

        def advance(share: float, part: float) -> None:
            done.append(share * part)
            bar.update(int((STEPS - 5) * sum(done) / sum(shares.values())) - bar.n)

        rows = survey.structure.rows
        folds = Folds.of(survey.seen, rows, budget.folds[len(rows) > SHORT] if survey.has_folds else 1, survey.horizon)
        race = Race(folds, settings.seed, workers, lambda _: None)
        known, work = Context(race, survey, budget), budget.work * float(np.clip(len(rows) / 1000, 1, 16)) ** 0.5
        race.run(linear.baselines(known), np.inf, patient=True)
        explores, challenger = not requests or any(request.is_physical for request in requests), None
        grower = next((request for request in requests if request.allows_growth and growing.suits(known)), None)
        raced = [request for request in requests if request is not grower or request.is_family]
        race.run((trial for request in raced for trial in request.own_trials(known)), np.inf, patient=True)
        lead, scout = 0.0, Scout(known)
        for each, share in shares.items():
            bar.set_description_str(each.name)
            race.advance, trials = functools.partial(advance, share), list(each.propose(known))
            wanted = [trial for request in raced for trial in request.matching(trials)]
            if each is GROWTH and (grower or (explores and growing.suits(known) and survey.may_curve)):
                challenger = growing.challenger(known, grower)
                lead = challenger.lead(choice.choose(race, 1), race) if challenger and len(requests) < 2 else 0.0
            if lead > FAR_AHEAD or (lead > BEHIND and each.propose is networks.networks):
                break
            trials = wanted + [trial for trial in trials if explores and _may_try(trial, scout)]
            race.run(trials, work * share * (3 if wanted else 1), each.patient)
            if each.may_end and explores and _is_explained(known, scout):
                break
        bar.set_description_str("final fits")
        return findings(known, requests, work, challenger)


def _may_try(trial: Trial, scout: Scout) -> bool:
    """Curvature needs inputs that can show it. Two levels can show only that of the output."""
    candidate, survey = trial.candidates[0], scout.known.survey
    if candidate.family in (*LINEAR, Family.CURVED):
        return (survey.has_folds or candidate.family != Family.SPARSE_LINEAR) and not scout.rules_out(candidate)
    return survey.has_folds and (survey.may_curve or candidate.is_linear_in_inputs)


def _is_explained(known: Context, scout: Scout) -> bool:
    """A series or a season may hide its structure at any lag, so their searches go on."""
    race, survey = known.race, known.survey
    if not known.record.inputs or survey.periods:
        return False
    leader = choice.choose(race, 1).entries[0]
    if leader.candidate.wanted:  # a physical model, beside which the best black box is still to be found
        leader = next(entry for entry in race.finishers() if not entry.candidate.wanted)
    if (fitted := race.fitted(leader.candidate, known.record)) is None:
        return False
    errors = known.record.y - fitted.predictions
    if survey.has_folds and not survey.horizon and _may_hide_more(leader, fitted, scout):
        return False
    starts = {name: max(survey.starts.get(name, 0) - 1, int(survey.feedback)) for name in known.record.inputs}
    if not race.workers.submit(is_refuted, errors, known.record, starts).result():
        race.unrefuted = leader
    return race.unrefuted is not None


def _may_hide_more(leader: Entry, fitted: Fitted, scout: Scout) -> bool:
    """Errors that linger may come from a state that no recent value shows, and whitening would hide them."""
    known, is_poor = scout.known, fitted.rmse > SURE_NDEI * fitted.spread
    lingering = lingers(known.record.y - fitted.predictions, known.record)
    if leader.candidate.family == Family.SPARSE:
        # A long polynomial has not found the plant's structure. It is one black box, and the others get their turn.
        is_long = leader.size > MOST_TERMS and fitted.rmse > EXACT * fitted.spread
        return is_poor or is_long or lingering or scout.outdoes(leader.candidate)
    if is_poor:
        return lingering or not known.race.finishers(Family.SPARSE)
    return lingering and scout.outdoes(leader.candidate)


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
