"""How a run grows with its trials, what a rerun costs, and what Dask costs. It takes about five minutes."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Row, Usage, named, sysid
from sysid_cli.results.stored import Results

CORES = 2
CONFIG = """
samples: 100
plant: {kind: sigmoid_fir, taps: 4}
noise: {snr_db: 30}
identifiers: [rs_rls, nl_rls, rls, nlms]
sweep: {noise.snr_db: [10, 20, 30, 40, 50]}
"""
CELLS = 20  # identifiers times sweep points


def measure(trials: int = 1_000_000, sweep_seconds: float = 60) -> Iterator[Row]:
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    from processes import Cluster

    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary)
        (home / "short.yaml").write_text(CONFIG, encoding="utf-8")

        def run(name: str, count: int, *arguments: object) -> Usage:
            runs = f"runs={count // CELLS}"
            return sysid("run", home / "short.yaml", "--out", home / name, "--set", runs, *arguments)

        def stored(name: str) -> Results:
            return Results(home / name / "short")

        run("warm-up", 8 * CELLS, "-j", 2)
        small, large = run("small", trials // 10, "-j", 2), run("large", trials, "-j", 2)
        again = run("large", trials, "-j", 2)

        # Longer records, in as many runs as take a minute here.
        longer = ("--set", "samples=5000")
        probe = 200 * CELLS
        seconds = run("probe", probe, "-j", 2, *longer).seconds - run("probe", probe, "-j", 2, *longer).seconds
        count = int(probe * sweep_seconds / seconds)
        local = run("local", count, "-j", 2, *longer)
        with Cluster(home / "cluster") as cluster:
            for name in ("first", "second"):
                cluster.worker(name)
            run("cluster warm-up", 8 * CELLS, "--scheduler", cluster.address)
            remote = run("remote", count, "--scheduler", cluster.address, *longer)

        # Tables are read last: a child's peak memory counts that of the process that starts it.
        work, tenth = f"{trials:,} trials of 100 samples, two cores", f"{trials // 10:,} trials"
        yield Row(work, tenth, large.seconds, small.seconds, 1 / 11, f"{len(stored('large').trials):,} rows stored")
        yield Row("The same: peak memory", tenth, large.megabytes, small.megabytes, 1 / 1.5, "", "MB")
        reused = next(line for line in again.output.splitlines() if "reused" in line).partition(":")[0]
        yield Row("The same again, with nothing to do", "the first run", again.seconds, large.seconds, 10, reused)
        same = all(stored("local").table(name).equals(stored("remote").table(name)) for name in ("trials", "curves"))
        work = f"{count // CELLS * CELLS:,} trials of 5,000 samples on {named('distributed', 'with two workers')}"
        check = "tables are identical" if same else "TABLES DIFFER"
        yield Row(work, "`-j 2`", remote.seconds, local.seconds, 1 / 1.3, check)
