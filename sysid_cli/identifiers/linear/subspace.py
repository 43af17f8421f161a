"""Predictor-based subspace identification (PBSID-opt: Chiuso, Automatica 43(6), 2007).

A long ARX model says what the past contributes to each future output. The state is the part of the past that
contributes most. No step takes future inputs to be independent of the noise, so feedback does not bias it.
"""

import math
from dataclasses import replace
from itertools import takewhile
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Column
from sysid_cli.core.record import Array, Record
from sysid_cli.core.runs import Runs
from sysid_cli.estimation.prediction_error import Parametrisation, PredictionError
from sysid_cli.identifiers.linear._innovations import Innovations, SubspaceSystem
from sysid_cli.identifiers.linear._moments import FLOOR, RIDGE
from sysid_cli.identifiers.linear._signals import LONG_LAGS, Auto, LinearIdentifier, Signals
from sysid_cli.identifiers.linear._training import INITIAL, Fit, Initial, Trainer, best_fit, radius

MOST_ORDER, MOST_AUTOMATIC = 40, 20
MOST_PAST = 2000  # lags times signals
PATIENCE = 3  # orders without a better criterion, after which the search ends
CLOSE = 0.15  # in the logarithm of the errors' variance: about what training can make up
GROWTH = 0.3  # the most that training lets a stable start grow by over a recording, as a logarithm
STABLE = 0.999  # the largest pole that training starts from


class Subspace(LinearIdentifier):
    """A linear state-space model of all outputs together, with a noise model. It is unbiased in closed loop."""

    order: Annotated[int, Field(ge=1, le=MOST_ORDER)] | Auto = Field(
        default="auto", description=f"The number of states. `auto` searches up to {MOST_AUTOMATIC}."
    )
    past: Annotated[int, Field(ge=1, le=500)] | Auto = Field(
        default="auto", description=f"The lags from which the state is found. `auto` searches up to {LONG_LAGS}."
    )
    refine: Literal["prediction", "simulation", "none"] = Field(
        default="prediction",
        description="Then train all matrices on one-step or on free-run error, which also gives their covariance. "
        "`simulation` suits open-loop data from a stable plant.",
    )
    initial: Initial = Field(default="auto", description=INITIAL)

    extra_metrics = ("order",)

    def identify(self, train: Record, columns: tuple[Column, ...], rng: np.random.Generator) -> SubspaceSystem:
        signals, order = self.signals(train, columns, self.initial == "steady"), self.given("order")
        for name in signals.delays:
            signals.check_excitation(name, None)
        delays = {name: min(each[name] for each in signals.likely_delays.values()) for name in signals.delays}
        states = _States(signals, delays, order, self.given("past"))
        orders = [order] if order else _likely_orders(states)
        if self.refine == "none":
            form, values = states.model(orders[0])
            system = replace(form.system(values), estimates=form.parameters(values, np.full(values.shape, np.nan)))
        else:
            system = self._refined(states, orders)
        return replace(system, singular_values=states.singular_values[: 2 * MOST_ORDER])

    def load(self, columns: tuple[Column, ...], outputs: tuple[str, ...], state: dict[str, Any]) -> SubspaceSystem:
        return SubspaceSystem.from_state(columns, outputs, state)

    def _trained(self, states: _States, order: int) -> _Trained:
        form, values = states.model(order)
        simulating, poles = self.refine == "simulation", form.split(values)[0]
        if simulating and radius(poles) >= 1:
            poles *= STABLE / radius(poles)
        directions = form.directions(values, with_gain=not simulating)

        # One-step errors hardly mind a pole just outside the circle, but a free run does. An integrator lies on it.
        largest = 1.0 if simulating else 1 + GROWTH / states.signals.span
        largest = largest if radius(poles) < largest else math.inf

        def is_stable(weights: Array) -> bool:
            moved = values + directions @ weights
            return radius(form.split(moved)[0]) < largest and (simulating or form.predictor_radius(moved) < 1)

        trainer = Trainer(is_stable, "free" if simulating else 1, coloured=simulating)
        error = _error(form, values, states.deviations, form.parametrisation(values, directions))
        fit = trainer.fit(
            error, states.signals.first_state(self.initial), None if simulating else form.predictor_radius(values)
        )
        return _Trained(form, values + directions @ fit.own, directions, fit)

    def _refined(self, states: _States, orders: list[int]) -> SubspaceSystem:
        """The orders fall, and are tried for as long as the trained models get better."""
        best, simulating = self._trained(states, orders[0]), self.refine == "simulation"
        for order in orders[1:]:
            lower = self._trained(states, order)
            if best_fit([best.fit, lower.fit], simulating) is best.fit:
                break
            best = lower
        form, trained, directions, fit = best
        form, spread, deviations = form.realigned(fit), fit.covariance(), states.deviations
        errors = np.sqrt(np.abs((directions @ spread * directions).sum(axis=2)))
        if simulating:
            trained, form.split(errors)[2][:] = _with_trained_gain(form, trained, deviations), np.nan
        slopes = form.parametrisation(trained, directions).jacobian(0 * fit.own)
        estimates = form.parameters(trained, errors)
        return replace(form.system(trained), theta_covariance=slopes @ spread @ slopes.T, estimates=estimates)


