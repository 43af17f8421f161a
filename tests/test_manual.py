import os
import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from manual import PAGES, call, install, run_examples
from support import ROOT, sysid


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install(tmp_path_factory.mktemp("installed"))


@pytest.mark.docs
@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python)", page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_run_from_the_wheel(page, installed, tmp_path):
    assert run_examples(page, tmp_path, **installed, SYSID_DATA=tmp_path / "nothing")


def test_one_file_adds_an_identifier(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert run_examples(ROOT / "docs/extending.md", tmp_path, PATH=path)

    shutil.copytree(ROOT / "sysid_cli", tmp_path / "sysid_cli")
    shutil.copy(tmp_path / "sign_lms.py", tmp_path / "sysid_cli/identifiers")
    assert "step: 0.005" in sysid("list", "sign_lms", cwd=tmp_path).stdout
    contract = [ROOT / "tests/identifiers/test_contract.py", "-k", "sign_lms", "-p", "no:cacheprovider"]
    assert " passed" in call(sys.executable, "-m", "pytest", "-q", *contract, cwd=tmp_path)


def test_the_reference_is_up_to_date():
    expected = runpy.run_path(str(ROOT / "docs/generate.py"))["reference"]()
    assert expected in (ROOT / "docs/reference.md").read_text("utf-8"), "run `python docs/generate.py`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_figures_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"(?<!\\)\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
