"""Physical models against SciPy and jax-sysid. All fit the same equations, from the same guess, to the same rows.

The guess is off by a factor of three, and each side also estimates the first states. Our time is that of a whole fit
with default settings: with further starts, standard errors, and all that prediction needs. The peers make one descent,
on logarithms of the parameters and scaled errors. The tanks have a second minimum, so the guess lies on the side of the
true one, which spares the peers a second start.
"""

import contextlib
import functools
import io
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

from benchmarks.measuring import Row, fastest, named
from sysid_cli.core.record import Array, Record
from sysid_cli.data.signals import Ar1, Signal, Steps
from sysid_cli.identifiers.physical.ode import Ode
from sysid_cli.plants.physical.ode import OdePlant

ROWS = 1000
NOISE = 0.02  # of each output's spread
FACTORS = np.array([1 / 3, 1 / 3, 1 / 3])


class Case(NamedTuple):
    name: str
    plant: OdePlant
    signal: Signal
    level: float  # that is added to it
    slopes: Callable[..., list[Any]]  # the plant's equations, for the peers: of the states, the input and θ
    first: dict[str, float]  # the guess of the first states. The outputs are the last of them.

    def record(self) -> Record:
        rng = np.random.default_rng(0)
        inputs = {"u": self.level + self.signal.generate(ROWS, rng)}
        y = self.plant.simulate(inputs, ROWS, rng).output
        y = y + NOISE * y.std(axis=0) * rng.standard_normal(y.shape)
        return Record(y, inputs, tuple(self.plant.outputs), step=self.plant.step)

    @property
    def guess(self) -> Array:
        return FACTORS * [each.value for each in self.plant.parameters.values()]

    def rmse(self, record: Record, theta: Array, first: Array) -> float:
        """Over the noise. One integrator scores all sides."""
        values = {
            "parameters": zip(self.plant.parameters, theta, strict=True),
            "initial": zip(self.first, first, strict=True),
        }
        plant = OdePlant.model_validate(dict(self.plant) | {key: dict(pairs) for key, pairs in values.items()})
        y = plant.simulate(record.inputs, ROWS, np.random.default_rng(0)).output.reshape(record.y.shape)
        return float(np.sqrt(np.mean(np.square((y - record.y) / record.y.std(axis=0))))) / NOISE


def tank_slopes(x: Any, u: Any, theta: Any) -> list[Any]:
    between = theta[1] * abs(x[0]) ** 0.5
    return [theta[0] * u - between, between - theta[2] * abs(x[1]) ** 0.5]


def reactor_slopes(x: Any, u: Any, theta: Any) -> list[Any]:
    return [u * (10 - x[0]) - theta[0] * x[0] - theta[2] * x[0] ** 2, theta[0] * x[0] - (u + theta[1]) * x[1]]


TANKS = {
    "states": {"upper": "gain*u - a*sqrt(upper)", "lower": "a*sqrt(upper) - b*sqrt(lower)"},
    "outputs": {"level": "lower"},
    "parameters": {"gain": 0.04, "a": 0.06, "b": 0.045},
    "initial": {"upper": 2, "lower": 4},
    "step": 4,
}
REACTOR = {
    "states": {"a": "u*(10 - a) - k1*a - k3*a^2", "b": "k1*a - (u + k2)*b"},
    "outputs": {"ca": "a", "cb": "b"},
    "parameters": {"k1": 0.8, "k2": 2000, "k3": 0.15},
    "initial": {"a": 3, "b": 0.0012},
    "step": 0.1,
}


def measure() -> Iterator[Row]:
    first, held = {"upper": 4.0, "lower": 4.0}, "an input that is held for 20 rows"
    tanks = Case(f"two tanks, with {held}", OdePlant(**TANKS), Steps(low=-2.5, high=2), 3.0, tank_slopes, first)
    moving = tanks._replace(name="two tanks, with a new input at each row", signal=Ar1(pole=0.95, std=0.8))
    first = {"a": 3.0, "b": 0.001}
    reactor = Case(f"a stiff reactor, with {held}", OdePlant(**REACTOR), Steps(), 1.1, reactor_slopes, first)
    for case, method in ((moving, "RK45"), (tanks, "RK45"), (reactor, "LSODA")):
        peer = named("scipy", f"least_squares and solve_ivp, {method}")
        yield race(case, peer, functools.partial(with_scipy, method=method), 50)
    yield race(moving, named("jax-sysid", "CTModel"), with_jax, 2)