class _Trained(NamedTuple):
    form: Innovations
    values: Array
    directions: Array  # in which its weights moved the values
    fit: Fit


class _States:
    """The directions of the past in order of importance, from which the model of any order follows."""

    def __init__(self, signals: Signals, delays: dict[str, int], order: int | None, past: int | None) -> None:
        self.signals, self.delays = signals, delays
        count, width = len(signals.record.outputs), len(signals.means)
        least = math.ceil((order or 1) / count)
        if past and past < least:
            raise InputError(f"{past} lags of {count} outputs hold at most {past * count} states. Raise `past`.")
        if (reach := past or max(signals.most(LONG_LAGS), least)) * width > MOST_PAST:
            raise InputError(f"{reach} lags of {width} signals are over {MOST_PAST:,} regressors. Lower `past`.")
        moments = signals.moments({name: max(delay - 1, 0) for name, delay in delays.items()}, reach)
        if moments.rows <= (past or least) * width + width:
            raise InputError(f"{moments.rows} rows are too few for {past or least} lags. Lower `order` or `past`.")
        if count > 1 and np.linalg.eigvalsh(moments.covariance[:count, :count])[0] < FLOOR:
            raise InputError("one output is a fixed combination of the others, and adds nothing. Leave it out.")
        self.direct = [place for place, delay in enumerate(delays.values(), count) if delay == 0]
        if not past:
            best = moments.long_order(range(count), [range(1, reach + 1)] * width, self.direct)
            past = min(max(best, 2 * least), reach)
        self.past, size = past, (past + 1) * width
        weights, noise = moments.regress(range(count), [*range(width, size), *self.direct])
        noise = noise + FLOOR * np.eye(count)
        self.deviations, self.rows = np.sqrt(noise.diagonal()), moments.rows
        whitened = np.linalg.solve(np.linalg.cholesky(noise), weights[: size - width].T)
        # Row i holds what the past adds to the predictor i steps on: the ARX weights from lag i + 1.
        effects = np.zeros((past, count, size - width))
        for step in range(past):
            effects[step, :, : size - (step + 1) * width] = whitened[:, step * width :]
        future = effects.reshape(past * count, -1)
        squares, directions = np.linalg.eigh(future @ moments.covariance[width:size, width:size] @ future.T)
        self.singular_values = np.sqrt(np.abs(squares[::-1]))
        self.encoder = directions.T[::-1] @ future / (self.singular_values[:, None] + 1e-150)
        means = np.append(moments.means[:size], 1.0)
        self.products = np.outer(means, means)  # of the lags and a constant, not centred
        self.products[:size, :size] += moments.covariance[:size, :size]

    def model(self, order: int, lags: int | None = None) -> tuple[Innovations, Array]:
        """Each signal here is a combination of the lags, so the two regressions need no pass over the rows."""
        count, width, each = len(self.deviations), len(self.signals.means), np.eye(len(self.products))
        lags = lags or min(math.ceil(order / count), self.past)
        form = Innovations(self.signals, self.delays, order, lags)
        state, following = self.encoder[:order] @ each[width:-1], self.encoder[:order] @ each[: -width - 1]
        regressors, values = np.vstack([state, each[count:width], each[-1:]]), np.zeros(form.free.shape)
        used = np.flatnonzero(form.free[0])
        values[:count, used] = self._regress(each[:count], regressors[used])
        errors = each[:count] - values[:count, :-count] @ regressors
        values[count:] = self._regress(following, np.vstack([regressors, errors]))
        row = np.vstack([each[count : (lags + 1) * width], 0 * each[:count], each[-1:]])
        if (largest := form.predictor_radius(values)) >= 1:  # which the regressions do not rule out
            a, c, k = form.split(values)
            a[:] = k @ c + (a - k @ c) * STABLE / largest
        return replace(form, encoder=self._regress(state, row)), values

    def _regress(self, targets: Array, regressors: Array) -> Array:
        weighted = regressors @ self.products
        gram = weighted @ regressors.T + RIDGE * np.eye(len(regressors))
        return np.asarray(np.linalg.solve(gram, weighted @ targets.T).T, float)


