"""Weighted kernel RLS: the model inside each rule.

It predicts aᵀb(x), where the basis b(x) holds 1, x, and a Gaussian on each centre. It learns on the features
φ = W·b, where WᵀW is the inverse of the centres' kernel matrix. There the ridge penalty is the squared norm of the
weights w, so plain RLS applies, a new centre adds one independent weight, and a = Wᵀw. The RLS matrix is kept
as a square root, P = SSᵀ (Potter), so it stays positive under a ridge as small as 10⁻⁹.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.compilation import helper
from sysid_cli.core.elementary import exp
from sysid_cli.core.record import Array
from sysid_cli.identifiers._kernel.matrices import add_outer, dot, make_mirror, times, transposed_times

JITTER = 1e-10  # on the kernel matrix's diagonal: it bounds W however close the centres are

# The sums of J·e, J² and (J·e)² from which a Gauss-Newton step is taken, for the width and for the ridge.
WIDTH, RIDGE = range(2)
HEAD = np.dtype(
    [("name", "i8"), ("terms", "i8"), ("width", "f8"), ("ridge", "f8"), ("evidence", "f8", (2, 3))], align=True
)


class Locals(NamedTuple):
    """The first axis is the rule. The last runs over the basis, of which `head.terms` entries are in use."""

    head: Any
    centres: Array  # one in each column; those of 1 and x are unused
    coefficients: Array  # a
    masses: Array  # the weight of the samples that lay nearest to each centre
    overlaps: Array  # the diagonal of WᵀW: large for a centre that the others can stand in for
    weights: Array  # w
    whitener: Array  # W
    root: Array  # S
    slopes: Array  # the derivative of the kernel matrix by log(width)


class Policy(NamedTuple):
    budget: int
    dependence: float
    forgetting: float
    adapts: bool


def no_locals(rules: int, inputs: int, budget: int) -> Locals:
    room = inputs + budget + 2  # a centre joins before the least useful leaves
    vectors = (np.zeros((rules, room)) for _ in range(4))
    matrices = (np.zeros((rules, room, room)) for _ in range(3))
    return Locals(np.zeros(rules, HEAD), np.zeros((rules, inputs, room)), *vectors, *matrices)


@helper
def fill_basis(centres: Array, n: int, width: float, x: Array, basis: Array, distances: Array) -> None:
    """Also leaves the squared distances to the centres, in widths."""
    for j in range(n):
        distances[j] = 0.0
    for i in range(len(x)):
        value = x[i]
        for j in range(n):
            distances[j] += (centres[i, j] - value) * (centres[i, j] - value)
    for j in range(n):
        distances[j] /= width * width
        basis[j] = exp(-0.5 * distances[j])
    basis[0] = 1.0
    for i in range(len(x)):
        basis[i + 1] = x[i]


@helper
def learn(
    models: Locals, rule: int, policy: Policy, x: Array, y: float, weight: float, tolerance: float, work: Array
) -> None:
    """Learns one sample. It can become a centre only if its weighted error is at least `tolerance`."""
    head, first = models.head[rule], len(x) + 1
    a, w, masses = models.coefficients[rule], models.weights[rule], models.masses[rule]
    whitener, root = models.whitener[rule], models.root[rule]
    basis, distances, features, rooted, gain = work[0], work[1], work[2], work[3], work[4]
    n = head.terms
    fill_basis(models.centres[rule], n, head.width, x, basis, distances)
    times(whitener, basis, n, features)
    transposed_times(root, features, n, rooted)
    times(root, rooted, n, gain)
    error, doubt = y - dot(features, w, n), dot(rooted, rooted, n)

    # The part of this sample's Gaussian that the centres cannot make.
    novelty, nearest = 1.0, _nearest(distances, first, n)
    for j in range(first, n):
        novelty -= features[j] * features[j]
    novelty = (novelty if novelty > 0.0 else 0.0) + JITTER if policy.budget else 0.0
    noise = head.ridge / weight
    if policy.adapts:
        _gather_evidence(models, rule, first, error, weight, doubt + novelty + noise, work)

    joins = novelty > policy.dependence and weight * abs(error) >= tolerance
    if joins and n - first == policy.budget:
        use = _least_useful(a, models.overlaps[rule], first, n)[1]
        joins = novelty * (error / (doubt + novelty + noise)) ** 2 > use
    if joins:
        _add_centre(models, rule, x, novelty, work)
        rooted[n] = gain[n] = math.sqrt(novelty)
        doubt, nearest, n = doubt + novelty, n, n + 1
    else:
        noise += novelty

    kept = 1.0
    if policy.forgetting < 1.0:
        # Only what is known along this sample's features fades, so P cannot wind up where no data arrive.
        fading = policy.forgetting**weight
        kept = 0.01 + 0.99 * fading**n
        for j in range(first, n):
            masses[j] *= fading
    masses[nearest] += weight
    if doubt > 0.0:
        total = doubt + kept * noise
        for j in range(n):
            w[j] += gain[j] * (error / total)
        add_outer(root, (math.sqrt(noise / total) - 1.0) / doubt, gain, rooted, n)
    transposed_times(whitener, w, n, a)
    if n - first > policy.budget:
        _drop_centre(models, rule, _least_useful(a, models.overlaps[rule], first, n)[0], first, work)


@helper
def _gather_evidence(
    models: Locals, rule: int, first: int, error: float, weight: float, variance: float, work: Array
) -> None:
    """Adds the derivatives of this prediction by log(width) and log(ridge) to the rule's sums."""
    head, a, w = models.head[rule], models.coefficients[rule], models.weights[rule]
    basis, distances, features, gain, known, shares = work[0], work[1], work[2], work[4], work[5], work[6]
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
    for which in range(2):
        slope = by_width if which == WIDTH else by_ridge
        pull = slope * error / variance
        head.evidence[which, 0] += pull
        head.evidence[which, 1] += slope * slope / variance
        head.evidence[which, 2] += pull * pull