def race(case: Case, peer: str, theirs: Callable[[Case, Record], tuple[Array, Array]], goal: float) -> Row:
    record, guess = case.record(), dict(zip(case.plant.parameters, case.guess, strict=True))
    identifier = Ode(states=case.plant.states, outputs=case.plant.outputs, parameters=guess, initial=case.first)
    model = identifier.identify(record, (), np.random.default_rng(0))
    our_time = fastest(lambda: identifier.identify(record, (), np.random.default_rng(0)))[0]
    started = time.perf_counter()
    found = theirs(case, record)
    their_time = time.perf_counter() - started
    ours = case.rmse(record, model.values, np.array([each.value for each in model.diagnostics.first_states]))
    check = f"RMSE {ours:.4f} against {case.rmse(record, *found):.4f} times the noise"
    return Row(f"`ode`, {ROWS:,} rows of {case.name}", peer, our_time, their_time, goal, check)


def with_scipy(case: Case, record: Record, method: str) -> tuple[Array, Array]:
    """The solver starts again at each step of the input, which is quicker and more exact than finding the steps."""
    u, times, units = record.inputs["u"], case.plant.step * np.arange(ROWS + 1), np.array([*case.first.values()], float)
    pieces, scales = list(pairwise([0, *np.flatnonzero(np.diff(u)) + 1, ROWS])), record.y.std(axis=0)

    def errors(weights: Array) -> Array:
        theta, state, states = (case.guess * np.exp(weights[:3])).tolist(), units * (1 + weights[3:]), []
        for start, stop in pieces:
            at, level = times[start : stop + 1], float(u[start])
            *x, state = solve_ivp(
                lambda _, x, u: case.slopes(x.tolist(), u, theta),
                at[[0, -1]],
                state,
                method,
                at,
                args=(level,),
                first_step=case.plant.step if method == "RK45" else None,
                rtol=1e-5,
                atol=1e-6 * units,
            ).y.T
            states += x
        return ((np.array(states)[:, -len(scales) :] - record.y) / scales).ravel()

    # Differences must step over the solver's error. It stops within a small share of a standard error.
    weights = least_squares(lambda shifted: errors(shifted - 1), np.ones(5), diff_step=1e-4, ftol=1e-5).x - 1
    return case.guess * np.exp(weights[:3]), units * (1 + weights[3:])


def with_jax(case: Case, record: Record) -> tuple[Array, Array]:
    """Without its default penalties, and with one midpoint step a sample for ten. It compiles anew for each fit."""
    import diffrax
    import jax
    import jax.numpy as jnp
    from jax_sysid.models import CTModel

    jax.config.update("jax_enable_x64", True)
    step, scale, first = case.plant.step, record.y.std(), np.array([*case.first.values()], float)

    def slopes(x: Any, u: Any, time: Any, weights: Any) -> Any:
        return jnp.array(case.slopes(x, u[0], case.guess * jnp.exp(weights[0])))

    model = CTModel(2, 1, 1, slopes, lambda x, u, time, weights: x[1:] / scale)
    model.init(params=[np.zeros(3)], x0=first)
    model.loss(rho_x0=0, rho_th=0)
    # With its default memory, L-BFGS stalls between the two minima.
    model.optimization(adam_epochs=0, lbfgs_epochs=300, lbfgs_tol=1e-13, memory=30, iprint=-1)
    model.integration_options(ode_solver=diffrax.Midpoint(), dt0=step, max_steps=ROWS)
    delayed = np.pad(record.inputs["u"], (1, 0), "edge")[:-1, None]  # it holds each input up to its row, not from it on
    with contextlib.redirect_stdout(io.StringIO()):
        model.fit(record.y / scale, delayed, step * np.arange(ROWS))
    return case.guess * np.exp(model.params[0]), np.ravel(model.x0)
