"""Which model to save: the simplest that the data do not refute."""

import math
from typing import NamedTuple

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.core.rollout import simulate
from sysid_cli.data.excitation import still_outputs
from sysid_cli.search.racing import Entry, Race
from sysid_cli.search.readable import MOST_TERMS
from sysid_cli.search.survey.leftover import criterion
from sysid_cli.search.trials import LINEAR, Family

BASELINES = (Family.NAIVE, Family.MEAN)
EQUATIONS = (Family.ARX, Family.REFINED, Family.SPARSE_LINEAR, Family.SPARSE)
NETWORKS = (Family.NETWORK, Family.STATE_SPACE)  # each fit of which is a random draw
OTHERS = (Family.LINEAR, Family.CURVED, Family.PERIODIC, Family.RADIAL, Family.WIENER, *NETWORKS)
DRAWS, STATE_DRAWS = 8, 3  # the most of one
NEAR = 1.05  # times the leader's error: a network's own includes the luck of a single start
LIBRARY = 6  # equations that a median may choose from: they are much alike, and more would outvote the rest
POOR = 2.0  # times the lowest error
LUCK = 0.07  # the share by which the best score may be too low, on a thousand rows or fewer
TIE = 0.01  # errors this close count as equal
ROUNDING = 1e-7  # and so do errors that are this small beside the output's spread
RESTLESS = 0.1  # of an output's span: more than a drift would explain
DECISIVE = 10.0  # a difference of Schwarz's criterion


class Ensemble(NamedTuple):
    """Candidates whose median predicts, or a single one."""

    entries: list[Entry]
    predictions: list[Array]  # for each fold
    errors: list[float]

    @property
    def error(self) -> float:
        return float(np.mean(self.errors))


def ensemble_of(entries: list[Entry], race: Race) -> Ensemble:
    folds = range(len(race.folds))
    predictions = [np.median([entry.predictions[fold] for entry in entries], axis=0) for fold in folds]
    return Ensemble(entries, predictions, [race.folds.error(fold, predictions[fold]) for fold in folds])


def beats(error: float, other: float, race: Race, by: float = TIE) -> bool:
    return error * (1 + by) + negligible(race) < other


def clearly_beats(richer: Ensemble, simpler: Ensemble, race: Race) -> bool:
    """By more than the standard error of the folds' mean gain. Without folds, by Schwarz's criterion."""
    if not race.folds.held_out:
        return _criterion(richer, race) < _criterion(simpler, race) - DECISIVE and richer.error < simpler.error
    gains = np.log(np.add(simpler.errors, negligible(race)) / np.add(richer.errors, negligible(race)))
    return bool(gains.mean() > TIE + gains.std(ddof=1) / math.sqrt(len(gains))) and richer.error < simpler.error


def equations(race: Race) -> list[Entry]:
    """The readable models, the best first. Each term must earn its place, the more so on a short record."""
    short = [entry for entry in race.finishers(*EQUATIONS) if entry.candidate.size <= MOST_TERMS]
    return _by_price(short or race.finishers(*EQUATIONS), race)


def choose(race: Race, most: int) -> Ensemble:
    """Up the ladder from a process model to a median of black boxes. Each rung must clearly beat the last."""
    curved = race.finishers(Family.CURVED)[:1]
    rungs = [race.finishers(Family.PROCESS)[:1] or race.finishers(*BASELINES)[:1]]
    rungs += [_by_price(race.finishers(*LINEAR), race)[:1], curved, equations(race)[:1]]
    held = ensemble_of(rungs[0], race)
    for entries in filter(None, rungs[1:]):
        richer = ensemble_of(entries, race)
        # A fold that holds the only saturation cannot learn it, so curves may also show their worth on all rows.
        halves = entries is curved and _own_error(entries[0], race) < 0.5 * _own_error(held.entries[0], race)
        if _displaces(richer, held, race) or (halves and richer.error <= held.error * (1 + TIE)):
            held = richer
    black_box = best_ensemble(race, most) if race.folds.held_out else held
    if all(entry.candidate.family in LINEAR for entry in black_box.entries):  # their median has nothing more to offer
        black_box = ensemble_of(black_box.entries[:1], race)
    return black_box if _displaces(black_box, held, race) else held


def choose_wanted(race: Race, most: int) -> Ensemble | None:
    """The best of what `--model` asks for. A median only if `most` allows."""
    wanted = _by_price([entry for entry in race.finishers() if entry.candidate.wanted], race)
    if not wanted:
        return None
    if most > 1:
        return _medians(race, most, fewest=3)[1]
    held = ensemble_of([entry for entry in wanted if entry.candidate.family == Family.PROCESS][:1] or wanted[:1], race)
    return best if clearly_beats(best := ensemble_of(wanted[:1], race), held, race) else held


def best_ensemble(race: Race, most: int) -> Ensemble:
    """A median, unless one model does as well: that can be read, linearised and put on a small controller."""
    lowest, best = _medians(race, most, fewest=1)
    for rival in race.finishers(Family.KERNEL)[:1]:
        if beats(rival.error, lowest.error, race, by=0.1):
            best = lowest = ensemble_of([rival], race)
    for alone in _by_price([entry for entry in race.finishers() if entry.candidate.family not in NETWORKS], race)[:1]:
        if not beats(lowest.error, alone.error, race):
            best = ensemble_of([alone], race)
    return best


