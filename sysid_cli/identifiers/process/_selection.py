"""Stepwise choice of a process model's form. A richer form is kept only if Schwarz's criterion is lower for it.

The criterion is of one-step errors under a noise model, so a drift is no evidence for a richer form.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from sysid_cli.core.errors import Diverged
from sysid_cli.identifiers.process._curves import CORNERS, POWERS, SPEEDS
from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import LEVEL, NOISE, OUTPUT, RAMP, Draft, Form, WeightKey
from sysid_cli.identifiers.process._fitting import DelayedError, fitted, simulated, with_fresh_noise
from sysid_cli.identifiers.process._scan import scan

MOST_CURVE_TERMS = 12
SHORT_DELAY = 20  # rows
FIRST_TERMS = ("power2", "speed", "speed_by_output")
CORNER_PLACES = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9)  # quantiles of a signal
# A form is tried only if one of these has come near the lead: the order, whether it has a zero, and an integrator.
BUILDS_ON = {(3, False, False): (2, False, False), (3, True, False): (2, True, False)}
BUILDS_ON |= {
    (order, zero, True): (1, False, True) for order in (1, 2, 3) for zero in (False, True) if order > 1 or zero
}
Addition = dict[WeightKey, float]  # the weights that it adds, with their first values
# The terms with which a path begins: the inputs' curves and speeds, the output's corners, and the output's powers.
PATHS: tuple[Callable[[WeightKey], bool], ...] = (
    lambda key: key[1] != OUTPUT and key[0] not in CORNERS,
    lambda key: key[0] in CORNERS,
    lambda key: key[1] == OUTPUT and key[0] not in CORNERS,
)


@dataclass(frozen=True)
class FormSearch:
    data: ProcessData
    forms: dict[int, list[Form]]  # that each input may have, the simplest first
    noise: int | None  # its order, if that is given
    at_rest: bool | None
    may_drop: bool  # an input whose effect cannot be shown
    grown: dict[tuple[Any, ...], Draft] = field(default_factory=dict)  # paths often meet, and then end alike

    def linear(self) -> Draft:
        draft = self._chosen(self.at_rest is not False)
        if self.at_rest is None and draft.forms and (moving := self._from_a_moving_start(draft)):
            draft = min(moving, self._chosen(False), key=_score)
        if self.noise is None and draft.forms:
            richer = draft.adding(dict.fromkeys(NOISE[2:], 0.0))
            draft = self._best(draft, [with_fresh_noise(draft, self.data, 0), richer])
        for index in list(draft.forms):  # a form may have won only because its noise model had settled better
            draft = self._best(draft, self._neighbours(draft, index, richer=False))
        draft = self._without_weak_inputs(draft) if self.may_drop else draft
        return self._unless_chance(draft) if self.may_drop and self.noise is None and draft.forms else draft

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
        best = min((self._grown(each, terms, _any) for each in sorted(begun, key=_score)[:2]), key=_score)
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

    def _unless_chance(self, draft: Draft) -> Draft:
        """The best of all dead times, lags and forms gains more on unrelated series than its weights cost."""
        bare = Draft({}, {LEVEL: 0.0}, True)
        tries = [with_fresh_noise(bare, self.data, order) for order in {1, max(draft.noise_order, 1)}]
        alone = self._best(replace(bare, score=math.inf), tries)
        return draft if draft.score < alone.score - 2 * math.log(len(self.data.record)) else alone

    def _without_weak_inputs(self, draft: Draft) -> Draft:
        """Inputs without effect can lean on each other or on a badly settled noise model, so they also go together."""
        weak, margin = [], 6 * math.log(len(self.data.record))
        for index in list(draft.forms):
            if len(draft.forms) > 1:
                less = self._best(replace(draft, score=math.inf), [draft.with_form(index, None, {})], draft.score)
                weak += [index] * (draft.score <= less.score < draft.score + margin)
                draft = min(draft, less, key=_score)
        if not 0 < len(weak) < len(draft.forms):
            return draft
        bare = reduce(lambda each, index: each.with_form(index, None, {}), weak, draft)
        return self._best(draft, [bare, *[with_fresh_noise(bare, self.data, 0)] * (self.noise is None)])

    def _grown(
        self, draft: Draft, terms: Callable[[Draft], Iterator[Addition]], allows: Callable[[WeightKey], bool]
    ) -> Draft:
        if len(draft.curve_keys) >= MOST_CURVE_TERMS:
            return draft
        if (key := (allows, frozenset(draft.weights), draft.score // 4)) not in self.grown:
            allowed = [term for term in terms(draft) if allows(next(iter(term)))]
            richer = self._best(draft, self._promising(draft, allowed))
            self.grown[key] = draft if richer is draft else self._grown(richer, terms, allows)
        return min(draft, self.grown[key], key=_score)

    def _chosen(self, at_rest: bool) -> Draft:
        draft = Draft({}, {LEVEL: 0.0}, at_rest)
        if self.may_drop:
            draft = with_fresh_noise(draft, self.data, int(self.noise != 0))
            draft = fitted(draft, self.data) if self.noise != 0 else draft
        moving = [index for index in self.forms if np.ptp(self.data.inputs[index]) > 0]
        if len(moving) > 1:  # each input's form is clearer once the others are roughly explained
            draft = self._rough(draft, moving)
        for index in moving:
            draft = self._best_form(draft, index, self.forms[index])
        for index in list(draft.forms) if self.may_drop and len(draft.forms) > 1 else ():
            draft = self._best(draft, [draft.with_form(index, None, {})])
        return draft

    def _rough(self, empty: Draft, moving: list[int]) -> Draft:
        """One input at a time, or else all at once with short dead times.

        Alone, an input can pass for others: by a long dead time if they move later, or by a long lag.
        """
        draft = together = empty
        for index in moving:
            draft = self._best_form(draft, index, self.forms[index][:1])
            for start in scan(self.forms[index][0], index, self.data, self.data.record.y[:, 0], SHORT_DELAY)[-1:]:
                together = together.with_form(index, *start)
        together = with_fresh_noise(_ramped(together), self.data, 1 if self.noise is None else self.noise)
        return self._best(draft, [together])

    def _best_form(self, draft: Draft, index: int, forms: list[Form]) -> Draft:
        others, order = draft.with_form(index, None, {}), 1 if self.noise is None else self.noise
        target, longest = self.data.record.y[:, 0] - simulated(others, self.data), math.inf
        best = draft if self.may_drop or index in draft.forms else replace(draft, score=math.inf)
        scores: dict[tuple[int, bool, bool], float] = {}
        for form in forms:
            near = best.score + 3 * math.log(len(target))
            if scores.get(BUILDS_ON.get(form[:3], form[:3]), -math.inf) > near:
                continue
            starts = [others.with_form(index, *start) for start in scan(form, index, self.data, target, longest)]
            starts = [with_fresh_noise(_ramped(start), self.data, order) for start in starts]
            tries = [min((fitted(each, self.data, 1) for each in starts), key=_score)] if len(starts) > 1 else starts
            if index in best.forms and form.order > best.forms[index].order:
                tries.append(_reformed(best, index, form))
            found = self._best(replace(draft, score=math.inf), tries, near)
            found = self._with_best_lag(found, index)
            if found.score < math.inf and found.integrates and RAMP not in found.weights:
                found = self._best(found, [found.adding({RAMP: 0.0})], near)
            scores[form[:3]], best = found.score, min(best, found, key=_score)
            if index in best.forms and best is found:  # lags that a form lacks show as dead time, so it only shrinks
                longest = best.delay(index) + 2 + min(best.forms[index].unit, len(target) / 10)
        return best

    def _with_best_lag(self, draft: Draft, index: int) -> Draft:
        """Under a noise model, an input that moves at every sample leaves a local minimum in each sample of delay."""
        while draft.score < math.inf and ("delay", index) in draft.weights:
            error, weights = DelayedError.at(draft, self.data)
            place, lag = list(draft.weights).index(("delay", index)), max(math.floor(draft.delay(index)), 0)
            delays = [(lag + move + 0.5) / draft.forms[index].unit for move in (-2, -1, 1, 2) if lag + move >= 0]
            mse, delay = min((error.mse(np.r_[weights[:place], each, weights[place + 1 :]]), each) for each in delays)
            moved = [draft.adding({("delay", index): delay})] * (mse < error.mse(weights))
            if (better := self._best(draft, moved)) is draft:
                break
            draft = better
        return draft

    def _from_a_moving_start(self, draft: Draft) -> Draft | None:
        """The draft with its first states estimated, if that fits far better and the inputs move later too."""
        first_delay = math.ceil(max(draft.delay(index) for index in draft.forms))
        late = self.data.ages > first_delay + 2
        if not all(np.any(np.diff(self.data.inputs[index])[late[1:]]) for index in draft.forms):
            return None
        moving = self._best(draft, [_ramped(replace(draft, at_rest=False))])
        return moving if moving.score < draft.score - math.log(len(late)) else None

    def _neighbours(self, draft: Draft, index: int, richer: bool = True) -> Iterator[Draft]:
        now = draft.forms[index]
        for form in self.forms[index]:
            near = form.order <= now.order + richer and form.zero <= now.zero and form.integrator == now.integrator
            if near and form[:3] != now[:3]:
                yield _reformed(draft, index, form)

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

    def _best(self, draft: Draft, others: Iterable[Draft], rival: float = math.inf) -> Draft:
        """Only a score below the draft's and the `rival` needs to be exact."""
        for other in others:
            try:
                draft = min(draft, fitted(other, self.data, rival=min(draft.score, rival)), key=_score)
            except Diverged:
                continue
        return draft


