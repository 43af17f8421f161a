"""A rule base, and the changes to its structure.

No sample is kept but the centres. A local model that is outdated by a new width, scale or neighbour is learnt again
from its own summary: its values at its centres, each weighted by the mass of the samples that lay nearest.
"""

import math
import sys

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.identifiers.kernel import _clusters as gk
from sysid_cli.identifiers.kernel._dictionary import no_locals
from sysid_cli.identifiers.kernel._local import RIDGE, WIDTH, Policy
from sysid_cli.identifiers.kernel._moments import COUNT, MEAN, SPREAD, no_moments
from sysid_cli.identifiers.kernel._settings import KernelSettings
from sysid_cli.identifiers.kernel._stream import (
    SETTLED,
    STATUS,
    PredictionState,
    Summary,
    memberships_of,
    teach,
    values_of,
)

FIRST_RIDGE = 0.03
LEAST_TUNED_RIDGE = 1e-6  # below it, a model that has dropped centres is surer than it should be, and swings
TREND_SPREAD = 30.0  # the prior spread of the trend's weights, over that of the Gaussians' sum
WIDTH_RANGE = 30.0  # the width stays within this factor of its start
# The range of a step in the logarithm of the width and of the ridge.
LEAST_STEP, MOST_STEP = np.array([0.15, 0.45]), np.array([0.35, 1.5])
SIGNIFICANCE = 2.0  # a step of fewer standard errors than this is not worth learning again
LEAST_GAIN = 0.01  # nor is one that promises to lower the squared error by less than this share
DISCOUNT = 0.7  # after a step, the summary counts for less: it was made with the worse settings
BLUR = 3  # and less still, by this power of the step, if the width was too large to follow the data
ANCHORS, ANCHOR_MASS = 4, 10.0  # a new rule takes over at least so many centres for each weight of its trend
INHERITED = 0.1  # the mass of each point by which a new linear rule takes over its parent's plane
BLOCK = 64  # rows for each call of a kernel, which Ctrl-C must wait for


