"""Fit each logged plant test with default settings on one core, and score the free run on a fresh, noise-free record.

An error is the RMSE over the standard deviation of the true output. A blunder is an error above 0.1 that is also
more than twice the reference's.
"""

import argparse
import os
import time
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

import sysid_cli
from benchmarks.plant_tests import reference
from benchmarks.plant_tests.cases import CASES, WARM_UP, Case, draw_case

# Smaller errors are all good enough, and larger ones all useless. Neither should sway a mean.
LEAST_ERROR, MOST_ERROR = 0.01, 10.0


class Result(NamedTuple):
    error: float
    reference: float
    seconds: float
    linear: bool
    remarks: list[str]

    @property
    def is_blunder(self) -> bool:
        return self.error > max(0.1, 2 * self.reference)


def score(run: np.ndarray, case: Case) -> float:
    truth = case.fresh.y.to_numpy()[WARM_UP:]
    error = np.sqrt(np.mean((run[WARM_UP:] - truth) ** 2)) / truth.std()
    return max(float(error), LEAST_ERROR) if error < MOST_ERROR else MOST_ERROR


def cpu_seconds() -> float:
    """With those of workers that have ended."""
    return time.process_time() + sum(os.times()[2:4])


def measure(case: Case) -> Result:
    blind = case.fresh.copy()
    blind.loc[WARM_UP:, "y"] = np.nan
    started = cpu_seconds()
    try:
        model = sysid_cli.fit(case.log, y="y", u=list(case.log.columns[:-1]), jobs=1, progress=False)
        with warnings.catch_warnings(action="ignore"):  # a long hold may take the output beyond the test's range
            run = model.simulate(blind, init=WARM_UP)
        error, remarks = score(run, case), [model.about["verdict"], *model.about["notes"]]
    except Exception:  # a refusal or a crash is a blunder, and the other cases still count
        traceback.print_exc()
        error, remarks = MOST_ERROR, []
    seconds = cpu_seconds() - started
    return Result(error, score(reference.free_run(case.log, blind), case), seconds, case.plant.linear, remarks)


def summarise(results: list[Result]) -> None:
    print(f"\nBlunders: {sum(each.is_blunder for each in results)} of {len(results)}.")
    if ratios := [each.error / each.reference for each in results if each.linear]:
        print(f"Linear plants: {gmean(ratios):.2f} times the reference's error (geometric mean of {len(ratios)}).")
    if errors := [(each.error, each.reference) for each in results if not each.linear]:
        ours, theirs = np.mean(errors, axis=0)
        print(f"Nonlinear plants: an error of {ours:.3f}, and {theirs:.3f} for the reference (mean of {len(errors)}).")
    seconds = [each.seconds for each in results]
    print(f"CPU seconds: {sum(seconds):.0f} in all, median {np.median(seconds):.1f}, longest {max(seconds):.1f}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plant_tests", description=__doc__)
    parser.add_argument("cases", nargs="*", type=int, help=f"from 1 to {len(CASES)}; all by default")
    parser.add_argument("--seed", type=int, default=1, help="of the plants, tests and noise")
    parser.add_argument("--notes", action="store_true", help="also print what `fit` says of each model")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write each log and fresh record as CSV")
    arguments, known = parser.parse_args(), range(1, len(CASES) + 1)
    if arguments.seed < 0 or not set(arguments.cases) <= set(known):
        parser.error(f"cases run from 1 to {len(CASES)}, and seeds from 0.")
    print("| Case | Plant, test, nuisance | Rows | `fit` | Reference | CPU s | |\n|--:|---|--:|--:|--:|--:|---|")
    results = []
    for number in arguments.cases or known:
        case = draw_case(number, arguments.seed)
        if arguments.save:
            arguments.save.mkdir(parents=True, exist_ok=True)
            case.log.to_csv(arguments.save / f"log{number}.csv", index=False)
            case.fresh.to_csv(arguments.save / f"fresh{number}.csv", index=False)
        results.append(result := measure(case))
        figures = f"{result.error:.3f} | {result.reference:.3f} | {result.seconds:.1f}"
        line = f"| {number} | {case.title} | {len(case.log)} | {figures} | {'blunder' * result.is_blunder} |"
        print(line, *result.remarks * arguments.notes, sep="\n    ", flush=True)
    summarise(results)


if __name__ == "__main__":
    main()
