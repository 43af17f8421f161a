"""Stepwise choice of a process model's static curves and speeds, by the criterion that chose its form."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sysid_cli.identifiers.process._curves import CORNERS, POWERS, SPEEDS
from sysid_cli.identifiers.process._draft import NOISE, OUTPUT, Draft, WeightKey
from sysid_cli.identifiers.process._fitting import DelayedError, fitted, simulated, with_fresh_noise
from sysid_cli.identifiers.process._selection import FormSearch, score_of

MOST_CURVE_TERMS = 12
FIRST_TERMS = ("power2", "speed", "speed_by_output")
CORNER_PLACES = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9)  # quantiles of a signal
Addition = dict[WeightKey, float]  # the weights that it adds, with their first values
# The terms with which a path begins: the inputs' curves and speeds, the output's corners, and the output's powers.
PATHS: tuple[Callable[[WeightKey], bool], ...] = (
    lambda key: key[1] != OUTPUT and key[0] not in CORNERS,
    lambda key: key[0] in CORNERS,
    lambda key: key[1] == OUTPUT and key[0] not in CORNERS,
)


@dataclass(frozen=True)
class CurveSearch(FormSearch):
    grown: dict[tuple[Any, ...], Draft] = field(default_factory=dict)  # paths often meet, and then end alike

    def curved(self, draft: Draft, levels: dict[int, int], by_output: bool) -> Draft:
        """`levels` counts each input's. `by_output` allows what depends on the output."""
        if not draft.forms:
            return draft
        terms = partial(self._terms, levels=levels, by_output=by_output)
        plain = fitted(draft.without(*NOISE[2:]), self.data) if draft.noise_order > 1 and self.noise is None else draft
        # The noise model can take up a misfit so well that no single term gains much, so a few are tried together.
        together = {key: 0.0 for term in terms(plain) for key in term if key[0] in FIRST_TERMS and key[1] != OUTPUT}
        seeded = self._best(plain, [plain.adding(together)] * bool(together))
        if seeded is plain and not self._promising(plain, list(terms(plain))):
            return draft
        # One curve can imitate another, and a path that begins with the wrong one seldom leaves it.
        begun = [self._grown(start, terms, first) for start, first in zip((seeded, plain, plain), PATHS, strict=True)]
        # Either corner of a dead band alone explains little.
        bands = [
            {
                (name + end, index): value
                for name, at in zip(CORNERS, (0.2, -0.2), strict=True)
                for end, value in (("", 0.0), ("_at", at))
            }
            for index in draft.forms
            if levels[index] > 4
        ]
        begun.append(self._best(plain, map(plain.adding, bands)))
        best = min((self._grown(each, terms, _any) for each in sorted(begun, key=score_of)[:2]), key=score_of)
        for key in best.curve_keys:
            if not key[0].endswith("_at"):
                best = self._best(best, [best.without(key, (f"{key[0]}_at", key[1]))])
        for index in list(best.forms):  # forms that were chosen without the curves may only have imitated them
            best = self._best(best, self._neighbours(best, index))
        if self.noise is None:
            best = self._best(best, [with_fresh_noise(best, self.data, order) for order in (0, 1, 2)])
        best = self._grown(best, terms, _any)
        # One term can gain this much by chance, among the dozens that were tried.
        return best if best.score < draft.score - math.log(len(self.data.record)) else draft

    def _grown(
        self, draft: Draft, terms: Callable[[Draft], Iterator[Addition]], allows: Callable[[WeightKey], bool]
    ) -> Draft:
        if len(draft.curve_keys) >= MOST_CURVE_TERMS:
            return draft
        if (key := (allows, frozenset(draft.weights), draft.score // 4)) not in self.grown:
            allowed = [term for term in terms(draft) if allows(next(iter(term)))]
            richer = self._best(draft, self._promising(draft, allowed))
            self.grown[key] = draft if richer is draft else self._grown(richer, terms, allows)
        return min(draft, self.grown[key], key=score_of)

    def _promising(self, draft: Draft, terms: list[Addition]) -> list[Draft]:
        """The two terms that promise the most, by the score test: what each explains beyond the weights so far."""
        if not terms:
            return []
        error, weights = DelayedError.at(draft, self.data)
        jacobian = np.vstack([factor * block[:, 0] for _, block, _, factor in error.blocks(weights)])
        now, whole = error.errors(weights)[:, 0], draft.adding({key: 0.0 for term in terms for key in term})
        (error, weights), keys = DelayedError.at(whole, self.data), list(whole.weights)
        batch = np.tile(weights, (1 + len(terms), 1))
        for row, term in zip(batch[1:], terms, strict=True):
            row[[keys.index(key) for key in term]] = 1e-4, *list(term.values())[1:]
        runs = np.hstack([each.predictions() for each in error.rollouts(batch)])
        columns = np.column_stack([now, (runs[:, 1:] - runs[:, :1]) * error.runs.scored / error.scales])
        left = columns - jacobian @ np.linalg.lstsq(jacobian, columns, rcond=1e-7)[0]
        gains = (left[:, 0] @ left[:, 1:]) ** 2 / (
            np.square(left[:, 1:]).sum(axis=0) + 1e-6 * np.square(columns[:, 1:]).sum(axis=0) + 1e-300
        )
        ranked = {
            next(iter(terms[i])): i
            for i in np.argsort(gains)
            if gains[i] > 0.7 * math.log(len(error)) * now @ now / len(error)
        }
        return [draft.adding(terms[i]) for i in sorted(ranked.values(), key=gains.__getitem__)[-2:]]

    def _terms(self, draft: Draft, levels: dict[int, int], by_output: bool) -> Iterator[Addition]:
        """Each that could be added, with its first value. A curve can have two weights fewer than its levels."""
        ranges, unbent = self.data.ranges, draft.without(*(key for key in draft.curve_keys if key[1] == OUTPUT))
        signals = {index: self.data.inputs[index] for index in draft.forms}
        signals |= {OUTPUT: simulated(unbent, self.data)} if by_output else {}
        for index, values in signals.items():
            used = [name for name, owner in draft.curve_keys if owner == index]
            room = (8 if index == OUTPUT else levels[index]) - 2 - sum(name not in SPEEDS for name in used)
            names = [name for name in POWERS if name not in used][: 2 * (room > 0)]
            if index != OUTPUT:
                names += [*SPEEDS[: 2 * (levels[index] > 2)], *SPEEDS[2:] * by_output]
            yield from ({(name, index): 0.0} for name in names if name not in used)
            z = (np.unique(np.quantile(values, CORNER_PLACES)) - ranges.middle[index]) / ranges.half[index]
            for at in z.tolist() if room > 1 else ():
                if (name := CORNERS[at < 0]) not in used:
                    yield {(name, index): 0.0, (f"{name}_at", index): at}


def _any(key: WeightKey) -> bool:
    return True