class RuleBase:
    def __init__(self, settings: KernelSettings, inputs: int) -> None:
        self.settings, self.structure, self.inputs = settings, settings.structure(), inputs
        rules, budget = self.structure.max_rules, settings.budget * self.structure.kernels
        self.adapts = np.array([settings.adapt_width, settings.regularization is None]) & self.structure.kernels
        sparse = settings.threshold > 0 or settings.dependence > 0
        adapts, jumps = bool(self.adapts.any()), settings.follow_jumps and settings.trend != "none"
        self.policy = Policy(
            budget,
            settings.threshold,
            settings.dependence,
            settings.forgetting,
            adapts,
            jumps,
            sparse,
            settings.forgets_to_prior,
        )
        self.first_width = settings.width or math.sqrt(inputs)
        self.status, self.moments = np.zeros(1, STATUS), no_moments(inputs)
        self.status["low"], self.status["high"] = -sys.float_info.max, sys.float_info.max
        self.shift, self.gain = np.zeros(inputs), np.full(inputs, float(not settings.scale))
        self.clusters, self.models = gk.no_clusters(rules, inputs), no_locals(rules, inputs, budget)
        self.work = np.zeros((6, self.models.weights.shape[1]))

    def __len__(self) -> int:
        return int(self.status["rules"][0])

    def predictor(self) -> PredictionState:
        room = np.zeros(self.inputs), np.zeros(self.structure.max_rules), np.zeros_like(self.work)
        scaling = self.settings.scale, self.moments, self.shift, self.gain
        premises, models = (self.clusters.centres, self.clusters.metrics, self.clusters.volumes), self.models
        return PredictionState(
            self.status, *scaling, *premises, models.head, models.centres, models.coefficients, *room
        )

    def centre_counts(self) -> Array:
        return self.models.head["terms"][: len(self)] - self.inputs - 1

    def spreads(self) -> Array:
        """The length of one scaled unit in the user's units."""
        return np.divide(1.0, self.gain, out=np.zeros(self.inputs), where=self.gain > 0)

    def add_rule(self, x: Array, y: float) -> None:
        """The new rule starts from what the others know of its region."""
        rule, point, head = len(self), (x - self.shift) * self.gain, self.models.head
        if rule == 0:
            self.status["level"] = 0.0 if self.settings.trend == "none" else y
            if self.settings.scale:
                self.shift[:] = x
                point[:] = 0.0
            head["width"][0], head["ridge"][0] = self.first_width, self.settings.regularization or FIRST_RIDGE
        else:
            parent = self._memberships(point[None])[0].argmax()
            head[rule], self.models.coefficients[rule] = head[parent], self.models.coefficients[parent]
        self.status["births"] += 1
        head["name"][rule] = self.status["births"][0]
        known = self._summary(*range(rule)) if self.structure.kernels or rule == 0 else self._summary(parent)
        self.clusters.masses[rule], self.clusters.means[rule], self.clusters.covariances[rule] = 0.0, point, 0.0
        self.status["rules"], self.status["strays"] = rule + 1, 0
        self._reshape()
        if self.structure.kernels:
            masses = known.masses * self._memberships(known.points)[:, rule]
            # A few centres alone would leave its trend free to swing, so the nearest ones come along, lightly.
            distances = np.square(known.points - point).sum(axis=1)
            reach = np.sort(distances)[: ANCHORS * (self.inputs + 1)].max(initial=0.0)
            nearest = distances <= 1.001 * reach  # rules share centres, and rounding must not pick among them
            masses[nearest] = np.maximum(masses[nearest], np.minimum(known.masses[nearest], ANCHOR_MASS))
        else:
            masses = np.full(len(known.masses), INHERITED)
        self._relearn(rule, known._replace(masses=masses))

    def rescale(self) -> None:
        """Moves everything into the coordinates of the present means and spreads."""
        summaries = [self._summary(rule) for rule in range(len(self))]
        mean, spread = self.moments[MEAN, :-1], self.moments[SPREAD, :-1]
        if self.moments[COUNT, 0] > SETTLED:
            spread = np.maximum(spread, self.spreads())
        gain = np.divide(1.0, spread, out=np.zeros(self.inputs), where=spread > 0)
        stretch, offset = self.spreads() * gain, (self.shift - mean) * gain
        self.shift[:], self.gain[:] = mean, gain
        self.clusters.means[:] = self.clusters.means * stretch + offset
        self.clusters.covariances[:] *= np.outer(stretch, stretch)
        self._reshape()
        for rule, summary in enumerate(summaries):
            trend = self.models.coefficients[rule, : self.inputs + 1]
            # A slope that was fitted to a signal's ripple must not be carried over its first real move.
            trend[1:] /= np.maximum(stretch, 0.5)
            trend[0] -= trend[1:] @ offset
            self._relearn(rule, summary._replace(points=summary.points * stretch + offset))

    def review(self) -> None:
        self._reshape()
        if len(self) > 1 and self.structure.merge_below:
            first, second, distance = gk.closest_pair(self.clusters, len(self))
            if distance < self.structure.merge_below:
                self.merge(first, second)
        if self.policy.adapts:
            self._adapt()

    def merge(self, kept: int, other: int) -> None:
        known, last = self._summary(kept, other), len(self) - 1
        if self.structure.kernels:
            # Learning what the rules said together, not what each said, keeps the prediction where it was.
            values = np.column_stack([self._values(rule, known.points) for rule in range(len(self))])
            known = known._replace(values=(values * self._memberships(known.points)).sum(axis=1))
        if self.clusters.masses[other] > self.clusters.masses[kept]:
            for array in (self.models.head, self.models.coefficients):
                array[kept] = array[other]
        gk.pool(self.clusters, kept, other)
        for array in (*self.clusters, *self.models):
            array[other] = array[last]
        self.status["rules"] = last
        self._reshape()
        self._relearn(kept, known)

    def relearn_all(self) -> None:
        for rule in range(len(self)):
            self._relearn(rule, self._summary(rule))

    def _adapt(self) -> None:
        """Takes the Gauss-Newton steps ΣJe/ΣJ² that the samples since the last ones clearly call for."""
        head = self.models.head[: len(self)]
        pull, curvature, scatter = head["evidence"].transpose(2, 0, 1)
        steps = np.clip(pull / np.where(curvature > 0, curvature, np.inf), -MOST_STEP, MOST_STEP)
        clear = self.adapts & (np.square(pull) > SIGNIFICANCE**2 * scatter)
        clear &= steps * (2 * pull - steps * curvature) > LEAST_GAIN * head["loss"][:, None]
        # Noise in J makes the plain step too short, and a rule would stay for good at a width that is clearly wrong.
        steps = clear * np.sign(steps) * np.maximum(np.abs(steps), LEAST_STEP)
        now = np.column_stack([head["width"], head["ridge"]])
        low, high = (self.first_width / WIDTH_RANGE, LEAST_TUNED_RIDGE), (self.first_width * WIDTH_RANGE, 100.0)
        wanted = np.where(steps != 0, np.clip(now * np.exp(steps), low, high), now)
        for rule in np.flatnonzero((np.abs(np.log(wanted / now)) > LEAST_STEP / 2).any(axis=1)).tolist():
            known = self._summary(rule)
            head["width"][rule], head["ridge"][rule] = wanted[rule, WIDTH], wanted[rule, RIDGE]
            discount = DISCOUNT * min(wanted[rule, WIDTH] / now[rule, WIDTH], 1.0) ** BLUR
            # A lower ridge trusts every sample more, but the old values are no truer than they were.
            discount *= min(wanted[rule, RIDGE] / now[rule, RIDGE], 1.0)
            self._relearn(rule, _discounted(known, discount))

    def _reshape(self) -> None:
        gk.reshape(self.clusters, len(self), self.structure.radius, self.structure.spheres)

    def _memberships(self, points: Array) -> Array:
        memberships = np.empty((len(points), len(self)))
        memberships_of(self.clusters, len(self), points, memberships)
        return memberships

    def _summary(self, *rules: int) -> Summary:
        parts = [Summary(np.zeros((0, self.inputs)), *np.zeros((4, 0))), *map(self._summary_of, rules)]
        return Summary(*(np.ascontiguousarray(np.concatenate(each)) for each in zip(*parts, strict=True)))

    def _summary_of(self, rule: int) -> Summary:
        if self.structure.kernels:
            used = slice(self.inputs + 1, self.models.head["terms"][rule])
            points, masses = self.models.centres[rule, :, used].T, self.models.masses[rule, used]
            targets, target_masses = self.models.targets[rule, used], self.models.target_masses[rule, used]
        else:
            # These points have the cluster's mean and covariance, which is all that a linear fit knows of its samples.
            variances, axes = np.linalg.eigh(self.clusters.covariances[rule])
            axes = (axes * np.sqrt(self.inputs * np.abs(variances))).T
            points = self.clusters.means[rule] + np.vstack([axes, -axes])
            masses = np.full(len(points), self.clusters.masses[rule] / len(points))
            targets, target_masses = np.zeros((2, len(points)))
        return Summary(points, self._values(rule, points), masses, targets, target_masses)

    def _values(self, rule: int, points: Array) -> Array:
        values = np.empty(len(points))
        values_of(self.models, rule, np.ascontiguousarray(points), self.work, values)
        return values

    def _relearn(self, rule: int, known: Summary) -> None:
        """Starts the rule's model again from its trend, and teaches it the summary."""
        models, first = self.models, self.inputs + 1
        free = np.arange(first) < {"linear": first, "constant": 1, "none": 0}[self.settings.trend]
        models.head["terms"][rule], models.head["evidence"][rule], models.head["loss"][rule] = first, 0.0, 0.0
        models.weights[rule, :first] = models.coefficients[rule, :first] / TREND_SPREAD
        models.whitener[rule, :first, :first] = np.diag(TREND_SPREAD * free)
        models.covariance[rule, :first, :first] = np.eye(first)
        order = np.flatnonzero(known.masses > 1e-12)
        policy = self.policy._replace(forgetting=1.0, adapts=False, jumps=False, sparse=False, to_prior=False)
        known = known._replace(target_masses=np.minimum(known.target_masses, known.masses))
        for start in range(0, len(order), BLOCK):
            teach(models, rule, policy, known, order[start : start + BLOCK], self.work)


def _discounted(known: Summary, discount: float) -> Summary:
    """The measurement at each centre counts in full, and the model's value there stands for the other samples."""
    others = discount * (known.masses - known.target_masses)
    masses = known.target_masses + others
    share = np.divide(known.target_masses, masses, out=np.zeros(len(masses)), where=masses > 0)
    return known._replace(values=known.values + share * (known.targets - known.values), masses=masses)