def _medians(race: Race, most: int, fewest: int) -> tuple[Ensemble, Ensemble]:
    """The one with the lowest error, and the largest that comes near it.

    The best of hundreds of scores is partly luck, the more so on a short record, and a large median owes less to luck.
    """
    recruits = _recruit(race, most) or race.finishers()[:1]
    counts = range(fewest, len(recruits) + 1, 2) or [len(recruits)]
    ensembles = [ensemble_of(recruits[:count], race) for count in counts]
    lowest = min(ensembles, key=lambda ensemble: ensemble.error)
    allowance = LUCK * min(1000 / sum(map(len, race.folds.scored)), 1.0) ** 1.5
    return lowest, next(each for each in reversed(ensembles) if each.error <= lowest.error * (1 + allowance))


def _displaces(richer: Ensemble, held: Ensemble, race: Race) -> bool:
    """A rest at the start of the log hardly counts in the error, yet a model should stay at rest there."""
    if not clearly_beats(richer, held, race):
        return False
    is_far_ahead = race.folds.held_out and POOR * richer.error < held.error
    if (
        is_far_ahead
        or len(richer.entries) > 1
        or held.entries[0].candidate.family not in (Family.PROCESS, Family.CURVED)
    ):
        return True
    return not _leaves_rest(richer.entries[0], race) or _leaves_rest(held.entries[0], race)


def _leaves_rest(entry: Entry, race: Race) -> bool:
    """Whether outputs that begin at rest would stray, were the inputs held."""
    record = race.folds.record
    if not (still := still_outputs(record)) or not (fitted := race.fitted(entry.candidate, record)):
        return False
    rest, spans = record.head(1).padded(len(record)), np.nanmax(record.y, axis=0) - np.nanmin(record.y, axis=0)
    run = simulate(fitted.load(entry.candidate.method.identifier, record), rest, range(len(rest)))
    return run.diverged_at is not None or bool((np.abs(run.y[-1] - rest.y[-1]) > RESTLESS * spans)[still].any())


def _own_error(entry: Entry, race: Race) -> float:
    return fitted.rmse if (fitted := race.fitted(entry.candidate, race.folds.record)) else math.inf


def _by_price(entries: list[Entry], race: Race) -> list[Entry]:
    if not race.folds.held_out:
        return sorted(entries, key=lambda entry: _criterion(ensemble_of([entry], race), race))
    price, floor = TIE + 5 / sum(map(len, race.folds.scored)), negligible(race)
    # Beyond a readable size, a model's many weights are held in check by the folds alone.
    return sorted(entries, key=lambda e: (e.error + floor) * (1 + price) ** min(e.size, MOST_TERMS + 2))


def _criterion(ensemble: Ensemble, race: Race) -> float:
    errors = np.full(race.folds.record.y.shape, np.nan)
    errors[race.folds.scored[0]] = race.folds.measured(0) - ensemble.predictions[0]
    return criterion(errors, race.folds.record, sum(entry.size for entry in ensemble.entries))


def redrawn(entries: list[Entry], most: int, work: float) -> list[Entry]:
    """The networks several times each, if they are the most or near the lead: the median evens out their starts.

    State-space ones go on better beyond the training range, which folds cannot show. So they alone get the extra votes.
    """
    networks, draws = [entry for entry in entries if entry.candidate.family == Family.STATE_SPACE], STATE_DRAWS
    if not networks:
        networks, draws = [entry for entry in entries if entry.candidate.family == Family.NETWORK], DRAWS
        if 2 * len(networks) <= len(entries) and all(entry.error > NEAR * entries[0].error for entry in networks):
            return entries
    affordable = work / sum(entry.work for entry in networks)
    return entries + networks * int(min(draws - 1, (most - len(entries)) / len(networks), affordable))


def _recruit(race: Race, most: int) -> list[Entry]:
    """Each in turn is the one that most lowers the error of their mean (Caruana and others, ICML 2004).

    That favours models whose errors differ, where the top of the ranking is often one model in many guises.
    """
    library = _distinct(race.finishers(*EQUATIONS))[:LIBRARY] + _distinct(race.finishers(*OTHERS))
    if not library:
        return []
    # A poor model can cancel the others' errors in the folds by chance.
    worst = POOR * min(entry.error for entry in library)
    library = [entry for entry in library if entry.error <= worst]
    products = []
    for fold in range(len(race.folds)):
        errors = np.array([entry.predictions[fold] for entry in library]) - race.folds.measured(fold)
        errors = np.nan_to_num(errors / race.folds.units).reshape(len(library), -1)
        # Not BLAS, whose sums depend on the threads of the caller's process.
        products.append(np.einsum("ik,jk->ij", errors, errors) / errors.shape[1])
    gram, chosen = np.array(products), list[int]()
    for _ in range(min(most, len(library))):
        so_far = gram[:, chosen][:, :, chosen].sum(axis=(1, 2))[:, None]
        squares = so_far + 2 * gram[:, chosen].sum(axis=1) + gram.diagonal(axis1=1, axis2=2)
        scores = np.sqrt(np.abs(squares)).mean(axis=0)
        scores[chosen] = np.inf
        chosen.append(int(scores.argmin()))
    return [library[index] for index in chosen]


def _distinct(ranked: list[Entry]) -> list[Entry]:
    """Different pools often give the very same model, which must not vote twice."""
    firsts = {f"{entry.error:.7g}": entry for entry in reversed(ranked)}
    return sorted(firsts.values(), key=lambda entry: entry.error)


def negligible(race: Race) -> float:
    return ROUNDING * float(np.mean(np.nanstd(race.folds.record.y, axis=0) / race.folds.units))