def _any(key: WeightKey) -> bool:
    return True


def _score(draft: Draft) -> float:
    return draft.score


def _ramped(draft: Draft) -> Draft:
    """Only a start from rest says which input holds an integrator still."""
    return draft.adding({RAMP: draft.weights.get(RAMP, 0.0)}) if draft.integrates and not draft.at_rest else draft


def _reformed(draft: Draft, index: int, form: Form) -> Draft:
    """Another form with much the same response: a lag that comes or goes is traded against dead time."""
    old, weights = draft.forms[index], {name: x for (name, owner), x in draft.weights.items() if owner == index}
    tau, delay = math.exp(weights["tau"]), draft.delay(index)
    damping = float(old.damping(np.array(weights.get("zeta", 0.0))))
    if old.order == 3 > form.order:
        delay += math.exp(weights["third"])
    if old.order > 1 == form.order:
        slow = tau * (damping + math.sqrt(max(damping**2 - 1, 0)))
        tau, delay = slow, delay + max(2 * damping * tau - slow, 0)
    added = max(min(delay / 2, tau / 3), tau / 20)
    if old.order == 1 < form.order:
        tau, damping = math.sqrt(tau * added), (tau + added) / (2 * math.sqrt(tau * added))
    weights |= {
        "tau": math.log(tau),
        "zeta": form.weight_for(damping),
        "delay": max(delay - added * (form.order > old.order), 0) / old.unit,
    }
    weights = {"zero": 0.0, "third": math.log(added)} | weights
    return draft.with_form(index, form._replace(unit=old.unit), weights)
