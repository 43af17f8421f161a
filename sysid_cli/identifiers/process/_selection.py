"""Stepwise choice of a process model's form. A richer form is kept only if Schwarz's criterion is lower for it.

The criterion is of one-step errors under a noise model, so a drift is no evidence for a richer form.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from sysid_cli.core.errors import Diverged
from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import LEVEL, NOISE, RAMP, Draft, Form
from sysid_cli.identifiers.process._fitting import DelayedError, fitted, simulated, with_fresh_noise
from sysid_cli.identifiers.process._rarity import RARE, SHORT_DELAY, is_late, rarity, ringing
from sysid_cli.identifiers.process._scan import scan

WEAK = 0.1  # of the largest scaled gain
# A form is tried only if one of these has come near the lead: the order, whether it has a zero, and an integrator.
BUILDS_ON = {(3, False, False): (2, False, False), (3, True, False): (2, True, False)}
BUILDS_ON |= {
    (order, zero, True): (1, False, True) for order in (1, 2, 3) for zero in (False, True) if order > 1 or zero
}


@dataclass(frozen=True)
class FormSearch:
    data: ProcessData
    forms: dict[int, list[Form]]  # that each input may have, the simplest first
    noise: int | None  # its order, if that is given
    at_rest: bool | None
    may_drop: bool  # an input whose effect cannot be shown

    def linear(self) -> Draft:
        draft = self.stepwise(self.at_rest is not False)
        if self.at_rest is None:
            draft = self._or_from_a_moving_start(draft)
        if self.noise is None and draft.forms:
            richer = draft.adding(dict.fromkeys(NOISE[2:], 0.0))
            draft = self._best(draft, [with_fresh_noise(draft, self.data, 0), richer])
        for index in list(draft.forms):  # a form may have won only because its noise model had settled better
            draft = self._best(draft, self._neighbours(draft, index, richer=False))
        if self.may_drop:
            draft = self._with_shared_lags(self._without_weak_inputs(draft))
        return self._unless_chance(draft) if self.may_drop and self.noise is None and draft.forms else draft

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
                draft = min(draft, less, key=score_of)
        if not 0 < len(weak) < len(draft.forms):
            return draft
        bare = reduce(lambda each, index: each.with_form(index, None, {}), weak, draft)
        return self._best(draft, [bare, *[with_fresh_noise(bare, self.data, 0)] * (self.noise is None)])

    def _with_shared_lags(self, draft: Draft) -> Draft:
        """Tries each doubtful path again, from no gain and the strongest path's lag: they share the output's inertia.

        The scan misses such a path, since the others have by then taken up most of its effect.
        """
        if not (gains := {index: abs(draft.weights["gain", index]) for index in draft.forms}):
            return draft
        rows = len(self.data.record)
        doubtful = {
            index for index in gains if ringing(draft, index) or is_late(draft, index) or draft.lag(index) > rows
        }
        strongest = max(gains, key=lambda index: (index not in doubtful, gains[index]))
        lag = min(max(draft.lag(strongest), 1.0), rows / 3)
        for index in self._moving():
            if index != strongest and (index in doubtful or gains.get(index, 0.0) < WEAK * gains[strongest]):
                draft = self._best(draft, [draft.with_form(index, *_idle(form, lag)) for form in self._plain(index)])
        return draft

    def _plain(self, index: int) -> list[Form]:
        """Those of one or two lags and nothing else, which ring only if they must."""
        forms = [form for form in self.forms[index] if form.order < 3 and not (form.zero or form.integrator)]
        return [form._replace(poles="real") if form.order > 1 and form.poles == "any" else form for form in forms]

    def _moving(self) -> list[int]:
        return [index for index in self.forms if np.ptp(self.data.inputs[index]) > 0]

    def stepwise(self, at_rest: bool) -> Draft:
        draft = Draft({}, {LEVEL: 0.0}, at_rest)
        if self.may_drop:
            draft = with_fresh_noise(draft, self.data, int(self.noise != 0))
            draft = fitted(draft, self.data) if self.noise != 0 else draft
        if len(moving := self._moving()) > 1:  # each input's form is clearer once the others are roughly explained
            draft = self._rough(draft, moving)
            for index in moving:  # else the first input's richer forms would imitate what the others still lack
                calm = [form for form in self._plain(index) if form not in self.forms[index]]
                draft = self._best_form(draft, index, calm) if calm else draft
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
            tries = [min((fitted(each, self.data, 1) for each in starts), key=score_of)] if len(starts) > 1 else starts
            if index in best.forms and form.order > best.forms[index].order:
                tries.append(_reformed(best, index, form))
            found = self._best(replace(draft, score=math.inf), tries, near)
            found = self._with_best_lag(found, index)
            if found.score < math.inf and found.integrates and RAMP not in found.weights:
                found = self._best(found, [found.adding({RAMP: 0.0})], near)
            scores[form[:3]], best = found.score, min(best, found, key=score_of)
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

    def _or_from_a_moving_start(self, draft: Draft) -> Draft:
        """With its first states estimated, if that fits far better and the inputs move later too."""
        late = self.data.ages > math.ceil(max(map(draft.delay, draft.forms), default=0)) + 2
        if not all(np.any(np.diff(self.data.inputs[index])[late[1:]]) for index in draft.forms or self._moving()):
            return draft
        moving = self._best(draft, [_ramped(replace(draft, at_rest=False))] * bool(draft.forms))
        needed = draft.score - math.log(len(late))
        # A ramp, a rare form or a drift can pass for a moving start, and then first states add little to it.
        is_suspect = not draft.forms or RAMP in draft.weights or rarity(draft, self.data) >= RARE
        if moving.score < needed or (is_suspect and not self.data.starts_still):
            moving = min(moving, self.stepwise(False), key=score_of)
        return moving if moving.score < needed else draft

    def _neighbours(self, draft: Draft, index: int, richer: bool = True) -> Iterator[Draft]:
        now = draft.forms[index]
        for form in self.forms[index]:
            near = form.order <= now.order + richer and form.zero <= now.zero and form.integrator == now.integrator
            if near and form[:3] != now[:3]:
                yield _reformed(draft, index, form)

    def _best(self, draft: Draft, others: Iterable[Draft], rival: float = math.inf) -> Draft:
        """Only a score below the draft's and the `rival` needs to be exact."""
        for other in others:
            try:
                draft = min(draft, fitted(other, self.data, rival=min(draft.score, rival)), key=score_of)
            except Diverged:
                continue
        return draft


def score_of(draft: Draft) -> float:
    return draft.score


def _ramped(draft: Draft) -> Draft:
    """Only a start from rest says which input holds an integrator still."""
    return draft.adding({RAMP: draft.weights.get(RAMP, 0.0)}) if draft.integrates and not draft.at_rest else draft


def _idle(form: Form, lag: float) -> tuple[Form, dict[str, float]]:
    """A start with next to no gain, and equal time constants whose sum is `lag`."""
    weights = {"gain": 1e-3, "tau": math.log(lag / form.order), "zeta": form.weight_for(1.1), "delay": 0.1}
    return form._replace(unit=lag), weights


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
