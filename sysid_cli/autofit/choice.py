"""From the standings to the model that is saved, and to its readable equation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sysid_cli.autofit.racing import Entry, Race
from sysid_cli.core.metrics import mse
from sysid_cli.core.record import Array

EQUATIONS = ("linear", "sparse")
EXPORTABLE = (*EQUATIONS, "periodic", "radial", "network")
MEDIANS = (3, 5, 9, 15, 21, 31, 41)
TIE = 0.01  # errors this close count as equal
ROUNDING = 1e-9  # and so do errors that are this small beside the output's spread


class Team(NamedTuple):
    """Candidates whose median predicts, or a single one."""

    entries: list[Entry]
    predictions: list[Array]  # for each fold
    errors: list[float]

    @property
    def error(self) -> float:
        return float(np.mean(self.errors))


def team_of(entries: list[Entry], race: Race) -> Team:
    folds = range(len(race.folds))
    predictions = [np.median([entry.predictions[fold] for entry in entries], axis=0) for fold in folds]
    return Team(entries, predictions, [mse(predictions[fold], race.folds.measured(fold)) ** 0.5 for fold in folds])


def beats(error: float, other: float, race: Race, by: float = TIE) -> bool:
    return error * (1 + by) + _negligible(race) < other


def equations(race: Race) -> list[Entry]:
    """The readable models, the best first. Each term must earn its place, the more so on a short record."""
    price = TIE + 5 / sum(map(len, race.folds.scored))
    floor = _negligible(race)
    return sorted(race.finishers(*EQUATIONS), key=lambda e: (e.error + floor) * (1 + price) ** e.candidate.size)


def best_team(race: Race, equation: Entry, most: int) -> Team:
    """A median, unless something simpler does as well."""
    teams = list(_teams(race, most))
    lowest = min(team.error for team in teams)
    # The best of hundreds of scores is partly luck, and a larger median owes less to it.
    best = min(teams, key=lambda team: team.error * len(team.entries) ** -0.02 if lowest else 0)
    for rival in race.finishers("kernel")[:1]:
        if beats(rival.error, best.error, race, by=0.1):  # it must make up for having no export
            best = team_of([rival], race)
    for simpler in (equation, *race.finishers("naive")[:1]):
        if not beats(best.error, simpler.error, race):
            best = team_of([simpler], race)
    return best


def _teams(race: Race, most: int) -> Iterator[Team]:
    for families in (EXPORTABLE, EQUATIONS, ("network",)):
        ranked = _distinct(race.finishers(*families), most)
        yield from (team_of(ranked[:count], race) for count in (1, *MEDIANS) if count <= len(ranked))


def _distinct(ranked: list[Entry], most: int) -> list[Entry]:
    """Different pools often give the very same model, which must not vote twice."""
    firsts = {f"{entry.error:.7g}": entry for entry in reversed(ranked)}
    return sorted(firsts.values(), key=lambda entry: entry.error)[:most]


def _negligible(race: Race) -> float:
    return ROUNDING * float(np.nanstd(race.folds.record.y))
