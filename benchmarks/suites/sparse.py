"""Term selection and free run against scikit-learn, fastcan and sysidentpy."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from fastcan import FastCan, refine
from fastcan.narx import make_narx
from sklearn.linear_model import lars_path
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

from benchmarks.measuring import Row, fastest, named
from sysid_cli.core.basis import Basis
from sysid_cli.core.interfaces import Plant, SystemIdentifier
from sysid_cli.core.lags import Regression, Regressors, regressions
from sysid_cli.core.record import Array, Record
from sysid_cli.core.rollout import simulate
from sysid_cli.identifiers.sparse._pool import Pool
from sysid_cli.identifiers.sparse._selection import PathStep, StepRule, select

FORWARD, SWAPPED = 20, 10  # terms
POOLS = [
    (500, {"kind": "polynomial", "degree": 5}),
    (500, {"kind": "rbf", "centres": 500}),
    (20_000, {"kind": "rbf", "centres": 1000}),
]


def measure() -> Iterator[Row]:
    for rows, basis in POOLS:
        yield from Contest(lagged(hong(rows)), basis).rows()
    yield from whole_fit_and_free_run()


def hong(rows: int) -> Record:
    rng = np.random.default_rng(0)
    inputs = {"u": rng.uniform(-1, 1, rows + 2)}
    clean = Plant.model_validate("hong").simulate(inputs, rows + 2, rng).output
    return Record(clean + 0.05 * rng.standard_normal(rows + 2), inputs)


def lagged(record: Record) -> Regression:
    return regressions(record, Regressors(y=[1, 2], u=[1]).columns(record))[0]


class Contest:
    """Every side gets the same pool, ready made, centred, of unit length and stored term by term."""

    def __init__(self, train: Regression, basis: dict[str, Any]) -> None:
        values = Basis.model_validate(basis).build(train.columns, train.x).values(train.x)[:, : len(train)]
        values = values - values.mean(axis=1, keepdims=True)
        values /= np.linalg.norm(values, axis=1, keepdims=True)
        self.x, self.y = values.T, (train.y - train.y.mean()) / (train.y.std() * np.sqrt(len(train)))
        self.shape = "{:,} × {:,}".format(*self.x.shape)
        self.large = self.x.nbytes > 1e7

    def ours(self, size: int, rule: StepRule, replace: bool = False) -> Callable[[], PathStep]:
        return lambda: select(Pool.of_values(self.x.T, self.y), size, rule, replace, every_size=False)[size]

    def sse(self, terms: Any) -> float:
        return float(np.sum((self.y - self.x[:, terms] @ np.linalg.lstsq(self.x[:, terms], self.y)[0]) ** 2))

    def race(self, rivals: list[Callable[[], Any]]) -> tuple[float, Any]:
        """The time and the result of the fastest. On the large pool they take seconds, and run once."""
        runs = [once(rival) for rival in rivals]
        seconds = [each for each, _ in runs] if self.large else fastest(*rivals, seconds=0.2)
        return min(seconds), runs[int(np.argmin(seconds))][1]

    def row(self, kind: str, ours: Callable[[], PathStep], peer: str, theirs: tuple[float, Any], goal: float) -> Row:
        terms, (seconds, their_terms) = ours().terms, theirs
        common, ratio = len(set(terms) & set(their_terms)), self.sse(terms) / self.sse(their_terms)
        check = f"{common} terms in common; least-squares SSE {ratio:.3f} of theirs"
        check += "; their path differs once a weight crosses zero" * (kind == "lar")
        work = f"`{kind}`, {len(terms)} terms of {self.shape}"
        return Row(work, peer, fastest(ours, seconds=0.2)[0], seconds, goal, check)

    def rows(self) -> Iterator[Row]:
        x, y = self.x, self.y
        grams = [None] if self.large else [None, "auto"]
        lars = [lambda gram=gram: lars_path(x, y, Gram=gram, max_iter=FORWARD)[1] for gram in grams]
        lar = self.ours(FORWARD, "least_angle")
        yield self.row("lar", lar, named("scikit-learn", "lars_path"), self.race(lars), 2)

        def fastcan(size: int, eta: bool = False) -> FastCan:
            return FastCan(size, eta=eta, verbose=0).fit(x, y)

        frols, etas = self.ours(FORWARD, "least_squares"), [False, True] if len(y) > 5 * x.shape[1] < 500 else [False]
        forward = [lambda eta=eta: fastcan(FORWARD, eta).indices_ for eta in etas]
        yield self.row("frols", frols, named("fastcan"), self.race(forward), 2)

        def sysidentpy() -> Array:
            selector = FROLS(basis_function=Polynomial(), estimator=LeastSquares())
            selector.max_lag = 0
            return selector.error_reduction_ratio(x, y[:, None], FORWARD)[1][:FORWARD]

        yield self.row("frols", frols, named("sysidentpy"), self.race([sysidentpy]), 5)

        refined = self.race([lambda eta=eta: refine(fastcan(SWAPPED, eta), verbose=0)[0] for eta in etas])
        for kind, rule in (("two_stage", "least_squares"), ("fb_lar", "least_angle")):
            yield self.row(kind, self.ours(SWAPPED, rule, True), named("fastcan", "with refine"), refined, 2)

        tracemalloc.start()
        self.ours(SWAPPED, "least_angle", True)()
        peak = x.nbytes + tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        work = f"`fb_lar`, {self.shape}: peak memory"
        yield Row(work, "the pool itself", peak / 1e6, x.nbytes / 1e6, 0.5, "the pool is included", "MB")


def once(job: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = job()
    return time.perf_counter() - started, result


def whole_fit_and_free_run(samples: int = 20_000) -> Iterator[Row]:
    """From the signals: lags 1 to 4 of both, degree 3, and a constant with ten terms."""
    record = hong(samples)
    y, u = record.y[:, 0], record.inputs["u"][:, None]
    columns = Regressors(y=[1, 2, 3, 4], u=[1, 2, 3, 4]).columns(record)
    identifier = SystemIdentifier.model_validate(
        {"kind": "frols", "basis": {"kind": "polynomial", "degree": 3}, "terms": 10}
    )

    def fit() -> Any:
        return identifier.identify(record, columns, np.random.default_rng(0))

    def fit_fastcan() -> Any:
        return make_narx(u, y, 10, 4, 3, include_zero_delay=[False], verbose=0).fit(u, y)

    def fit_sysidentpy() -> Any:
        settings = {"order_selection": False, "n_terms": 11, "basis_function": Polynomial(3)}
        return FROLS(ylag=4, xlag=4, estimator=LeastSquares(), **settings).fit(X=u, y=y[:, None])

    model, theirs, others = fit(), fit_fastcan(), fit_sysidentpy()

    def run() -> Array:
        return simulate(model, record, range(4, len(y))).y[:, 0]

    peers = [
        ("fastcan", fit_fastcan, 2, lambda: theirs.predict(u, y_init=y[:4]), 2),
        ("sysidentpy", fit_sysidentpy, 5, lambda: others.predict(X=u, y=y[:4, None])[:, 0], 50),
    ]
    for name, their_fit, fit_goal, their_run, run_goal in peers:
        check = "free-run RMSE {:.4f} and {:.4f}".format(*(np.std((each() - y)[4:]) for each in (run, their_run)))
        work = f"`frols` from the signals, 10 terms of {samples:,} × 164"
        yield Row(work, named(name), *fastest(fit, their_fit, seconds=0, repeats=1), fit_goal, check)
        times = (seconds / samples for seconds in fastest(run, their_run, seconds=0.3))
        yield Row("Free run of ten terms: one sample", named(name), *times, run_goal, check)
