import ast
import sys
import tomllib
from importlib.metadata import packages_distributions, version

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_every_imported_package_is_declared():
    imported = set()
    for file in (ROOT / "sysid_cli").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    extras = [lines for name, lines in PROJECT["optional-dependencies"].items() if name not in ("dev", "bench")]
    lines = [line for group in (PROJECT["dependencies"], *extras) for line in group]
    declared, providers = {canonicalize_name(Requirement(line).name) for line in lines}, packages_distributions()
    for module in imported - sys.stdlib_module_names - {"sysid_cli"}:
        assert declared & set(map(canonicalize_name, providers.get(module, [module]))), module


def numba_allowed_on(system, machine):
    allowed = SpecifierSet()
    for each in map(Requirement, PROJECT["dependencies"]):
        applies = not each.marker or each.marker.evaluate({"sys_platform": system, "platform_machine": machine})
        if each.name == "numba" and applies:
            allowed &= each.specifier
    return allowed


def test_numba_has_a_ceiling_and_an_intel_mac_gets_its_last_wheel():
    assert version("numba") in numba_allowed_on("linux", "x86_64")
    assert "0.99" not in numba_allowed_on("linux", "x86_64")
    assert list(numba_allowed_on("darwin", "x86_64").filter(["0.62.1", "0.63.0"])) == ["0.62.1"]
    assert "0.63.0" in numba_allowed_on("darwin", "arm64")
