"""Hashes of settings and of source code, so that nothing stale is ever reused."""

import functools
import hashlib
import importlib.metadata
import json
import re
from pathlib import Path
from typing import Any

import sysid_cli

PACKAGE = Path(__file__).parent.parent
NUMERICAL_FOLDERS = ("core", "data", "plants", "bases", "identifiers", "experiment")


def fingerprint(*parts: Any) -> str:
    """A short hash of JSON data."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


@functools.cache
def numerical_code() -> str:
    """A hash of all our code that can change a stored number, and of the solvers that it calls."""
    files = sorted(file for folder in NUMERICAL_FOLDERS for file in (PACKAGE / folder).rglob("[!.]*.py"))
    return fingerprint(package_version("scipy"), *(_text(file) for file in files))


def numerical_environment() -> dict[str, str]:
    """What two machines must share to give the same numbers."""
    packages = {name: package_version(name) for name in ("numpy", "numba", "scipy")}
    return {"sysid": sysid_cli.__version__, "code": numerical_code()} | packages


@functools.cache
def package_version(name: str) -> str:
    return importlib.metadata.version(name)


def with_imports(file: Path) -> str:
    """A hash of a source file and of every file of ours that it imports, however indirectly."""
    found = [file]
    for source in found:
        found += [each for each in _imported_files(source) if each not in found]
    return fingerprint(*map(_text, found))


@functools.cache
def _imported_files(file: Path) -> list[Path]:
    modules = []
    pattern = r"^\s*(?:from|import) sysid_cli\.([\w.]+)(?: import (\([^)]*|.*))?"
    for module, names in re.findall(pattern, _text(file), re.MULTILINE):
        modules += [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))]
    files = (PACKAGE / f"{module.replace('.', '/')}.py" for module in modules)
    return sorted({each for each in files if each.is_file()})


@functools.cache
def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8")
