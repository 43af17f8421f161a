import ast
import sys
import tomllib
from importlib.metadata import packages_distributions, version

from packaging.requirements import Requirement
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


def test_numba_has_a_ceiling():
    [allowed] = [each.specifier for each in map(Requirement, PROJECT["dependencies"]) if each.name == "numba"]
    assert version("numba") in allowed
    assert "0.99" not in allowed
