"""The work of every sample, compiled. It hands back to Python for the rare changes of structure."""

from typing import NamedTuple

import numpy as np

from sysid_cli.core.compilation import helper, kernel
from sysid_cli.core.record import Array, Indices
from sysid_cli.estimation.scaling import is_far
from sysid_cli.identifiers.kernel._clusters import Clusters, absorb, fill_memberships
from sysid_cli.identifiers.kernel._dictionary import Locals, Struct, Structs, dot, fill_basis
from sysid_cli.identifiers.kernel._local import Observation, Policy, jump_of, learn
from sysid_cli.identifiers.kernel._moments import COUNT, HIGHEST, LOWEST, SPREAD, add_sample

DONE, RESCALE, NEW_RULE, REVIEW = range(4)
STALE_SCALE = 1.4  # a signal is scaled anew once its spread has changed by this factor
SETTLED = 1000  # after so many samples a scale only grows, or a long rest would undo what was learnt
PATIENCE = 3  # so many samples in a row must lie outside all rules, since a lone one is an outlier
REVIEW_GROWTH, REVIEW_MASS = 0.25, 100.0  # a review is due when a rule has gained this share, or this much

# `level` is the first target, which takes the output's offset. Predictions are held between `low` and `high`.
STATUS = np.dtype([("rules", "i8"), ("births", "i8"), ("strays", "i8"), ("level", "f8"), ("low", "f8"), ("high", "f8")])


class PredictionState(NamedTuple):
    """All that a prediction reads, and room for it to work in."""

    status: Structs
    rescales: bool
    moments: Array
    shift: Array
    gain: Array  # 1/spread, or 0 for a signal that has not moved yet
    rule_centres: Array
    metrics: Array
    volumes: Array
    head: Structs
    centres: Array
    coefficients: Array
    scaled: Array
    memberships: Array
    work: Array


class Summary(NamedTuple):
    """What a rule knows, as weighted samples at its centres. The fields after `points` are those of `Observation`."""

    points: Array
    values: Array
    masses: Array
    targets: Array
    target_masses: Array


class Pause(NamedTuple):
    row: int
    event: int


class StreamSettings(NamedTuple):
    rescales: bool
    clips: bool
    max_rules: int
    boundary: float  # the squared Mahalanobis distance at which a rule ends


@helper
def _locate(p: PredictionState, x: Array) -> float:
    for i in range(len(x)):
        far = p.rescales and is_far(x[i], p.moments[LOWEST, i], p.moments[HIGHEST, i])
        p.scaled[i] = 0.0 if far else (x[i] - p.shift[i]) * p.gain[i]
    return fill_memberships(p.rule_centres, p.metrics, p.volumes, p.status[0].rules, p.scaled, p.memberships)


@helper
def _value(head: Struct, centres: Array, coefficients: Array, x: Array, work: Array) -> float:
    fill_basis(centres, head.terms, head.width, x, work[0], work[1])
    return dot(coefficients, work[0], head.terms)


@helper
def predict_row(p: PredictionState, x: Array) -> float:
    status = p.status[0]
    _locate(p, x)
    y = status.level
    for rule in range(status.rules):
        if p.memberships[rule] != 0.0:
            y += p.memberships[rule] * _value(p.head[rule], p.centres[rule], p.coefficients[rule], p.scaled, p.work)
    return status.low if y < status.low else status.high if y > status.high else y


@helper
def _share_jump(p: PredictionState, models: Locals, y: float, spread: float) -> None:
    """A jump that the leading rule is sure of moves all rules. Otherwise each would pay a large error to learn it."""
    status, leader = p.status[0], 0
    for rule in range(status.rules):
        leader = rule if p.memberships[rule] > p.memberships[leader] else leader
    status.level += jump_of(models, leader, p.scaled, y - status.level, spread, p.work)


@kernel
def advance(
    p: PredictionState,
    moments: Array,
    clusters: Clusters,
    models: Locals,
    options: StreamSettings,
    policy: Policy,
    x: Array,
    y: Array,
    weights: Array,
    delay: int,
    start: int,
    resumed: bool,
    predictions: Array,
) -> Pause:
    """Returns the row that it stopped at and why. That row is predicted but not learnt: `resumed` learns it."""
    status, output = p.status[0], x.shape[1]
    for k in range(start, len(y)):
        fresh = k > start or not resumed
        if fresh:
            if k + delay < len(y):
                predictions[k + delay] = predict_row(p, x[k + delay])
            add_sample(moments, x[k], y[k])
            if options.clips:
                span = moments[HIGHEST, output] - moments[LOWEST, output]
                status.low, status.high = moments[LOWEST, output] - span, moments[HIGHEST, output] + span
            for i in range(output if options.rescales else 0):
                change = moments[SPREAD, i] * p.gain[i]
                shrunk = change < 1.0 / STALE_SCALE and (change == 0.0 or moments[COUNT, i] <= SETTLED)
                if moments[SPREAD, i] > 0.0 and (shrunk or change > STALE_SCALE):
                    return Pause(k, RESCALE)
        stray = _locate(p, x[k]) > options.boundary and status.rules < options.max_rules
        status.strays = status.strays + 1 if stray else 0
        if fresh:
            if status.rules == 0 or status.strays >= PATIENCE:
                return Pause(k, NEW_RULE)
            for rule in range(status.rules):
                if clusters.unseen[rule] > REVIEW_MASS or clusters.unseen[rule] > REVIEW_GROWTH * clusters.masses[rule]:
                    status.strays -= stray  # it is counted again on resuming
                    return Pause(k, REVIEW)
        if policy.jumps and policy.budget and status.rules > 1:  # a plane's misfit can pass for a jump
            _share_jump(p, models, y[k], moments[SPREAD, output])
        for rule in range(status.rules):
            weight = p.memberships[rule] * weights[k]
            if weight > 0.0:
                if not stray:
                    absorb(clusters, rule, p.scaled, p.memberships[rule], policy.forgetting)
                sample = Observation(y[k] - status.level, weight, y[k] - status.level, weight)
                learn(models, rule, policy, p.scaled, sample, moments[SPREAD, output], p.work)
    return Pause(len(y), DONE)


@kernel
def teach(models: Locals, rule: int, policy: Policy, known: Summary, rows: Indices, work: Array) -> None:
    """One rule learns some rows of a summary."""
    for k in rows:
        sample = Observation(known.values[k], known.masses[k], known.targets[k], known.target_masses[k])
        learn(models, rule, policy, known.points[k], sample, 0.0, work)


@kernel
def values_of(models: Locals, rule: int, x: Array, work: Array, out: Array) -> None:
    for k in range(len(x)):
        out[k] = _value(models.head[rule], models.centres[rule], models.coefficients[rule], x[k], work)


@kernel
def memberships_of(clusters: Clusters, count: int, x: Array, out: Array) -> None:
    for k in range(len(x)):
        fill_memberships(clusters.centres, clusters.metrics, clusters.volumes, count, x[k], out[k])
