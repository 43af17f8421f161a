"""The centres of each local model, and the matrices that must follow when one joins or leaves."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sysid_cli.core.compilation import helper
from sysid_cli.core.record import Array
from sysid_cli.runtime.elementary import exp

Structs = NDArray[np.void]  # a structured array: kernels can change its numbers in place, unlike a tuple's
Struct = Any  # one entry of it, whose fields numba reads as attributes

HEAD = np.dtype(
    [
        ("name", "i8"),  # the rule's number, in order of birth
        ("terms", "i8"),
        ("width", "f8"),
        ("ridge", "f8"),
        ("seen", "i8"),
        ("usual", "f8"),  # the recent mean of the squared error over its variance
        ("loss", "f8"),  # Σe², over the same samples as the evidence
        ("evidence", "f8", (2, 3)),  # ΣJe, ΣJ² and Σ(Je)², for the width and for the ridge
    ]
)


class Locals(NamedTuple):
    """The first axis is the rule. The last runs over the basis, of which `head.terms` entries are in use."""

    head: Structs
    centres: Array  # one in each column; those of 1 and x are unused
    coefficients: Array  # a
    masses: Array  # the weight of the samples that lay nearest to each centre
    targets: Array  # the output of the sample that became each centre
    target_masses: Array  # its part of `masses`, or 0 if it is outdated
    overlaps: Array  # the diagonal of WᵀW: large for a centre that the others can stand in for
    weights: Array  # w
    whitener: Array  # W
    covariance: Array  # P
    slopes: Array  # the derivative of the kernel matrix by log(width)


def no_locals(rules: int, inputs: int, budget: int) -> Locals:
    room = inputs + budget + 2  # a centre joins before the least useful leaves
    vectors = (np.zeros((rules, room)) for _ in range(6))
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


class Removal(NamedTuple):
    centre: int
    cost: float  # the squared change of the model at that centre


@helper
def least_useful(models: Locals, rule: int, first: int, by_mass: bool) -> Removal:
    """The centre whose loss costs least. With `by_mass`, the cost counts once for each sample nearest to it."""
    weakest, least = first, math.inf
    for j in range(first, models.head[rule].terms):
        change = models.coefficients[rule, j] / models.overlaps[rule, j]
        cost = (models.masses[rule, j] if by_mass else 1.0) * change * change
        if cost < least:
            weakest, least = j, cost
    return Removal(weakest, least)


@helper
def add_centre(models: Locals, rule: int, x: Array, novelty: float, work: Array) -> None:
    whitener, covariance, slopes = models.whitener[rule], models.covariance[rule], models.slopes[rule]
    basis, distances, features, shares = work[0], work[1], work[2], work[5]
    n, scale = models.head[rule].terms, 1.0 / math.sqrt(novelty)
    transposed_times(whitener, features, n, shares)
    for j in range(n):
        whitener[n, j] = -scale * shares[j] if j > len(x) else 0.0
        slopes[n, j] = slopes[j, n] = distances[j] * basis[j] if j > len(x) else 0.0
        whitener[j, n] = covariance[j, n] = covariance[n, j] = 0.0
        models.overlaps[rule, j] += whitener[n, j] * whitener[n, j]
    whitener[n, n], slopes[n, n] = scale, 0.0
    models.overlaps[rule, n] = scale * scale
    models.weights[rule, n] = models.masses[rule, n] = 0.0
    for i in range(len(x)):
        models.centres[rule, i, n] = x[i]
    models.head[rule].terms = n + 1


@helper
def drop_centre(models: Locals, rule: int, leaving: int, first: int, work: Array) -> None:
    """The model keeps its values at the other centres, and how sure it is of them."""
    whitener, covariance, slopes = models.whitener[rule], models.covariance[rule], models.slopes[rule]
    w, centres, masses = models.weights[rule], models.centres[rule], models.masses[rule]
    mirror, image = work[0], work[1]
    n = models.head[rule].terms
    last = n - 1

    # Reflect the features so that only the last depends on the leaving centre.
    for j in range(n):
        mirror[j] = whitener[j, leaving]
    factor = make_mirror(mirror, n)
    transposed_times(whitener, mirror, n, image)
    add_outer(whitener, factor, mirror, image, n)
    times(covariance, mirror, n, image)
    along, half = factor * dot(mirror, w, n), 0.5 * factor * dot(mirror, image, n)
    for j in range(n):
        w[j] += along * mirror[j]
        image[j] += half * mirror[j]
    add_outer(covariance, factor, mirror, image, n)
    add_outer(covariance, factor, image, mirror, n)

    # The last centre takes the free place, and the nearest takes over the mass.
    for i in range(first - 1):
        mirror[i], centres[i, leaving] = centres[i, leaving], centres[i, last]
    mass, masses[leaving] = masses[leaving], masses[last]
    models.targets[rule, leaving] = models.targets[rule, last]
    models.target_masses[rule, leaving] = models.target_masses[rule, last]
    for j in range(last):
        whitener[j, leaving] = whitener[j, last]
        slopes[j, leaving] = slopes[leaving, j] = slopes[last, j] if j != leaving else 0.0
        models.overlaps[rule, j] = 0.0
    for i in range(first, last):
        for j in range(last):
            models.overlaps[rule, j] += whitener[i, j] * whitener[i, j]
    fill_basis(centres, last, 1.0, mirror[: first - 1], work[2], image)
    masses[nearest_centre(image, first, last)] += mass
    models.head[rule].terms = last
    transposed_times(whitener, w, last, models.coefficients[rule])


@helper
def nearest_centre(distances: Array, first: int, n: int) -> int:
    nearest = first
    for j in range(first, n):
        if distances[j] < distances[nearest]:
            nearest = j
    return nearest


# Products with the leading n × n block of a matrix that has room to grow.


@helper
def dot(a: Array, b: Array, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@helper
def times(matrix: Array, x: Array, n: int, out: Array) -> None:
    """out = matrix·x"""
    for i in range(n):
        total = 0.0
        for j in range(n):
            total += matrix[i, j] * x[j]
        out[i] = total


@helper
def transposed_times(matrix: Array, x: Array, n: int, out: Array) -> None:
    """out = matrixᵀ·x"""
    for j in range(n):
        out[j] = 0.0
    for i in range(n):
        factor = x[i]
        for j in range(n):
            out[j] += factor * matrix[i, j]


@helper
def add_outer(matrix: Array, factor: float, a: Array, b: Array, n: int) -> None:
    """matrix += factor·abᵀ"""
    for i in range(n):
        scaled = factor * a[i]
        for j in range(n):
            matrix[i, j] += scaled * b[j]


@helper
def make_mirror(v: Array, n: int) -> float:
    """Changes v and returns c, so that I + c·vvᵀ reflects the given v onto the last axis (Householder)."""
    length = dot(v, v, n) ** 0.5
    v[n - 1] += length if v[n - 1] > 0.0 else -length
    return -2.0 / dot(v, v, n)
