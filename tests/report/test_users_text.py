"""Labels and names stay text, wherever they are written."""

import csv
import json
import re
from html.parser import HTMLParser

import pytest
from support import invoke, sysid, write

from sysid_cli.results.stored import Results

LABELS = ["../x", "<script>", "$a_b$", "50%", "=1+1", r"$\oops{", "_a|b", "nan"]
IN_LATEX = ["../x", r"\textless{}script\textgreater{}", r"\$a\_b\$", r"50\%", r"\$\textbackslash{}oops\{"]
NAME = "=50% $a_b$ <i>#[1]"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.add(data.strip())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("text")
    config = {
        "title": "</title><script>",
        "runs": 2,
        "samples": 50,
        "plant": {"kind": "sigmoid_fir", "taps": 2},
        "identifiers": dict.fromkeys(LABELS, "nlms"),
        "sweep": {"case": [{"name": "<script>$"}, {"name": "@a_b$"}], "identifiers.../x.step": [0.1, 0.2]},
        "claims": [{"says": "<script>", "metric": "ndei", "lower": "<script>", "than": "50%"}],
    }
    assert invoke("run", write(home, json.dumps(config), f"{NAME}.yaml"), cwd=home).returncode == 0
    write(home, "svg.fonttype: none", "matplotlibrc")  # so that the text of a figure can be read back
    done = sysid("plot", "results", "--format", "svg", cwd=home)
    assert (done.returncode, done.stderr) == (0, "")
    return home / "results" / NAME


def test_in_tables_and_file_names(folder):
    assert list(Results(folder).trials["identifier"].unique()) == LABELS
    assert list(folder.parent.iterdir()) == [folder]
    names = [file.name for part in ("figures", "tables") for file in (folder / part).iterdir()]
    assert "against_identifiers_x_step.svg" in names
    assert all(re.fullmatch(r"\w+\.\w+", name) for name in names)


def test_in_figures(folder):
    assert set(LABELS) <= Page((folder / "figures/mse.svg").read_text("utf-8")).texts


def test_in_html(folder):
    page = Page((folder / "report.html").read_text("utf-8"))
    assert "script" not in page.tags
    assert {*LABELS, "</title><script>"} <= page.texts


def test_in_latex_and_markdown(folder):
    latex = (folder / "tables/summary.tex").read_text("utf-8")
    assert all(f" & {text} & " in latex for text in IN_LATEX)
    rows = [line for line in (folder / "tables/summary.md").read_text("utf-8").splitlines() if line.startswith("|")]
    assert len({len(re.findall(r"(?<!\\)\|", row)) for row in rows}) == 1
    assert not any(re.search(r"(?<!\\)[<$]", row) for row in rows)


def test_in_csv(folder):
    with (folder / "tables/summary.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["identifier"] for row in rows} == {*LABELS, "'=1+1"} - {"=1+1"}
    assert {row["case"] for row in rows} == {"<script>$", "'@a_b$"}
