"""From the standings to the model that is saved, and to its readable equation."""

from typing import NamedTuple

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.search.racing import Entry, Race
from sysid_cli.search.trials import Family

BASELINES = (Family.NAIVE, Family.MEAN)
EQUATIONS = (Family.ARX, Family.LINEAR, Family.SPARSE)
NETWORKS = (Family.NETWORK, Family.STATE_SPACE)  # each fit of which is a random draw
OTHERS = (Family.PERIODIC, Family.RADIAL, Family.WIENER, *NETWORKS)  # that can be exported too
DRAWS = 8  # the most of one
NEAR = 1.05  # times the leader's error: a network's own includes the luck of a single start
LIBRARY = 6  # equations that a median may choose from: they are much alike, and more would outvote the rest
POOR = 2.0  # times the lowest error
LUCK = 0.07  # the share by which the best score may be too low, on a thousand rows or fewer
TIE = 0.01  # errors this close count as equal
ROUNDING = 1e-9  # and so do errors that are this small beside the output's spread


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
    return error * (1 + by) + _negligible(race) < other


def equations(race: Race) -> list[Entry]:
    """The readable models, the best first. Each term must earn its place, the more so on a short record."""
    price = TIE + 5 / sum(map(len, race.folds.scored))
    floor = _negligible(race)
    return sorted(race.finishers(*EQUATIONS), key=lambda e: (e.error + floor) * (1 + price) ** e.candidate.size)


def best_ensemble(race: Race, equation: Entry, most: int) -> Ensemble:
    """A median, unless something simpler does as well."""
    recruits = _recruit(race, most)
    ensembles = [ensemble_of(recruits[:count], race) for count in range(1, len(recruits) + 1, 2)] or [
        ensemble_of([equation], race)
    ]
    # The best of hundreds of scores is partly luck, the more so on a short record, and a large median owes less to
    # luck than a small one. So the largest is taken that comes near the best.
    lowest = min(ensembles, key=lambda ensemble: ensemble.error)
    allowance = LUCK * min(1000 / sum(map(len, race.folds.scored)), 1.0) ** 1.5
    best = next(ensemble for ensemble in reversed(ensembles) if ensemble.error <= lowest.error * (1 + allowance))
    for rival in race.finishers(Family.KERNEL)[:1]:
        if beats(rival.error, lowest.error, race, by=0.1):  # it must make up for having no export
            best = lowest = ensemble_of([rival], race)
    for simpler in (equation, *race.finishers(*BASELINES)[:1]):
        if not beats(lowest.error, simpler.error, race):
            best = lowest = ensemble_of([simpler], race)
    return best


def redrawn(entries: list[Entry], most: int, work: float) -> list[Entry]:
    """The networks several times each, if they are the most or near the lead: the median evens out their starts."""
    networks = [entry for entry in entries if entry.candidate.family in NETWORKS]
    near = any(entry.error <= NEAR * entries[0].error for entry in networks)
    if not near and 2 * len(networks) <= len(entries):
        return entries
    affordable = work / sum(entry.work for entry in networks)
    return entries + networks * int(min(DRAWS - 1, (most - len(entries)) / len(networks), affordable))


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
        errors = (errors / race.folds.units).reshape(len(library), -1)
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


def _negligible(race: Race) -> float:
    return ROUNDING * float(np.mean(np.nanstd(race.folds.record.y, axis=0) / race.folds.units))
