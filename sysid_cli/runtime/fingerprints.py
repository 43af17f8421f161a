"""Hashes of settings and of source code, so that nothing stale is ever reused."""

import functools
import hashlib
import importlib.metadata
import json
import re
from pathlib import Path
from typing import Any

import sysid_cli

PACKAGE = Path(sysid_cli.__file__).parent
# What no trial of an experiment runs. All else counts, so a new or renamed folder can cost a rerun but is never stale.
NOT_NUMERICAL = {"__init__.py", "__main__.py", "api.py", "cli", "search", "fitted", "report", "results"}
# Parsing each file with `ast` would add to every start.
IMPORT = re.compile(r"^[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\((?:#.*|[^)#])*|.*)", re.MULTILINE)


def fingerprint(*parts: Any) -> str:
    """A short hash of JSON data."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


@functools.cache
def numerical_code() -> str:
    """A hash of all our code that can change a stored number, and of the solvers that it calls."""
    files = [file for file in _files() if file.partition("/")[0] not in NOT_NUMERICAL]
    return fingerprint(package_version("scipy"), _sources(files))


def numerical_environment() -> dict[str, str]:
    """What two machines must share to give the same numbers."""
    packages = {name: package_version(name) for name in ("numpy", "numba", "scipy")}
    return {"sysid": sysid_cli.__version__, "code": numerical_code()} | packages


@functools.cache
def package_version(name: str) -> str:
    return importlib.metadata.version(name)


@functools.cache
def with_imports(file: Path) -> str:
    """A hash of a source file of ours and of every other that it imports, however indirectly."""
    found = [file.relative_to(PACKAGE).as_posix()]
    for source in found:
        found += [each for each in _imported_files(source) if each not in found]
    return fingerprint(_sources(found))


def _sources(files: list[str]) -> list[tuple[str, str]]:
    """Each file's place counts too, since compiled code refers to modules by name."""
    return sorted((file, _digest(file)) for file in files)


@functools.cache
def _files() -> frozenset[str]:
    """Our source files, by their place in the package: as text, since `Path` would slow every start."""
    return frozenset(file.as_posix()[len(PACKAGE.as_posix()) + 1 :] for file in PACKAGE.rglob("[!.]*.py"))


@functools.cache
def _imported_files(file: str) -> list[str]:
    places = []
    for dots, module, names in IMPORT.findall(_text(file)):
        origin = [*([PACKAGE.name, *file.split("/")][: -len(dots)] if dots else []), *filter(None, module.split("."))]
        # An imported name may be a module itself, or come from a package's `__init__.py`.
        places += [origin, *([*origin, *name.split(".")] for name in re.findall(r"\w[\w.]*", names))]
    ours = (place[1:] for place in places if place[:1] == [PACKAGE.name])
    return sorted(
        {each for place in ours for each in ("/".join(place) + ".py", "/".join([*place, "__init__.py"]))} & _files()
    )


@functools.cache
def _digest(file: str) -> str:
    return hashlib.sha256(_text(file).encode()).hexdigest()


@functools.cache
def _text(file: str) -> str:
    return (PACKAGE / file).read_text(encoding="utf-8")