def _likely_orders(states: _States) -> list[int]:
    """The best by the Bayesian information criterion on one-step errors, then lower ones that training may make so."""
    count, width, spreads, scores = len(states.deviations), len(states.signals.means), [], list[float]()
    most = min(MOST_AUTOMATIC, len(states.singular_values), max(states.rows * count // (4 * (width + count)), 1))
    error = None
    for order in range(1, most + 1):
        form, values = states.model(order, lags=1)
        error = replace(error, system=form.system(values)) if error else _error(form, values, np.ones(count))
        one_step = replace(error, runs=error.runs.restarted(1))
        # Each run's first errors come from its first state, and not from the order.
        settled = one_step.runs.carried >= states.signals.most(LONG_LAGS)
        errors = one_step.errors(error.system.theta)[settled]
        spread = np.linalg.slogdet(errors.T @ errors / len(errors) + FLOOR * np.eye(count))[1]
        scores.append(len(errors) * spread + order * (width + count) * math.log(len(errors)))
        spreads.append(spread)
        if order - 1 - np.argmin(scores) >= PATIENCE:
            break
    best = 1 + int(np.argmin(scores))
    return list(takewhile(lambda order: spreads[order - 1] < spreads[best - 1] + CLOSE, range(best, 0, -1)[:PATIENCE]))


def _error(
    form: Innovations, values: Array, deviations: Array, weights: Parametrisation | None = None
) -> PredictionError:
    system, signals = form.system(values), form.signals
    runs = Runs.of(system, signals.with_history(max(column.lag for column in system.columns)))
    relative = np.maximum(deviations / deviations.max(), 0.1)
    return PredictionError.of(system, runs, relative * [signals.scales[name] for name in form.outputs], weights)


def _with_trained_gain(form: Innovations, values: Array, deviations: Array) -> Array:
    """A free run does not show K, so that is trained afterwards on one-step error, with all else held."""
    values, directions = values.copy(), form.gain_directions()
    if form.predictor_radius(values) >= 1:
        form.split(values)[2][:] = 0.0
    error = _error(form, values, deviations, form.parametrisation(values, directions))
    fit = Trainer(lambda weights: form.predictor_radius(values + directions @ weights) < 1).descend(error)
    return np.asarray(values + directions @ fit.own)
