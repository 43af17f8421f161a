"""Reading measurements and predicting on them, against pandas, fastcan and padasip."""

import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import padasip
import pandas as pd
from fastcan.narx import make_narx
from scipy.signal import lfilter

import sysid_cli
from benchmarks.measuring import Row, fastest, named, python, sysid
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.data.measured import read_record
from sysid_cli.fitted.saved import Member

ROWS = 1_000_000
SCRIPT = """
import pickle, sys
import pandas as pd
model, table = pickle.load(open(sys.argv[1], "rb")), pd.read_csv(sys.argv[2])
table["prediction"] = model.predict(table[["u"]].to_numpy(), y_init=table["y"].to_numpy()[:2])
table[["u", "y", "prediction"]].to_csv(sys.argv[3])
"""


def measure() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, ROWS)
    y = lfilter([0, 1], [1, -0.9, 0.3], u + 0.4 * u**2) + 0.01 * rng.standard_normal(ROWS)
    table = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=ROWS, freq="min"), "u": u, "y": y})
    table = table.round({"u": 6, "y": 6})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "large.csv", index=False)
        table[:1000].to_csv(folder / "small.csv", index=False)
        yield from reading(folder / "large.csv")
        save_models(table[:2000], folder)
        yield whole_command(folder, "small.csv", 1000)
        yield whole_command(folder, "large.csv", ROWS)
    yield single_samples(u[:5000], y[:5000])


def reading(file: Path) -> Iterator[Row]:
    """pandas is told the format and checks nothing, so the goal is 1.3 times its default engine's time."""
    engines = {"read_csv": {"parse_dates": ["when"]}, "read_csv, pyarrow engine": {"engine": "pyarrow"}}
    jobs = [lambda options=options: pd.read_csv(file, **options) for options in engines.values()]
    ours, *theirs = fastest(lambda: read_record(file, "y", "u", time="when"), *jobs, repeats=1)
    gap = np.abs(read_record(file, "y").y[:, 0] - jobs[1]()["y"]).max()
    for engine, seconds, goal in zip(engines, theirs, (1 / 1.3, 0), strict=True):
        work = f"Reading a CSV file of {ROWS:,} rows with dates"
        yield Row(work, named("pandas", engine), ours, seconds, goal, f"values differ by {gap:.0e}")


def save_models(table: pd.DataFrame, folder: Path) -> None:
    record = read_record(table, "y", "u")
    columns = Regressors(y=[1, 2], u=[0, 1, 2]).columns(record)
    identifier = SystemIdentifier.model_validate(
        {"kind": "frols", "basis": {"kind": "polynomial", "degree": 2}, "terms": 8}
    )
    member = Member(identifier, identifier.identify(record, columns, np.random.default_rng(0)))
    sysid_cli.FittedModel.of([member], record).save(folder)
    u = record.inputs["u"][:, None]
    theirs = make_narx(u, record.y[:, 0], n_terms_to_select=8, max_delay=2, poly_degree=2, verbose=0).fit(
        u, record.y[:, 0]
    )
    (folder / "fastcan.pickle").write_bytes(pickle.dumps(theirs))


def whole_command(folder: Path, name: str, rows: int) -> Row:
    outs = folder / "ours.csv", folder / "theirs.csv"
    times = fastest(
        lambda: sysid("predict", folder, folder / name, "--out", outs[0]),
        lambda: python("-c", SCRIPT, folder / "fastcan.pickle", folder / name, outs[1]),
        repeats=1 if rows == ROWS else 3,
    )
    errors = [(table["prediction"] - table["y"]).std() for table in map(pd.read_csv, outs)]
    check = "free-run RMSE {:.4f} and {:.4f}".format(*errors)
    return Row(f"`sysid predict`, file to file, {rows:,} rows", named("fastcan", "with pandas"), *times, 2, check)


def single_samples(u: np.ndarray, y: np.ndarray, taps: int = 10) -> Row:
    samples = list(zip(u.tolist(), y.tolist(), strict=True))

    def ours() -> list[float]:
        stream = sysid_cli.Stream("rls", u=range(taps), forgetting=0.99)
        return [stream.update(target, value) for value, target in samples]

    def theirs() -> list[float]:
        rls, x, predictions = padasip.filters.FilterRLS(taps, mu=0.99, eps=0.01, w="zeros"), np.zeros(taps), []
        for value, target in samples:
            x[1:], x[0] = x[:-1], value
            predictions.append(rls.predict(x))
            rls.adapt(target, x)
        return predictions

    check = f"last predictions differ by {abs(ours()[-1] - theirs()[-1]):.0e}"
    times = (seconds / len(y) for seconds in fastest(ours, theirs))
    return Row(f"`Stream`, RLS of {taps} taps: one call for one sample", named("padasip"), *times, 2, check)
