"""Choosing the integrator and its number of substeps, by comparing each with one of twice as many.

The number is the same at every sample. Predictions are then smooth in the parameters, and exported code takes a fixed
time for each step.
"""

import functools
from dataclasses import replace

import numpy as np

from sysid_cli.core.record import Array, Indices
from sysid_cli.core.rollout import Rollout
from sysid_cli.core.runs import Runs
from sysid_cli.plants.physical._system import MOST_SUBSTEPS, Integrator, OdeSystem

IMPLICIT_COST = 4  # an implicit substep is tried after so many explicit ones, which take longer but are more exact
RESOLVED = 2.0  # the integrator follows a mode whose rate times the substep is below this
DIED_OUT = 5.0  # a mode that decays by so many factors of e within a sample need not be followed
CHECKED_STATES = 64  # spread over the run, at which the modes are found
OPENING_ROWS = 32  # within which an explicit method blows up on equations that are too stiff for it
ROUNDING = 1e-13  # of an output's size: allowed besides the tolerance, which is 0 for an output that does not move
UNTRUSTED = 1e300  # the error of a run that stays finite but cannot be trusted
NO_TAPS = np.empty((0, 4), np.int64)


def runs_of(inputs: Array, y: Array, ages: Indices) -> Runs:
    """Runs without lags, which start wherever `ages` is 0. Outputs may be missing, but inputs not."""
    return Runs(np.ascontiguousarray(inputs), np.ascontiguousarray(y), NO_TAPS, True, ages, ages)


def no_limits(outputs: int) -> Array:
    return np.outer([-np.inf, np.inf], np.ones(outputs))


def simulated(system: OdeSystem, starts: Array, inputs: Array) -> tuple[Array, Array]:
    """For inputs of runs × rows × signals: the outputs at each row, and the states at each and after the last."""
    (count, length, width), outputs = inputs.shape, len(system.outputs)
    x = np.concatenate([inputs, inputs[:, -1:]], axis=1).reshape(count * (length + 1), width)
    runs = runs_of(x, np.zeros((len(x), outputs)), np.tile(np.arange(length + 1), count))
    y, states = Rollout(system, runs, no_limits(outputs), starts).predictions_and_states()
    return y.reshape(count, length + 1, outputs)[:, :-1], states.reshape(count, length + 1, system.order)


def accurate(
    rollout: Rollout, tolerance: Array | float, most: int = MOST_SUBSTEPS, horizon: int | None = None
) -> tuple[Integrator, float]:
    """The cheapest integrator within the tolerance, or else the nearest; and its RMS error over the tolerance.

    A `tolerance` is an array for the outputs, or one share of their spreads. With a `horizon`, errors add up over so
    many rows only. A run that blows up has an infinite error.
    """
    system, runs, limits = rollout.system, rollout.runs, rollout.limits
    assert isinstance(system, OdeSystem)
    short = runs.restarted(horizon)

    @functools.lru_cache(maxsize=4)
    def run(integrator: Integrator) -> tuple[Array, Array]:
        integrated = replace(system, integrator=integrator)
        return Rollout(integrated, runs, limits, rollout.first_states).predictions_and_states()

    def is_sane(y: Array) -> bool:
        return bool(((limits[0] < y) & (y < limits[1])).all())

    def fails_at_once(integrator: Integrator) -> bool:
        """Where the equations were stiff so far, that spares a whole run of many explicit substeps."""
        if (system.integrator.method, integrator.method) != ("rosenbrock", "runge_kutta"):
            return False
        opening = runs_of(runs.x[:OPENING_ROWS], runs.y[:OPENING_ROWS], runs.depths[:OPENING_ROWS])
        explicit = replace(system, integrator=integrator)
        return not is_sane(Rollout(explicit, opening, limits, rollout.first_states).predictions())

    errors: dict[Integrator, float] = {}
    for each in _by_cost(most, system.integrator):
        doubled = each._replace(substeps=2 * each.substeps)
        if fails_at_once(doubled) or not is_sane(run(doubled)[0]):
            errors[each] = np.inf
            continue
        finer, states = run(doubled)
        if each.method == "rosenbrock" and _hides_a_mode(system, runs.x, states, each.substeps):
            errors[each] = UNTRUSTED
            continue
        if horizon:
            y = Rollout(replace(system, integrator=each), short, limits, states[short.starts]).predictions()
        else:
            y = run(each)[0]
        allowed = tolerance * finer.std(axis=0) if isinstance(tolerance, float) else tolerance
        allowed = allowed + ROUNDING * np.abs(finer).max(axis=0) + 1e-300
        errors[each] = float(np.max(np.sqrt(np.square(y - finer).mean(axis=0)) / allowed))
        if errors[each] <= 1:
            break
    return min(errors.items(), key=lambda item: item[1])


def _hides_a_mode(system: OdeSystem, inputs: Array, states: Array, substeps: int) -> bool:
    """The implicit method damps whatever is too fast for its substep.

    That is wrong for a mode that grows or rings on, and comparing two numbers of substeps does not show it.
    """
    rows, order = np.unique(np.linspace(0, len(states) - 1, CHECKED_STATES).astype(int)), system.order
    # With the right-hand sides as outputs, their derivatives by the first state are the Jacobian.
    right_sides = OdeSystem(
        dynamics=system.dynamics._replace(outputs=system.dynamics.states), step=1.0, values=system.values
    )
    runs = runs_of(inputs[rows], states[rows], np.zeros_like(rows))
    seeds = np.tile(np.eye(order, len(system.values) + order, len(system.values)), (len(rows), 1, 1))
    rollout = Rollout(right_sides, runs, no_limits(order), states[rows])
    jacobians = next(rollout.jacobians(seeds))[2][:, :, -order:]
    modes = system.step * np.linalg.eigvals(np.where(np.isfinite(jacobians), jacobians, 0.0))
    return bool(((np.abs(modes) > RESOLVED * substeps) & (modes.real > -DIED_OUT)).any())


def _by_cost(most: int, last: Integrator) -> list[Integrator]:
    """From half the cost of the `last` one on, since a fit seldom changes its needs by more."""
    explicit = [Integrator("runge_kutta", 2**power) for power in range(most.bit_length())]
    implicit = [Integrator("rosenbrock", each.substeps) for each in explicit if each.substeps * IMPLICIT_COST <= most]
    return sorted((each for each in explicit + implicit if 2 * _cost(each) >= min(_cost(last), most)), key=_cost)


def _cost(integrator: Integrator) -> int:
    return integrator.substeps * (IMPLICIT_COST if integrator.method == "rosenbrock" else 1)
