"""Online Gustafson-Kessel clusters: the premises of the rules."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sysid_cli.core.compilation import helper
from sysid_cli.core.record import Array

# A rule's share is (nearest distance / its distance)² − CUT, or nothing. With the usual long tails, rules would
# have a say far from the samples that they learnt.
CUT = 0.1
FLOOR = 0.01  # of the variance of a new rule: the least that an axis can have


class Clusters(NamedTuple):
    """The first axis is the rule. The moments follow every sample, and `reshape` brings the rest up to date."""

    masses: Array
    means: Array
    covariances: Array
    unseen: Array  # the mass that has arrived since `reshape`
    centres: Array
    metrics: Array  # M, such that |M(x − centre)| is the Mahalanobis distance
    volumes: Array  # det(covariance)^(1/n)


def no_clusters(rules: int, inputs: int) -> Clusters:
    number, vector, matrix = (rules,), (rules, inputs), (rules, inputs, inputs)
    return Clusters(*map(np.zeros, (number, vector, matrix, number, vector, matrix, number)))


def chi_squared(probability: float, freedom: int) -> float:
    """The quantile, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * freedom)
    return freedom * (1 - variance + NormalDist().inv_cdf(probability) * math.sqrt(variance)) ** 3


def reshape(clusters: Clusters, count: int, radius: float, spheres: bool) -> None:
    """A rule starts as a sphere of `radius`, which fades as its own samples come to fix a covariance."""
    inputs = clusters.means.shape[1]
    variances, axes = np.linalg.eigh(clusters.covariances[:count])
    if spheres:
        variances[:] = variances.mean(axis=1, keepdims=True)
    youth = (1 + clusters.masses[:count, None] / (3 * (inputs + 1))) ** -2
    variances = np.maximum((1 - youth) * variances + youth * radius**2, FLOOR * radius**2)
    clusters.metrics[:count] = axes.swapaxes(1, 2) / np.sqrt(variances)[:, :, None]
    clusters.volumes[:count] = np.exp(np.log(variances).mean(axis=1))
    clusters.centres[:count], clusters.unseen[:count] = clusters.means[:count], 0.0


def shapes(clusters: Clusters, count: int) -> Array:
    """For each rule, the half-axes of its ellipsoid of one standard deviation, as rows."""
    metrics = clusters.metrics[:count]
    return metrics / np.square(metrics).sum(axis=2, keepdims=True)


class Pair(NamedTuple):
    first: int
    second: int  # the later of the two rules
    distance: float  # Bhattacharyya's


def closest_pair(clusters: Clusters, count: int) -> Pair:
    first, second = np.triu_indices(count, 1)
    axes = shapes(clusters, count)
    covariances = axes.swapaxes(1, 2) @ axes
    pooled, gaps = (covariances[first] + covariances[second]) / 2, clusters.centres[first] - clusters.centres[second]
    apart = (gaps * np.linalg.solve(pooled, gaps[:, :, None])[:, :, 0]).sum(axis=1)
    sizes = gaps.shape[1] * np.log(clusters.volumes[:count])
    distances = apart / 8 + np.linalg.slogdet(pooled)[1] / 2 - (sizes[first] + sizes[second]) / 4
    best = distances.argmin()
    return Pair(int(first[best]), int(second[best]), float(distances[best]))


def pool(clusters: Clusters, kept: int, other: int) -> None:
    """Gives `kept` the moments of both."""
    masses, means, covariances = clusters.masses, clusters.means, clusters.covariances
    share, gap = masses[other] / (masses[kept] + masses[other]), means[other] - means[kept]
    covariances[kept] = (1 - share) * (covariances[kept] + share * np.outer(gap, gap)) + share * covariances[other]
    means[kept] += share * gap
    masses[kept] += masses[other]


@helper
def fill_memberships(centres: Array, metrics: Array, volumes: Array, count: int, x: Array, out: Array) -> float:
    """They sum to one. Returns the least squared Mahalanobis distance."""
    inside = nearest = math.inf
    for rule in range(count):
        squared = 0.0
        for i in range(len(x)):
            along = 0.0
            for j in range(len(x)):
                along += metrics[rule, i, j] * (x[j] - centres[rule, j])
            squared += along * along
        out[rule] = volumes[rule] * squared + 1e-300
        inside = squared if squared < inside else inside
        nearest = out[rule] if out[rule] < nearest else nearest
    total = 0.0
    for rule in range(count):
        share = (nearest / out[rule]) ** 2 - CUT
        out[rule] = 0.0 if share < 0.0 else share
        total += out[rule]
    for rule in range(count):
        out[rule] /= total
    return inside


@helper
def absorb(clusters: Clusters, rule: int, x: Array, weight: float, forgetting: float) -> None:
    clusters.masses[rule] = clusters.masses[rule] * forgetting**weight + weight
    clusters.unseen[rule] += weight
    # The k-th sample counts in proportion to k, so that those which a young rule took by mistake soon fade.
    share = 2.0 * weight / (clusters.masses[rule] + weight)
    mean, covariance = clusters.means[rule], clusters.covariances[rule]
    for i in range(len(x)):
        for j in range(len(x)):
            covariance[i, j] = (1.0 - share) * (covariance[i, j] + share * (x[i] - mean[i]) * (x[j] - mean[j]))
    for i in range(len(x)):
        mean[i] += share * (x[i] - mean[i])
