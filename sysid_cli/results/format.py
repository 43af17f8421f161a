"""The names in an experiment's folder, and its manifest."""

import json
from collections.abc import Container
from pathlib import Path
from typing import Any

from sysid_cli.core.errors import InputError

FORMAT_VERSION = 1

MANIFEST = "manifest.json"
PIECES = "pieces"  # finished work, for reruns
PENDING = f"{PIECES}/pending.json"  # what a run that has not finished set out to do
UNFINISHED = "unfinished"  # what `plot` makes of such a run
EARLIER = "earlier"  # results that a changed config replaced
INCOMING = ".incoming"  # whole new results, while they are moved into place
FIGURES, TABLES, REPORT = "figures", "tables", "report.html"

STATUSES = ("ok", "diverged", "failed")

_KEYS = {"name", "title", "fingerprint", "versions", "config_text", "overrides", "sweep", "claims", "tables"}
_POINT_KEYS = {"values", "runs", "protocol", "tuning", "config"}
_CELL_KEYS = {"point", "identifier", "settings", "tuned", "tuning", "failures", "remarks", "means", *STATUSES}


class Damaged(InputError):
    def __init__(self, file: object) -> None:
        super().__init__(file)

    def __str__(self) -> str:
        return f"{self.args[0]} is missing or damaged. Run the config again to restore it."


def current(folder: Path, name: str) -> Path:
    """Where a file of the results stands, even if the run that wrote them was killed while it moved them in."""
    incoming = folder / INCOMING / name
    return incoming if incoming.exists() else folder / name


def read_manifest(file: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(file.read_bytes())
        version = int(manifest["format"])
        whole = version > FORMAT_VERSION or _is_whole(manifest)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Damaged(file) from error
    if not whole:
        raise Damaged(file)
    if version > FORMAT_VERSION:
        raise InputError(f"{file} has format {version}, from a newer sysid. Upgrade sysid to use this folder.")
    return manifest


def _is_whole(manifest: dict[str, Any]) -> bool:
    """A value of the wrong type raises an error instead."""
    return (
        manifest.keys() >= _KEYS
        and all(map(str.isidentifier, manifest["tables"].keys()))  # each names a file
        and all(point.keys() >= _POINT_KEYS for point in manifest["points"])
        and all(cell.keys() >= _CELL_KEYS and manifest["points"][cell["point"]] for cell in manifest["cells"])
    )


def manifest_text(manifest: dict[str, Any]) -> str:
    """JSON with a line for each key, point and cell. With `indent`, a large sweep would take seconds."""

    def text(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f' "{key}": {text(value)}' for key, value in manifest.items()) + "\n}\n"


def sweep_column(key: str, others: Container[str]) -> str:
    """The name of a sweep key's column, in a table that has these other columns. `curves` has a `runs` of its own."""
    return f"sweep.{key}" if key in others else key


def find_experiments(folder: Path) -> list[Path]:
    """`folder` if it holds an experiment, finished or not, or else those directly below it that do."""

    def holds_one(each: Path) -> bool:
        return current(each, MANIFEST).exists() or (each / PENDING).exists()

    found = [folder] if holds_one(folder) else sorted(filter(holds_one, folder.glob("*/")))
    if not found:
        raise InputError(f"there are no results in {folder}. Make some with `sysid run CONFIG`.")
    return found
