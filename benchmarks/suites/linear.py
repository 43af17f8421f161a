"""Linear models against SIPPY, jax-sysid and SciPy. Both sides are told the true orders, and fit the same rows.

The signals have unknown offsets, so the peers get them less their means. Each check compares the free-run RMSE on a
fresh noisy record. Except with `refine: none`, our time includes the first state and the covariance.
"""

import contextlib
import io
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import dlsim, lfilter
from sippy_unipi import system_identification

from benchmarks.measuring import Row, fastest, named
from sysid_cli.core.interfaces import System, SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Array, Record
from sysid_cli.core.rollout import simulate

POLES = [0.85 * np.exp(0.45j), 0.7 * np.exp(0.9j), 0.9 * np.exp(0.2j)]  # a pair for each output
C, D, NOISE = [1, 0.5], [1, -0.8], 0.3
INPUT_LEVEL, OUTPUT_LEVEL = 2.0, 20.0
TEST_ROWS, SETTLED = 5000, 100
ORDERS = {
    "armax": {"na": 2, "nb": 2, "nc": 1},
    "oe": {"nb": 2, "nf": 2},
    "bj": {"nb": 2, "nc": 1, "nd": 1, "nf": 2},
}


class Case(NamedTuple):
    name: str
    size: int  # of inputs and of outputs
    rows: int

    def records(self, kind: str) -> list[Record]:
        """One to fit and one to test on, both from rest, with the noise that this kind of model assumes."""
        rng, records = np.random.default_rng(0), []
        if kind == "process":
            return self._plant_tests(rng)
        numerators = rng.uniform(0.3, 1, (self.size, self.size, 3)) * [0, 1, 0.5]
        for rows in (self.rows, TEST_ROWS):
            (u, e), y = rng.standard_normal((2, self.size, rows)), np.empty((rows, self.size))
            for i, pole in enumerate(POLES[: self.size]):
                a = np.poly([pole, pole.conjugate()]).real
                noise = {"oe": ([1], [1]), "bj": (C, D)}.get(kind, (C, a))
                y[:, i] = sum(lfilter(b, a, each) for b, each in zip(numerators[i], u, strict=True))
                y[:, i] += lfilter(*noise, NOISE * e[i])
            inputs = {f"u{j}": INPUT_LEVEL + each for j, each in enumerate(u)}
            records.append(Record(OUTPUT_LEVEL + y, inputs, tuple(f"y{i}" for i in range(self.size))))
        return records

    def _plant_tests(self, rng: np.random.Generator) -> list[Record]:
        """Steps every 100 rows, through a gain, a lag and a dead time for each output and input."""
        channels, records = rng.uniform([0.5, 10, 2], [2, 50, 15], (self.size, self.size, 3)), []
        for rows in (self.rows, TEST_ROWS):
            u = np.repeat(rng.standard_normal((rows // 100, self.size)), 100, axis=0)
            u -= u[0]
            y = np.column_stack([lags_and_delays(own, u) for own in channels])
            y += OUTPUT_LEVEL + 0.1 * NOISE * rng.standard_normal(y.shape)
            inputs = {f"u{j}": INPUT_LEVEL + each for j, each in enumerate(u.T)}
            records.append(Record(y, inputs, tuple(f"y{i}" for i in range(self.size))))
        return records


CASES = [Case("one output, 500 rows", 1, 500), Case("3 x 3, 5,000 rows", 3, 5000)]


def measure() -> Iterator[Row]:
    for case in CASES:
        options = {"kind": "subspace", "order": 2 * case.size, "delay": 1}
        yield race(case, options | {"refine": "none"}, named("sippy_unipi", "N4SID"), n4sid, 5)
        for kind, orders in ORDERS.items():
            for mode in ["ILLS", "OPT"] if kind == "armax" else ["OPT"]:
                peer = named("sippy_unipi", f"{kind.upper()}, {mode}")
                yield race(case, {"kind": kind, "delay": 1, **orders}, peer, polynomials(kind, mode), 20)
        yield race(case, options | {"refine": "simulation"}, named("jax-sysid", "LinearModel"), jax_linear, 5)
        first_order = {"kind": "process", "order": 1, "integrator": False, "noise": 0, "initial": "steady"}
        yield race(case, first_order, named("scipy", "least_squares on lfilter"), scipy_process, 5)


Simulator = Callable[[Array], Array]


def race(case: Case, options: dict[str, Any], peer: str, theirs: Callable[[Record], Simulator], goal: float) -> Row:
    (train, test), identifier = case.records(options["kind"]), SystemIdentifier.model_validate(options)
    columns = identifier.regressors(Regressors(y=[1], u=[1])).columns(train)

    def ours() -> System:
        return identifier.identify(train, columns, np.random.default_rng(0))

    our_error = rmse(simulate(ours(), test, range(len(test))).y, test)
    means = {name: each.mean() for name, each in train.inputs.items()}
    centred = Record(
        train.y - train.y.mean(axis=0), {name: train.inputs[name] - means[name] for name in means}, train.outputs
    )
    with contextlib.redirect_stdout(io.StringIO()):
        started = time.perf_counter()
        simulator = theirs(centred)
        their_time = time.perf_counter() - started
        if case is CASES[0] or their_time < 2:  # a first call also imports, which matters only to a short one
            their_time = fastest(lambda: theirs(centred), seconds=0.3, repeats=1)[0]
        our_time = fastest(ours, seconds=0.3)[0]
    their_error = rmse(train.y.mean(axis=0) + simulator(inputs_of(test) - list(means.values())), test)
    check = f"test RMSE {our_error:.4g} against {their_error:.4g}"
    refined = f", `refine: {options['refine']}`" if "refine" in options else ""
    return Row(f"`{options['kind']}`{refined}, {case.name}", peer, our_time, their_time, goal, check)


def rmse(predictions: Array, test: Record) -> float:
    return float(np.sqrt(np.mean(np.square(predictions - test.y)[SETTLED:])))


def inputs_of(record: Record) -> Array:
    return np.column_stack(list(record.inputs.values()))


def n4sid(train: Record) -> Simulator:
    model = system_identification(train.y.T, inputs_of(train).T, "N4SID", SS_fixed_order=2 * len(train.outputs))
    return lambda u: dlsim((model.A, model.B, model.C, model.D, 1), u)[1]


def polynomials(kind: str, mode: str) -> Callable[[Record], Simulator]:
    """SIPPY counts its delay from the first lag."""
    options = {f"{kind.upper()}_orders": [*ORDERS[kind].values(), 0], "ARMAX_mod": mode}

    def fit(train: Record) -> Simulator:
        plant = system_identification(train.y.T, inputs_of(train).T, kind.upper(), **options).G

        def response(i: int, j: int, u: Array) -> Array:
            b, a = plant.num[i][j], plant.den[i][j]
            return lfilter(np.pad(b, (len(a) - len(b), 0)), a, u[:, j])

        each = range(len(train.outputs))
        return lambda u: np.column_stack([sum(response(i, j, u) for j in each) for i in each])

    return fit


def lags_and_delays(channels: Array, u: Array) -> Array:
    """The exact response from rest to held inputs, given a gain, a time constant and a dead time for each."""
    y = np.zeros(len(u))
    for (gain, lag, delay), each in zip(channels, u.T, strict=True):
        whole, part = divmod(delay, 1)
        pole, split = np.exp(-1 / lag), np.exp((part - 1) / lag)
        y[int(whole) :] += lfilter([0, gain * (1 - split), gain * (split - pole)], [1, -pole], each)[
            : len(y) - int(whole)
        ]
    return y


def scipy_process(train: Record) -> Simulator:
    """What an engineer would write: one fit for each output, from one rough guess.

    The guess lies within the range of the true values. We are given none, and search all dead times.
    """
    u, count = inputs_of(train), len(train.inputs)
    guess, lowest = np.array([0, *[1, 20, 5] * count], float), [-np.inf, *[-np.inf, 0.1, 0] * count]

    def response(weights: Array, inputs: Array) -> Array:
        return weights[0] + lags_and_delays(weights[1:].reshape(-1, 3), inputs - u[0])

    fits = [least_squares(lambda w, y=y: response(w, u) - y, guess, bounds=(lowest, np.inf)).x for y in train.y.T]
    return lambda inputs: np.column_stack([response(weights, inputs) for weights in fits])


def jax_linear(train: Record) -> Simulator:
    """On signals of unit spread, as its manual advises. It compiles anew for each fit."""
    from jax_sysid.models import LinearModel

    size, scales = len(train.outputs), train.y.std(axis=0)
    model = LinearModel(2 * size, size, size)
    model.loss(rho_x0=1e-3, rho_th=1e-4)
    model.optimization(lbfgs_epochs=1000, iprint=-1)
    model.fit(train.y / scales, inputs_of(train))
    return lambda u: scales * dlsim((*map(np.asarray, model.ssdata()), 1), u)[1]
