"""The effort of `sysid fit` against a grid search with fastcan, and its memory on a long record."""

import itertools
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from fastcan.narx import make_narx
from scipy.signal import lfilter

from benchmarks.measuring import Row, Usage, named, sysid
from sysid_cli import load
from sysid_cli.core.errors import MissingData
from sysid_cli.core.record import Array, Record
from sysid_cli.data.datasets import DATASETS

CORES = 2  # the default fit uses every core
GRID = list(itertools.product((3, 5, 8), (2, 3), (6, 10, 15)))  # lags, degree and terms
VALIDATION = 0.25
MILLION = 1_000_000


def at_hand(name: str) -> Record | None:
    try:
        return DATASETS[name].record()
    except MissingData as error:
        print(f"Skipping {name}: {error}", file=sys.stderr)
        return None


def run_fit(u: Array, y: Array, folder: Path, *options: str) -> Usage:
    folder.mkdir()
    pd.DataFrame({"u": u, "y": y}).to_csv(folder / "data.csv", index=False)
    return sysid("fit", folder / "data.csv", "-u", "u", "-y", "y", "--out", folder, *options)


def ours(name: str, record: Record, folder: Path, *options: str) -> tuple[float, float]:
    """The seconds of the whole command, report included, and the test RMSE of its model."""
    dataset, [u] = DATASETS[name], record.inputs.values()
    usage = run_fit(u[dataset.train], record.y[dataset.train, 0], folder, *options)
    test = {"u": u[dataset.test], "y": record.y[dataset.test, 0]}
    return usage.seconds, load(folder).evaluate(test, init=dataset.init).rmse


def grid_search(name: str, record: Record) -> tuple[float, float]:
    """The same for fastcan, without start-up: it fits on simulation error, and ranks by a free run of the last rows."""
    dataset, [u] = DATASETS[name], record.inputs.values()

    def fitted(rows: range, lags: int, degree: int, terms: int) -> object:
        x, y = u[rows, None], record.y[rows, 0]
        try:
            return make_narx(x, y, terms, lags, degree, verbose=0).fit(x, y, coef_init="one_step_ahead", max_nfev=30)
        except ValueError:  # its starting model diverged
            return None

    def error(model: object, rows: range) -> float:
        if model is None:
            return np.inf
        rows = rows[dataset.init - model.max_delay_ :]
        errors = model.predict(u[rows, None], y_init=record.y[rows, 0][: model.max_delay_]) - record.y[rows, 0]
        return float(np.nan_to_num(np.sqrt(np.mean(errors[model.max_delay_ :] ** 2)), nan=np.inf))

    started, cut = time.perf_counter(), round(len(dataset.train) * (1 - VALIDATION))
    with warnings.catch_warnings(action="ignore"):
        best = min(
            GRID, key=lambda each: error(fitted(dataset.train[:cut], *each), dataset.train[cut - dataset.init :])
        )
        model = fitted(dataset.train, *best)
        return time.perf_counter() - started, error(model, dataset.test)


def measure() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, MILLION // 4), 4)
    y = np.tanh(lfilter([0, 0.3, 0.2], [1, -1.2, 0.5], u + 0.3 * u**2)) + 0.01 * rng.standard_normal(MILLION)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_fit(u[:300], y[:300], folder / "warm-up", "--effort", "quick")
        if tanks := at_hand("cascaded_tanks"):
            ours("cascaded_tanks", tanks, folder / "all families")  # a quick fit does not compile them all
            seconds, rmse = ours("cascaded_tanks", tanks, folder / "tanks")
            theirs, their_rmse = grid_search("cascaded_tanks", tanks)
            peer, check = (
                named("fastcan", "grid search, one process"),
                f"test RMSE {rmse:.3f} V against {their_rmse:.3f} V",
            )
            yield Row("`sysid fit`, cascaded tanks, two cores", peer, seconds, theirs, 1, check)
            seconds, rmse = ours("cascaded_tanks", tanks, folder / "one core", "-j", "1")
            yield Row("The same, on one core", "that search", seconds, theirs, 2, f"test RMSE {rmse:.3f} V")
        usage = run_fit(u, y, folder / "million")
        check = f"{usage.seconds:.0f} s; RMSE {load(folder / 'million').about['rmse']:.4f} with noise of 0.01"
    yield Row("`sysid fit`, a million rows: peak memory", "the limit", usage.megabytes, 2000, 1, check, "MB")
