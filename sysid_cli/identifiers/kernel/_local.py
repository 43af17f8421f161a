"""Weighted kernel RLS: the model inside each rule.

It predicts aᵀb(x), where the basis b(x) holds 1, x, and a Gaussian on each centre. It learns on the features
φ = W·b, where WᵀW is the inverse of the centres' kernel matrix. There the ridge penalty is the squared norm of the
weights w, so plain RLS applies, a new centre adds one independent weight, and a = Wᵀw.
"""

import math
from typing import NamedTuple

from sysid_cli.core.compilation import helper
from sysid_cli.core.record import Array
from sysid_cli.identifiers.kernel._dictionary import (
    Locals,
    Struct,
    add_centre,
    add_outer,
    dot,
    drop_centre,
    fill_basis,
    least_useful,
    nearest_centre,
    times,
    transposed_times,
)

JITTER = 1e-10  # on the kernel matrix's diagonal: it bounds W however close the centres are
LEAST_KEPT = 0.01  # of what is known along one sample's features, however fast the forgetting
# A jump is an error whose square, over its variance, is ALARM times the mean of that over the last MEMORY samples.
ALARM, MEMORY, WARM_UP = 30.0, 50, 20
SHARED_ALARM = 1000.0  # for a jump that moves every rule, where a false alarm would spoil them all
FAMILIAR = 2.0  # a rule knows a place well if its error's variance there is under this many times the noise's
LEAST_JUMP = 0.25  # in standard deviations of the output

WIDTH, RIDGE = range(2)  # what Gauss-Newton steps tune


class Policy(NamedTuple):
    budget: int
    threshold: float
    dependence: float
    forgetting: float
    adapts: bool
    jumps: bool
    sparse: bool  # whether the centres stand for other samples too
    to_prior: bool  # whether forgetting draws the whole model back to its prior


class Observation(NamedTuple):
    """What is learnt at one point: a measurement, or a summary of several."""

    y: float
    weight: float
    target: float  # the output that was measured at this very point
    target_mass: float


@helper
def learn(models: Locals, rule: int, policy: Policy, x: Array, sample: Observation, spread: float, work: Array) -> None:
    """Learns one sample. `spread` is the output's standard deviation."""
    head, first = models.head[rule], len(x) + 1
    a, w, masses = models.coefficients[rule], models.weights[rule], models.masses[rule]
    whitener, covariance = models.whitener[rule], models.covariance[rule]
    basis, distances, features, gain = work[0], work[1], work[2], work[3]
    n, y, weight = head.terms, sample.y, sample.weight
    if policy.to_prior:
        _fade_to_prior(models, rule, first, policy.forgetting)
    fill_basis(models.centres[rule], n, head.width, x, basis, distances)
    times(whitener, basis, n, features)
    times(covariance, features, n, gain)
    error, model_variance = y - dot(features, w, n), dot(features, gain, n)

    novelty = 1.0  # the part of this sample's Gaussian that the centres cannot make
    for j in range(first, n):
        novelty -= features[j] * features[j]
    novelty = (novelty if novelty > 0.0 else 0.0) + JITTER if policy.budget else 0.0
    noise, nearest = head.ridge / weight, nearest_centre(distances, first, n)
    variance = abs(model_variance) + novelty + noise
    if policy.jumps:
        # The constant is made unsure enough to take the jump. Otherwise the Gaussians would, and swing wildly.
        extra = _variance_of_jump(head, error, spread, variance, noise)
        covariance[0, 0] += extra / (features[0] * features[0])
        gain[0] += extra / features[0]
        model_variance, variance = model_variance + extra, variance + extra
        for j in range(n if extra > 0.0 else 0):
            models.target_masses[rule, j] = 0.0
    if policy.adapts:
        _gather_evidence(models, rule, first, error, math.sqrt(weight / variance), work)

    joins = novelty > policy.dependence and weight * abs(error) >= policy.threshold * spread
    if joins and n - first == policy.budget and not policy.to_prior:
        joins = (novelty * error / variance) ** 2 > least_useful(models, rule, first, True).cost
    if joins:
        # Earlier samples near here were fitted without the new weight, which is evidence that it is small.
        passed = (masses[nearest] - 1.0) * basis[nearest] if policy.sparse and n > first else 0.0
        prior = 1.0 / (1.0 + passed * novelty / (head.ridge + novelty)) if passed > 0.0 else 1.0
        add_centre(models, rule, x, novelty, work)
        models.targets[rule, n], models.target_masses[rule, n] = sample.target, sample.target_mass
        covariance[n, n], gain[n] = prior, prior * math.sqrt(novelty)
        model_variance, nearest, n = model_variance + prior * novelty, n, n + 1
    else:
        noise += novelty

    # Only what is known along this sample's features fades, so P cannot wind up where no data arrive.
    kept = 1.0 if policy.to_prior else LEAST_KEPT + (1.0 - LEAST_KEPT) * policy.forgetting ** (weight * n)
    models.target_masses[rule, nearest] *= 1.0 if joins else kept
    masses[nearest] = kept * masses[nearest] + weight
    if model_variance > 0.0:  # it always is, but for rounding
        total = model_variance + kept * noise
        for j in range(n):
            w[j] += gain[j] * (error / total)
        add_outer(covariance, ((1.0 - kept) * noise / model_variance - 1.0) / total, gain, gain, n)
    transposed_times(whitener, w, n, a)
    if n - first > policy.budget:
        drop_centre(models, rule, least_useful(models, rule, first, not policy.to_prior).centre, first, work)


