"""Networks against scikit-learn: the time to reach the test error at which its better solver ends.

Both sides get the same layers of tanh units, with no linear part, on standardised signals.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mean_squared_error as mse
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measuring import Row, named
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.lags import Regression, regressions
from sysid_cli.core.record import Array, Record
from sysid_cli.data.signals import Signal
from sysid_cli.identifiers.neural.mlp import Mlp

TEN_LAGS = (
    "0.4*y[k-1] - 0.2*y[k-2]*tanh(y[k-3]) + 0.2*sin(y[k-4] + u[k-2]) + 0.1*y[k-5]*u[k-5]"
    " + u[k-1]/(1 + 0.5*y[k-1]^2) + 0.3*u[k-3]*u[k-4]"
)
EPOCHS = np.unique(np.geomspace(1, 1000, 50).astype(int)).tolist()


class Fit(NamedTuple):
    error: float
    seconds: float


def measure() -> Iterator[Row]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    textbook, large = Plant.model_validate("textbook"), Plant.model_validate({"kind": "equation", "equation": TEN_LAGS})
    yield race("textbook plant, 300 samples", textbook, 300, hidden=10, seeds=7)
    yield race("textbook plant, 300 samples", textbook, 300, hidden=10, seeds=5, max_iter=10_000, tol=1e-9)
    yield race("20,000 samples, 10 inputs", large, 20_000, hidden=20, seeds=3)


def race(work: str, plant: Plant, samples: int, hidden: int, seeds: int, **settings: float) -> Row:
    """Median times over seeds. Ours is that of a whole fit, with the fewest epochs that do as well as theirs."""
    data = [[rows_of(plant, count, [seed, count]) for count in (samples, 2000)] for seed in range(seeds)]
    solvers = {
        solver: [theirs(*each, hidden, seed, solver=solver, **settings) for seed, each in enumerate(data)]
        for solver in ("lbfgs", "adam")
    }
    solver = min(solvers, key=lambda name: np.median([fit.error for fit in solvers[name]]))
    fits = [ours(*each, hidden, seed, solvers[solver][seed].error) for seed, each in enumerate(data)]
    (our_error, our_time), (their_error, their_time) = np.median(fits, axis=0), np.median(solvers[solver], axis=0)
    peer = named("scikit-learn", f"MLPRegressor, {solver}, " + ("run to convergence" if settings else "defaults"))
    reached = sum(np.isfinite(fit.seconds) for fit in fits)
    check = f"median test MSE {our_error:.1e} against {their_error:.1e}; reached with {reached} of {seeds} seeds"
    return Row(f"`mlp`, {work}: to the peer's test error", peer, our_time, their_time, 5, check)


def rows_of(plant: Plant, samples: int, seed: list[int]) -> Regression:
    rng = np.random.default_rng(seed)
    inputs = {"u": Signal.model_validate(plant.default_input()).generate(samples, rng)}
    record = Record(plant.simulate(inputs, samples, rng).output, inputs, at_rest=True)
    return regressions(record, plant.regressors().columns(record))[0]


def theirs(train: Regression, test: Regression, hidden: int, seed: int, **settings: object) -> Fit:
    network = MLPRegressor(hidden_layer_sizes=(hidden,), activation="tanh", random_state=seed, **settings)
    model = TransformedTargetRegressor(make_pipeline(StandardScaler(), network), transformer=StandardScaler())
    return scored(lambda: model.fit(train.x, train.y).predict, test)


def ours(train: Regression, test: Regression, hidden: int, seed: int, wanted: float) -> Fit:
    """If no number of epochs gets there, the time is infinite."""
    for epochs in EPOCHS:
        identifier = Mlp(hidden=[hidden], linear=False, epochs=epochs)
        fit = scored(lambda made=identifier: made.fit(train, np.random.default_rng(seed)).predict, test)
        if fit.error <= wanted:
            return fit
    return Fit(fit.error, np.inf)


def scored(fit: Callable[[], Callable[[Array], Array]], test: Regression) -> Fit:
    """The best of three times, unless a fit is so long that one will do."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.3:
        started = time.perf_counter()
        predict = fit()
        times.append(time.perf_counter() - started)
    return Fit(mse(predict(test.x), test.y), min(times))
