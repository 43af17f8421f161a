"""The way from a guess to the best fit: stages of growing runs, several starts, and ever more exact integration."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from sysid_cli.core.errors import Diverged
from sysid_cli.core.record import Array
from sysid_cli.estimation.prediction_error import MAD_TO_STD
from sysid_cli.estimation.training import Trained
from sysid_cli.identifiers.physical._shooting import Fit, Shooting, ShootingStage
from sysid_cli.plants.physical._accuracy import accurate
from sysid_cli.plants.physical._system import MOST_SUBSTEPS, OdeSystem

ROUGH = 0.1  # while searching, integration may be off by this share of the residuals
ROUGH_SUBSTEPS = 32  # the most while searching, since a poor guess can be far stiffer than the plant
FIRST_RESIDUAL = 0.1  # of an output's spread: what is assumed before there is a fit
SHORT_RUN_PRECISION, ROUGH_PRECISION, PRECISION = 2.0, 0.5, 0.02  # of a minimum, in standard errors
# At last its error may move an estimate by so many standard errors. As shares of the spreads, the tolerance stays
# between the two limits, and an error beyond both the second and ROUGH is refused.
MOST_BIAS, FINEST, COARSEST = 0.3, 1e-7, 1e-3
ROUNDS = 4  # of fitting and then choosing the integrator again
SHORT_RUN_DECAY = 0.3  # short runs hardly show slow parameters, which must not wander
SCATTER = math.log(3)  # of a random start around the guess
SAME_MINIMUM = 0.01  # fits whose MSEs differ by less than this share have found the same minimum
ENOUGH_FINDS = 5  # of the lowest minimum, after which the search ends
PLAUSIBLE = 0.7  # an RMS error, over the spread of its output, below which a fit may end the search
AS_LIKELY = 4.0  # twice the logarithm of a likelihood ratio that is no evidence
SPIKE = 8.0  # standard deviations from its neighbours, at which a residual calls for a robust fit
ROBUST = 4.0  # the cutoff of that fit, likewise


class Minimum(NamedTuple):
    cost: float  # the mean over outputs of the logarithm of the scaled MSE
    fit: Fit


def minima(shooting: Shooting, system: OdeSystem, first: Array, starts: int, rng: np.random.Generator) -> list[Fit]:
    """The best fit, and then those that the data cannot tell from it. `first` has a guess of each state, or NaN."""
    whole, guesses = shooting.rows.whole, _guesses(shooting, system, first, rng)
    has_hidden_states = len(_measured(system)) < system.order
    found: list[Minimum] = []
    neighbours: list[Fit] = []
    lowest, is_noise = math.inf, False
    for _ in range(starts):
        start, stages = (neighbours.pop(), [whole]) if neighbours else next(guesses)
        fit = _descend_by_stages(shooting, start, stages)
        residuals = shooting.residuals(fit, whole) / shooting.rows.scales
        sizes = np.maximum(_rms(residuals), FINEST)
        cost = float(2 * np.log(sizes).mean())
        found.append(Minimum(cost, fit))
        if cost < lowest - SAME_MINIMUM and sizes.max() < PLAUSIBLE and has_hidden_states:
            neighbours = _neighbours(shooting, fit, first)
        if cost < lowest:
            lowest, is_noise = cost, sizes.max() < COARSEST or _is_white(residuals)
        finds = sum(each.cost < lowest + SAME_MINIMUM for each in found)
        if not neighbours and lowest < 2 * math.log(PLAUSIBLE) and (is_noise or finds >= ENOUGH_FINDS):
            break
    found.sort(key=lambda each: each.cost)
    return [fit for cost, fit in found if cost <= lowest + AS_LIKELY / whole.runs.scored.sum()]


def polished(shooting: Shooting, fit: Fit) -> tuple[Fit, Trained]:
    """The fit with integration as exact as the data deserve. Raises `Diverged` if there is no such integration."""
    whole, scales = shooting.rows.whole, shooting.rows.scales
    robust = ROBUST if _has_spikes(shooting.residuals(fit, whole)) else 0.0
    trained = None
    for _ in range(ROUNDS):
        sizes = _rms(shooting.residuals(fit, whole))
        tolerance = np.clip(MOST_BIAS * sizes / math.sqrt(whole.runs.scored.sum()), FINEST * scales, COARSEST * scales)
        integrator, error = accurate(shooting.rollout(fit, whole), tolerance)
        if math.isinf(error):
            raise Diverged(
                "the equations blow up or have no value, from every start that was tried. Check their signs and the "
                "guesses. Give `initial` for a state that cannot be 0, and `horizon` if the plant itself is unstable"
            )
        if trained and integrator == fit.system.integrator:
            break
        fit = fit._replace(system=replace(fit.system, integrator=integrator))
        fit, trained = shooting.descend(fit, whole, PRECISION, robust=robust)
    if (error * tolerance > np.maximum(COARSEST * scales, ROUGH * sizes)).any():
        raise Diverged(
            f"the equations are too stiff, too fast or too sensitive for {MOST_SUBSTEPS} substeps a sample. "
            "Check the guesses against the unit of time. Replace the fastest state by its steady value, or give "
            "`horizon` if the plant is unstable or chaotic"
        )
    assert trained
    return fit, trained


def _has_spikes(residuals: Array) -> bool:
    """Whether any lies far from both its neighbours. What the physics misses changes more slowly than that."""
    for each in (column[~np.isnan(column)] for column in residuals.T):
        if len(each) > 20:
            apart = np.abs(each[1:-1] - np.median([each[:-2], each[1:-1], each[2:]], axis=0))
            if apart.max() > SPIKE * MAD_TO_STD * np.median(np.abs(each)) > 0:
                return True
    return False


def _guesses(
    shooting: Shooting, system: OdeSystem, first: Array, rng: np.random.Generator
) -> Iterator[tuple[Fit, list[ShootingStage]]]:
    """Starts, each with its stages. Short runs can mislead too, so every other start does without them."""
    rows, values, unknown = shooting.rows, shooting.guess, np.zeros(system.order)
    from_the_guess = 2 if rows.shorter else 1  # with short runs, and without
    for attempt in count():
        if attempt >= from_the_guess:
            logs = SCATTER * rng.standard_normal(len(values))
            values = np.clip(np.where(shooting.guess, shooting.guess * np.exp(logs), logs), *shooting.bounds)
            unknown = np.sqrt(np.nanmean(np.square(rows.y))) * np.exp(SCATTER * rng.standard_normal(system.order))
        start = _with_states(shooting, replace(system, values=values), first, unknown)
        yield start, [rows.whole] if attempt % 2 else [*rows.shorter, rows.whole]


def _neighbours(shooting: Shooting, fit: Fit, first: Array) -> list[Fit]:
    """Starts far to either side of a minimum, in the direction that the data decide least.

    Hidden states can trade roles, as two tanks in a row do. That gives a second minimum along the same valley, which
    may be lower although the residuals of the first already look like noise.
    """
    size, whole = len(shooting.guess), shooting.rows.whole
    error, weights, _ = shooting.descend(fit, whole, ROUGH_PRECISION)[1]
    curvature = error.normal_equations(weights)[0]
    if not size or not np.isfinite(curvature).all():
        return []
    covariance = np.linalg.pinv(curvature, 1e-12, hermitian=True)[:size, :size]
    valley = np.linalg.eigh(covariance)[1][:, -1]
    starts = []
    for logs in np.outer([-SCATTER, SCATTER], valley * np.sign(fit.system.values)):
        values = np.clip(fit.system.values * np.exp(logs), *shooting.bounds)
        moved = _with_states(shooting, replace(fit.system, values=values), first, fit.states[0])
        states_alone = replace(shooting, bounds=np.array([values, values]))
        starts.append(states_alone.descend(moved, whole, ROUGH_PRECISION)[0])
    return starts


def _descend_by_stages(shooting: Shooting, fit: Fit, stages: list[ShootingStage]) -> Fit:
    scales, whole = shooting.rows.scales, shooting.rows.whole
    sizes, last = FIRST_RESIDUAL * scales, None
    # A fit can run up against what its integrator can follow, so the last stage is repeated with a better one.
    for stage in [*stages, *[whole] * (ROUNDS - 1)]:
        integrator, _ = accurate(shooting.rollout(fit, stage), ROUGH * sizes, ROUGH_SUBSTEPS)
        if stage is last and integrator == fit.system.integrator:
            break
        fit, last = fit._replace(system=replace(fit.system, integrator=integrator)), stage
        precision, decay = (ROUGH_PRECISION, 0.0) if stage is whole else (SHORT_RUN_PRECISION, SHORT_RUN_DECAY)
        fit, _ = shooting.descend(fit, stage, precision, decay)
        sizes = np.fmax(np.minimum(_rms(shooting.residuals(fit, stage)), FIRST_RESIDUAL * scales), COARSEST * scales)
    return fit


def _with_states(shooting: Shooting, system: OdeSystem, first: Array, unknown: Array) -> Fit:
    """A state that is an output starts at its measurements. Any other starts where the run before it ends."""
    rows, outputs = shooting.rows, _measured(system)
    states = np.tile(np.where(np.isnan(first), unknown, first), (len(rows.anchors), 1))
    for state, output in outputs.items():
        known = np.flatnonzero(~np.isnan(rows.y[:, output]))
        states[:, state] = np.interp(rows.anchors, known, rows.y[known, output])
    guessed = np.setdiff1d(np.arange(system.order), list(outputs))
    if len(guessed) and len(rows.anchors) > 1:
        stage = rows.stage(rows.spacing)
        integrator, _ = accurate(shooting.rollout(Fit(system, states), stage), ROUGH * rows.scales, ROUGH_SUBSTEPS)
        rollout = shooting.rollout(Fit(replace(system, integrator=integrator), states), stage)
        y, ends = (each[stage.runs.starts[1:] - 1] for each in rollout.predictions_and_states())
        sane = np.isfinite(ends).all(axis=1) & ((rows.limits[0] < y) & (y < rows.limits[1])).all(axis=1)
        states[np.ix_(1 + np.flatnonzero(sane), guessed)] = ends[sane][:, guessed]
        unset = guessed[np.isnan(first[guessed])]
        states[np.ix_(np.searchsorted(rows.anchors, rows.firsts), unset)] = np.median(states[:, unset], axis=0)
    return Fit(system, states)


def _measured(system: OdeSystem) -> dict[int, int]:
    """For each state that is an output, which one."""
    sample = system.sample
    return {i: sample.outputs.index(state) for i, state in enumerate(sample.corrected) if state in sample.outputs}


def _rms(residuals: Array) -> Array:
    known = ~np.isnan(residuals)
    squares = np.square(np.where(known, residuals, 0.0)).sum(axis=0)
    return np.asarray(np.sqrt(squares / np.maximum(known.sum(axis=0), 1)))


def _is_white(residuals: Array) -> bool:
    """Whether neighbours are as unrelated as in noise, on enough rows to tell."""
    columns = [column[~np.isnan(column)] for column in residuals.T]
    return all(len(e) >= 100 and e[1:] @ e[:-1] < 3 * (e @ e) / math.sqrt(len(e)) for e in columns)