@helper
def jump_of(models: Locals, rule: int, x: Array, y: float, spread: float, work: Array) -> float:
    """The error, if it is far beyond the usual where this rule knows the plant well. Otherwise 0."""
    head, first = models.head[rule], len(x) + 1
    basis, features, gain, n = work[0], work[2], work[3], head.terms
    fill_basis(models.centres[rule], n, head.width, x, basis, work[1])
    error = y - dot(models.coefficients[rule], basis, n)
    if head.seen <= MEMORY or abs(error) <= LEAST_JUMP * spread:
        return 0.0
    times(models.whitener[rule], basis, n, features)
    times(models.covariance[rule], features, n, gain)
    variance = abs(dot(features, gain, n)) + head.ridge
    if n > first:
        variance += abs(1.0 - dot(features[first:], features[first:], n - first))
    return error if variance < FAMILIAR * head.ridge and error * error > SHARED_ALARM * head.usual * variance else 0.0


@helper
def _fade_to_prior(models: Locals, rule: int, first: int, forgetting: float) -> None:
    """The Gaussians' weights have the prior N(0, I), so w ← √λ·w and P ← λP + (1 − λ)I. The trend is left alone."""
    covariance, n, root = models.covariance[rule], models.head[rule].terms, math.sqrt(forgetting)
    for i in range(n):
        factor = root if i >= first else 1.0
        for j in range(n):
            covariance[i, j] *= factor * root if j >= first else factor
        covariance[i, i] += 1.0 - factor * factor
        models.weights[rule, i] *= factor
        models.masses[rule, i] *= forgetting


@helper
def _variance_of_jump(head: Struct, error: float, spread: float, variance: float, noise: float) -> float:
    """What `variance` lacks to explain an error far beyond the usual, and 0 for any other error."""
    surprise, extra = error * error / variance, 0.0
    limit = ALARM * head.usual * math.sqrt(variance / noise)  # far from the data, large errors are no news
    head.seen += 1
    if head.seen > WARM_UP and surprise > limit > 0.0 and abs(error) > LEAST_JUMP * spread:
        surprise, extra = limit, variance * (surprise / limit - 1.0)
    head.usual += (surprise - head.usual) / (head.seen if head.seen < MEMORY else MEMORY)
    return extra


@helper
def _gather_evidence(models: Locals, rule: int, first: int, error: float, importance: float, work: Array) -> None:
    """Adds the derivatives of this prediction by log(width) and log(ridge) to the rule's sums."""
    head, a, w = models.head[rule], models.coefficients[rule], models.weights[rule]
    basis, distances, features, gain, known, shares = work[0], work[1], work[2], work[3], work[4], work[5]
    n = head.terms
    by_width = by_ridge = 0.0
    for j in range(first, n):
        by_width += a[j] * distances[j] * basis[j]
        by_ridge -= gain[j] * w[j]
    # That is the source's derivative, with `a` held. Refitting `a` to the new width undoes most of it.
    for j in range(n):
        known[j] = features[j] - gain[j]
    transposed_times(models.whitener[rule], known, n, shares)
    times(models.slopes[rule], a, n, known)
    by_width -= dot(shares, known, n)
    head.loss += importance * error * error
    for which in range(2):
        slope = by_width if which == WIDTH else by_ridge
        pull = importance * slope * error
        head.evidence[which, 0] += pull
        head.evidence[which, 1] += importance * slope * slope
        head.evidence[which, 2] += pull * pull
