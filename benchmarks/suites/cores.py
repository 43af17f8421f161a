"""How a run of filters scales with cores and with the number of runs."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Row, Usage, sysid
from sysid_cli.results.stored import Results

CORES = 2
CONFIG = Path(__file__).parents[1] / "rivals/drifting_plant.yaml"


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as out:

        def run(name: str, runs: int, jobs: int) -> Usage:
            return sysid("run", CONFIG, "--out", f"{out}/{name}", "--set", f"runs={runs}", "-j", jobs)

        run("warm-up", 8, 2)
        small, one, two = run("small", 2000, 2), run("one", 20_000, 1), run("two", 20_000, 2)
        same = Results(f"{out}/one/{CONFIG.stem}").curves.equals(Results(f"{out}/two/{CONFIG.stem}").curves)
    check = "curves are identical" if same else "CURVES DIFFER"
    yield Row(
        "Eight filters on a drifting plant, 20,000 runs, two cores", "one core", two.seconds, one.seconds, 1.7, check
    )
    yield Row("The same: peak memory", "2,000 runs", two.megabytes, small.megabytes, 1 / 1.3, "", "MB")
