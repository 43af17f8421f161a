"""Reading an experiment's folder."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from sysid_cli.core.errors import InputError
from sysid_cli.results.format import FORMAT_VERSION, MANIFEST
from sysid_cli.results.naming import headline_metrics


class Results:
    """The stored results of one experiment: its manifest, and its tables as DataFrames."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        file = self.folder / MANIFEST
        try:
            self.manifest: dict[str, Any] = json.loads(file.read_bytes())
            version = int(self.manifest["format"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} is missing or damaged. Run the config again to restore it.") from error
        if version > FORMAT_VERSION:
            raise InputError(f"{file} has format {version}, from a newer sysid. Upgrade sysid to read it.")
        self._tables: dict[str, pd.DataFrame] = {}
        self._groups: dict[str, dict[Any, Any]] = {}

    @property
    def name(self) -> str:
        return str(self.manifest["name"])

    @property
    def sweep(self) -> dict[str, list[Any]]:
        return dict(self.manifest["sweep"])

    @cached_property
    def points(self) -> list[dict[str, Any]]:
        return list(self.manifest["points"])

    @cached_property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(cell["identifier"] for cell in self.manifest["cells"]))

    @cached_property
    def metrics(self) -> set[str]:
        """Those that have a value in some trial."""
        return {name for cell in self.manifest["cells"] for name in cell["means"]}

    @property
    def headline(self) -> list[str]:
        return headline_metrics(self.metrics)

    @property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    @property
    def curves(self) -> pd.DataFrame:
        return self.table("curves")

    def has(self, table: str) -> bool:
        return table in self.manifest["tables"]

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            file = self.folder / f"{name}.parquet"
            try:
                self._tables[name] = pd.read_parquet(file)
            except (OSError, ValueError) as error:
                raise InputError(f"{file} is missing or damaged. Run the config again to restore it.") from error
        return self._tables[name]

    def rows(self, name: str, point: dict[str, Any], label: str) -> pd.DataFrame:
        """The rows of a table for one identifier at one of `points`."""
        table = self.table(name)
        if name not in self._groups:
            groups = table.groupby([*self.sweep, "identifier"], sort=False, dropna=False).indices
            self._groups[name] = {key if self.sweep else (key,): rows for key, rows in groups.items()}
        return table.iloc[self._groups[name].get((*point["values"].values(), label), [])]


def find_results(folder: Path) -> list[Results]:
    """The experiment in `folder`, or else those directly below it."""
    manifests = [folder / MANIFEST] if (folder / MANIFEST).exists() else sorted(folder.glob(f"*/{MANIFEST}"))
    if not manifests:
        raise InputError(f"there are no results in {folder}. Make some with `sysid run CONFIG`.")
    return [Results(manifest.parent) for manifest in manifests]