@helper
def _least_useful(a: Array, overlaps: Array, first: int, n: int) -> tuple[int, float]:
    """The centre whose loss changes the model least, and the squared norm of that change."""
    weakest, least = first, math.inf
    for j in range(first, n):
        use = a[j] * a[j] / overlaps[j]
        if use < least:
            weakest, least = j, use
    return weakest, least


@helper
def _add_centre(models: Locals, rule: int, x: Array, novelty: float, work: Array) -> None:
    whitener, root, slopes = models.whitener[rule], models.root[rule], models.slopes[rule]
    basis, distances, features, shares = work[0], work[1], work[2], work[5]
    n, scale = models.head[rule].terms, 1.0 / math.sqrt(novelty)
    transposed_times(whitener, features, n, shares)
    for j in range(n):
        whitener[n, j] = -scale * shares[j] if j > len(x) else 0.0
        slopes[n, j] = slopes[j, n] = distances[j] * basis[j] if j > len(x) else 0.0
        whitener[j, n] = root[j, n] = root[n, j] = 0.0
        models.overlaps[rule, j] += whitener[n, j] * whitener[n, j]
    whitener[n, n], root[n, n], slopes[n, n] = scale, 1.0, 0.0
    models.overlaps[rule, n] = scale * scale
    models.weights[rule, n] = models.masses[rule, n] = 0.0
    for i in range(len(x)):
        models.centres[rule, i, n] = x[i]
    models.head[rule].terms = n + 1


@helper
def _drop_centre(models: Locals, rule: int, leaving: int, first: int, work: Array) -> None:
    """Leaves the least-squares model on the other centres."""
    whitener, root, slopes = models.whitener[rule], models.root[rule], models.slopes[rule]
    w, centres, masses = models.weights[rule], models.centres[rule], models.masses[rule]
    mirror, image = work[0], work[1]
    n = models.head[rule].terms
    last = n - 1

    # Reflect the features so that only the last depends on the leaving centre.
    for j in range(n):
        mirror[j] = whitener[j, leaving]
    factor = make_mirror(mirror, n)
    for matrix in (whitener, root):
        transposed_times(matrix, mirror, n, image)
        add_outer(matrix, factor, mirror, image, n)
    along = factor * dot(mirror, w, n)
    for j in range(n):
        w[j] += along * mirror[j]
        mirror[j] = root[last, j]
    # Reflect S so that its last column alone ties the last weight to the others, and set that weight to zero.
    factor = make_mirror(mirror, n)
    times(root, mirror, n, image)
    add_outer(root, factor, image, mirror, n)
    along = w[last] / root[last, last]
    for j in range(n):
        w[j] -= along * root[j, last]

    # The last centre takes the free place, and the nearest takes over the mass.
    for i in range(first - 1):
        mirror[i], centres[i, leaving] = centres[i, leaving], centres[i, last]
    mass, masses[leaving] = masses[leaving], masses[last]
    for j in range(last):
        whitener[j, leaving] = whitener[j, last]
        slopes[j, leaving] = slopes[leaving, j] = slopes[last, j] if j != leaving else 0.0
        models.overlaps[rule, j] = 0.0
    for i in range(first, last):
        for j in range(last):
            models.overlaps[rule, j] += whitener[i, j] * whitener[i, j]
    fill_basis(centres, last, 1.0, mirror[: first - 1], work[2], image)
    masses[_nearest(image, first, last)] += mass
    models.head[rule].terms = last
    transposed_times(whitener, w, last, models.coefficients[rule])


@helper
def _nearest(distances: Array, first: int, n: int) -> int:
    nearest = first
    for j in range(first, n):
        if distances[j] < distances[nearest]:
            nearest = j
    return nearest
