"""The table of records: the default `sysid fit` on each public benchmark, beside the best figure that we found.

Names on the command line pick some of them. Each is fitted on its training rows by the command itself, on one core.
"""

import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measuring import sysid
from sysid_cli import load
from sysid_cli.core.errors import MissingData
from sysid_cli.core.record import Record
from sysid_cli.data.datasets import DATASETS

CHAMPNEYS = "Champneys et al. 2024"
LEADERBOARD = "NL-LFR, told the cubic; leaderboard of nonlinearbenchmark.org"
JAX_SYSID = "none found; jax-sysid 1.1.0 in our hands, the best of four settings by test score"
UNITS = {"V": 1.0, "mV": 1e3, "µm": 1e6}
# Files of the DaISy collection (De Moor, KU Leuven), with their count of inputs. The first column is time.
DAISY, DAISY_TRAIN, DAISY_INIT = {"cstr": 1, "steamgen": 4, "glassfurnace": 3}, 0.7, 50


class Test(NamedTuple):
    name: str  # of a data set, or of a DaISy file
    title: str
    unit: str  # of the RMSE, or NDEI. Either is the mean over outputs and over test recordings.
    best: float
    source: str
    seeds: int = 1  # the median over so many counts


# The tests of one list share their training rows, and so one fit.
BENCHMARKS = [
    [Test("wiener_hammerstein", "Wiener-Hammerstein", "mV", 0.241, f"Beintema et al. 2021, as in {CHAMPNEYS}")],
    [
        Test("silverbox", "Silverbox, multisine", "mV", 0.289, f"{LEADERBOARD} (an unreviewed preprint has 0.23)"),
        Test("silverbox_arrow", "Silverbox, arrow", "mV", 0.334, "the same"),
        Test("silverbox_arrow_within", "Silverbox, arrow within range", "mV", 0.257, "the same (that preprint: 0.23)"),
    ],
    [Test("cascaded_tanks", "Cascaded tanks", "V", 0.299, "median of 17 seeds, best 0.217; Beintema's CT-subnet", 5)],
    [Test("coupled_drives_1", "Coupled drives 1", "V", 0.100, f"polynomial NARX, {CHAMPNEYS}")],
    [Test("coupled_drives_2", "Coupled drives 2", "V", 0.141, f"polynomial NARX, {CHAMPNEYS}")],
    [Test("steering_mirror", "Steering mirror", "µm", 0.087, "Floren et al. 2024, one model for three amplitudes")],
    [Test("cstr", "Stirred tank", "NDEI", 0.011, JAX_SYSID)],
    [Test("steamgen", "Steam generator", "NDEI", 0.103, JAX_SYSID)],
    [Test("glassfurnace", "Glass furnace", "NDEI", 0.310, JAX_SYSID)],
]


class Split(NamedTuple):
    train: Record
    test: Record
    init: int  # rows at the start of each test recording that are not scored


def split_of(name: str) -> Split:
    if name in DATASETS:
        dataset, record = DATASETS[name], DATASETS[name].record()
        return Split(*(record.head(rows.stop).tail(rows.start) for rows in (dataset.train, dataset.test)), dataset.init)
    from scipy.io import loadmat

    if not (path := Path(os.environ.get("SYSID_DATA", "."), f"{name}.mat").expanduser()).is_file():
        raise MissingData(f"{path.name}, from the DaISy collection, is not in the folder that SYSID_DATA names.")
    _, u, y = np.split(loadmat(path)[name].astype(float), [1, 1 + DAISY[name]], axis=1)
    inputs = {f"u{number}": values for number, values in enumerate(u.T, 1)}
    record = Record(y, inputs, tuple(f"y{number + 1}" for number in range(y.shape[1])))
    cut = int(DAISY_TRAIN * len(record))
    return Split(record.head(cut), record.tail(cut), DAISY_INIT)


def recordings(record: Record) -> list[pd.DataFrame]:
    table, starts = pd.DataFrame(record.signals), [0, *record.breaks]
    return [table[start:stop] for start, stop in zip(starts, [*starts[1:], len(record)], strict=True)]


def fit(train: Record, folder: Path, *options: object) -> tuple[float, float]:
    """The CPU seconds of the whole command with its workers, and the megabytes of its largest process."""
    folder.mkdir()
    files = []
    for number, table in enumerate(recordings(train)):
        files.append(folder / f"train{number}.csv")
        table.to_csv(files[-1], index=False)
    roles = [("-y", name) for name in train.outputs] + [("-u", name) for name in train.inputs]
    before = os.times()
    usage = sysid("fit", *files, *(word for role in roles for word in role), "-j", 1, "--out", folder, *options)
    return sum(os.times()[2:4]) - sum(before[2:4]), usage.megabytes


def error(folder: Path, split: Split, unit: str) -> float:
    with warnings.catch_warnings(action="ignore"):  # some tests leave the training range on purpose
        runs = [load(folder).evaluate(table, init=split.init) for table in recordings(split.test)]
    return float(np.mean([run.ndei if unit == "NDEI" else run.rmse * UNITS[unit] for run in runs]))


def lines(tests: list[Test], folder: Path) -> Iterator[str]:
    splits = [split_of(test.name) for test in tests]
    folders = {seed: folder / f"{tests[0].name} {seed}" for seed in range(1, tests[0].seeds + 1)}
    seconds, megabytes = np.median([fit(splits[0].train, each, "--seed", seed) for seed, each in folders.items()], 0)
    for test, split in zip(tests, splits, strict=True):
        ours = np.median([error(each, split, test.unit) for each in folders.values()])
        title = f"{test.title}, {test.unit}" + f", median of {test.seeds} seeds" * (test.seeds > 1)
        yield f"| {title} | {ours:#.3g} | {seconds:.0f} | {megabytes:.0f} | {test.best:.3f} | {test.source} |"


def main(names: list[str]) -> None:
    known = [tests[0].name for tests in BENCHMARKS]
    if unknown := set(names) - set(known):
        sys.exit(f"There is no record '{min(unknown)}'. Choose from: {', '.join(known)}.")
    print("| Free-run test error | `sysid fit` | CPU s | MB | Best found | Its source |\n|---|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        u, noise = np.random.default_rng(0).standard_normal((2, 500))
        y = np.convolve(np.tanh(u), [0, 1, 0.5])[:500] + 0.01 * noise
        fit(Record(y, {"u": u}), Path(folder, "warm-up"))  # a machine compiles the kernels only once
        for tests in BENCHMARKS:
            if names and tests[0].name not in names:
                continue
            try:
                print(*lines(tests, Path(folder)), sep="\n", flush=True)
            except MissingData as problem:
                print(f"Skipping {tests[0].title}: {problem}", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
