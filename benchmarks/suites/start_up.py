"""How long each command takes on a tiny job. The least that it could take is the import of its libraries."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Row, fastest, python, sysid

CONFIG = "{runs: 8, samples: 300, plant: sigmoid_fir, noise: {snr_db: 25}, identifiers: [rs_rls]}"


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tiny.yaml").write_text(CONFIG, encoding="utf-8")
        run = ("run", folder / "tiny.yaml", "--out", folder / "small", "--force")
        cold = sysid(*run, environment={"SYSID_CACHE": str(folder / "empty")}).seconds
        jobs = {
            ("--help",): "click",
            ("list",): "numba, pydantic.main",
            run: "numba, pydantic.main, pyarrow.parquet",
            ("verify", folder / "small"): "pandas, pydantic.main, pyarrow.parquet",
            ("plot", folder / "small"): "pandas, pydantic.main, pyarrow.parquet, matplotlib.figure",
        }
        for command, libraries in jobs.items():
            pair = (lambda each=command: sysid(*each), lambda each=libraries: python("-c", f"import {each}"))
            check = f"{cold:.1f} s at first use, with compiling" if command is run else ""
            yield Row(
                f"`sysid {command[0]}`, tiny job", "importing its libraries", *fastest(*pair, repeats=2), 0, check
            )
