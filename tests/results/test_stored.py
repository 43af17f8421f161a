"""Results that a release wrote must open, whole, in every later one. Never change what is in `stored`."""

import shutil
from pathlib import Path

import pytest
from support import invoke, sysid

from sysid_cli.results.format import FORMAT_VERSION
from sysid_cli.results.stored import Results

STORED = Path(__file__).parent / "stored"
ROWS = {"trials": 15, "curves": 80, "predictions": 280, "equations": 3, "surface": 1681}


def test_format_1_opens_whole():
    results = Results(STORED / "format_1")
    rows = {name: len(results.table(name)) for name in results.manifest["tables"]}
    assert rows.items() >= ROWS.items()
    assert len(rows) == 12
    assert results.labels == ["RS-RLS", "Wild", "LAR", "MLP", "Fuzzy"]
    for cell in results.manifest["cells"]:
        trials = results.rows("trials", results.points[cell["point"]], cell["identifier"])
        assert trials["run"].tolist() == [0, 1, 2]
        for metric, stored in cell["means"].items():
            assert trials[metric].mean() == pytest.approx(stored["mean"])


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_is_plotted_and_verified(tmp_path, version):
    folder = shutil.copytree(STORED / f"format_{version}", tmp_path / "old")
    plotted, verified = sysid("plot", folder, cwd=tmp_path), invoke("verify", folder, cwd=tmp_path)
    assert (plotted.returncode, plotted.stderr) == (0, "")
    page = (folder / "report.html").read_text("utf-8")
    assert all(label in page for label in Results(folder).labels)
    assert "RS-RLS learns the plant: holds" in verified.stdout
