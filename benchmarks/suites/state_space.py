"""State-space networks against jax-sysid: the time to reach the test error at which it ends.

Both learn from the same rows. jax-sysid is told a good order, and trains its manual's residual network by Adam and
then L-BFGS, from a linear model of its own. `state_space` finds its sizes by itself.
"""

import contextlib
import io
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from benchmarks.measuring import Row, named
from benchmarks.records import Split, split_of
from sysid_cli.core.errors import MissingData
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Array
from sysid_cli.core.rollout import simulate
from sysid_cli.identifiers.state.state_space import StateSpace

# The record, its title, and the peer's order.
CASES = [("wiener_hammerstein", "Wiener-Hammerstein", 6), ("cstr", "stirred tank", 3)]
ROWS = 10_000  # the last of training: all 100,000 would take the peer ten times as long
UNITS, LINEAR_EPOCHS, ADAM_EPOCHS, LBFGS_EPOCHS = 8, 200, 1000, 2500
WORKS = [0.5 * 2 ** (step / 2) for step in range(12)]
LAGS = Regressors(y=list(range(1, 11)), u=list(range(11)))


class Fit(NamedTuple):
    ndei: float
    seconds: float


def measure() -> Iterator[Row]:
    for name, title, order in CASES:
        try:
            split = split_of(name)
        except MissingData as error:
            print(f"Skipping {title}: {error}", file=sys.stderr)
            continue
        split = split._replace(train=split.train.tail(max(len(split.train) - ROWS, 0)))
        peer = theirs(split, order)
        ours(split, WORKS[0])  # loads the compiled kernels
        fit = next((fit for work in WORKS if (fit := ours(split, work)).ndei <= peer.ndei), Fit(np.nan, np.inf))
        work = f"`state_space`, {title}, {len(split.train):,} rows: to the peer's test error"
        check = f"test NDEI {fit.ndei:.2g} against {peer.ndei:.2g}; the peer compiles for each fit"
        yield Row(work, named("jax-sysid", "Adam and L-BFGS"), fit.seconds, peer.seconds, 10, check)


def ndei(predictions: Array, split: Split) -> float:
    """Of the last so many predictions as there are scored test rows."""
    measured = split.test.y[split.init :]
    return float(np.mean(np.sqrt(np.mean((predictions[-len(measured) :] - measured) ** 2, axis=0)) / measured.std(0)))


def ours(split: Split, work: float) -> Fit:
    started, identifier = time.process_time(), StateSpace(states="auto", units="auto", work=work)
    system = identifier.identify(split.train, LAGS.columns(split.train), np.random.default_rng(0))
    seconds = time.process_time() - started
    return Fit(ndei(simulate(system, split.test, range(split.init, len(split.test))).y, split), seconds)


def theirs(split: Split, order: int) -> Fit:
    """Its run goes on from the training rows into the test rows, so it needs no first state for those."""
    import jax
    import jax.numpy as jnp
    from jax_sysid.models import LinearModel, Model

    jax.config.update("jax_enable_x64", True)
    u, u_test = (np.column_stack(list(part.inputs.values())) for part in (split.train, split.test))
    y, rng = split.train.y, np.random.default_rng(0)
    inputs, outputs = (np.vstack([u, u_test]) - u.mean(axis=0)) / u.std(axis=0), (y - y.mean(axis=0)) / y.std(axis=0)

    def next_state(x: Any, u: Any, weights: Any) -> Any:
        a, b, _, inner, bias, outer, offset = weights[:7]
        return a @ x + b @ u + outer @ jnp.tanh(inner @ jnp.append(x, u) + bias) + offset

    def output(x: Any, u: Any, weights: Any) -> Any:
        inner, bias, outer, offset = weights[7:]
        return weights[2] @ x + outer @ jnp.tanh(inner @ jnp.append(x, u) + bias) + offset

    def layer(results: int) -> list[Array]:
        inner = 0.5 * rng.standard_normal((UNITS, order + u.shape[1]))
        return [inner, rng.uniform(-1, 1, UNITS), 1e-3 * rng.standard_normal((results, UNITS)), np.zeros(results)]

    def train(model: Any, adam: int, lbfgs: int) -> None:
        model.loss(rho_x0=1e-8, rho_th=1e-8)
        model.optimization(adam_epochs=adam, lbfgs_epochs=lbfgs, iprint=-1)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            model.fit(outputs, inputs[: len(y)])

    started, sizes = time.process_time(), (order, y.shape[1], u.shape[1])
    linear, model = LinearModel(*sizes), Model(*sizes, state_fcn=next_state, output_fcn=output)
    linear.init(sigma=0.5, seed=0)
    train(linear, 0, LINEAR_EPOCHS)
    model.init(params=[*linear.params[:3], *layer(order), *layer(y.shape[1])], x0=linear.x0)
    train(model, ADAM_EPOCHS, LBFGS_EPOCHS)
    seconds = time.process_time() - started
    return Fit(ndei(np.asarray(model.predict(model.x0, inputs)[0]) * y.std(axis=0) + y.mean(axis=0), split), seconds)
