import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import SMALL, fit, rows_of, run

from sysid_cli.core.lags import Regressors
from sysid_cli.core.notation.latex import for_latex
from sysid_cli.core.record import Record
from sysid_cli.report.tables import summary
from sysid_cli.report.tabular import ReportTable

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def check_fits(folder, parts):
    preamble = r"\documentclass{article}\usepackage{amsmath,booktabs}\begin{document}"
    (folder / "page.tex").write_text("\n\n".join([preamble, *parts, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "page.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-1000:]
    assert not re.findall(r"Overfull \\hbox.*", done.stdout)


def test_any_character_compiles(tmp_path):
    characters = [*map(chr, [*range(0x500), *range(0x2000, 0x2300)]), "温", "😀"]
    check_fits(tmp_path, [for_latex("".join(characters[k : k + 3])) for k in range(0, len(characters), 3)])
    assert for_latex("Δp m² é") == r"$\Delta$p m\textsuperscript{2} \'{e}"


def test_long_equations_fit_the_page(tmp_path):
    y, a, b = np.random.default_rng(0).standard_normal((3, 300))
    parts = []
    for output in ("θ (°C)", "Temperature at the outlet, θ (°C)"):
        record = Record(y, {"Δp (Pa)": 1e4 * a, "Flow of cooling water (m³/h)": b}, (output,))
        rows = rows_of(record, Regressors(y=[1, 2], u=[1, 2, 3]))
        for basis in ({"kind": "polynomial", "degree": 3}, "rbf", {"kind": "neuro_fuzzy", "memberships": 2}):
            equation = fit({"kind": "frols", "terms": 6, "basis": basis}, rows).equation()
            parts.append(f"\\[\n{equation.latex()}\n\\]")
    check_fits(tmp_path, parts)


def test_wide_tables_fit_the_page(tmp_path):
    header = ["Model", "Lags or members", "Size", "RMSE", "Worst fold", "NDEI", "Role"]
    lags = "θ (°C): 1 to 4; Δp (Pa): 2 to 9; Flow_of_cooling_water_in_the_second_loop: 1 to 3"
    row = ["Polynomial of degree 3, refined on free-run error", lags, "12", "0.01234", "1.234e-05", "0.1", "saved"]
    tables = [ReportTable("leaderboard", "Δ", header, [row] * 3, pd.DataFrame(), range(2, 6))]
    tables += summary.make(run(tmp_path, SMALL, "plant.drift=abrupt", "sweep={noise.snr_db: [20, 30]}"))
    check_fits(tmp_path, [table.latex() for table in tables])
