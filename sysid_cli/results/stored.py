"""Reading an experiment's folder."""

import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from sysid_cli.results.format import MANIFEST, Damaged, current, find_experiments, read_manifest, sweep_column
from sysid_cli.results.naming import headline_metrics
from sysid_cli.results.presentation import Figures
from sysid_cli.runtime.files import checksum


class Results:
    """The stored results of one experiment: its manifest, and its tables as DataFrames.

    Args:
        folder: The one that `run` wrote for the experiment.

    >>> "steady_emse" in sysid_cli.Results("results/rsrls_nonstationary").trials
    True
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.manifest = read_manifest(current(self.folder, MANIFEST))
        self.output: str | None = None  # if it is the view of one of several outputs
        self.figures = Figures()  # how a view for plotting is to look
        self._stored_labels: dict[str, str] = {}  # by the name under which such a view shows each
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
    def style_order(self) -> list[str]:
        """An identifier's place here sets its colour and dashes. It is the same in every view."""
        return self.labels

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

    def shown_as(self, figures: Figures) -> Results:
        """A view for plotting, with the chosen identifiers alone, in their order and under their new names."""
        view, chosen = copy.copy(self), [label for label in figures.identifiers or self.labels if label in self.labels]
        names = {label: figures.labels.get(label, label) for label in chosen}
        cells = [cell for cell in self.manifest["cells"] if cell["identifier"] in names]
        if figures.identifiers:
            cells.sort(key=lambda cell: (cell["point"], chosen.index(cell["identifier"])))
        view.manifest = self.manifest | {"cells": [cell | {"identifier": names[cell["identifier"]]} for cell in cells]}
        view.figures, view.labels = figures, list(names.values())
        view.style_order = [names.get(label, "") for label in self.style_order]
        view._stored_labels = {name: label for label, name in names.items()}
        vars(view).pop("metrics", None)
        return view

    def by_output(self) -> list[Results]:
        """For each of several outputs, a view in which the models' tables hold its rows alone."""
        if all(len(point.get("outputs", [])) < 2 for point in self.points):
            return [self]
        views = {name: copy.copy(self) for point in self.points for name in point["outputs"]}
        for name, view in views.items():
            view.output, view.points = name, [point for point in self.points if name in point["outputs"]]
        return list(views.values())

    def has(self, table: str) -> bool:
        return table in self.manifest["tables"]

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            file = current(self.folder, f"{name}.parquet")
            if not self.has(name) or checksum(file) != self.manifest["tables"][name]:
                raise Damaged(file)
            with file.open("rb") as stream:
                self._tables[name] = pq.ParquetFile(stream).read().to_pandas()  # `read_parquet` imports much more
        return self._tables[name]

    def rows(self, name: str, point: dict[str, Any], label: str) -> pd.DataFrame:
        """The rows of a table for one identifier at one of `points`."""
        table, label = self.table(name), self._stored_labels.get(label, label)
        if name not in self._groups:
            # A key was stored under another name if the table has a column of its own by that name.
            renamed = [key for key in self.sweep if sweep_column(key, [key]) in table]
            keys = [sweep_column(key, renamed) for key in self.sweep]
            groups = table.groupby([*keys, "identifier"], sort=False, dropna=False).indices
            self._groups[name] = {key if self.sweep else (key,): rows for key, rows in groups.items()}
        rows = table.iloc[self._groups[name].get((*point["values"].values(), label), [])]
        if self.output and len(point["outputs"]) > 1 and "output" in rows:
            return rows[rows["output"] == self.output]
        return rows


def find_results(folder: Path) -> list[Results]:
    """The finished experiment in `folder`, or else those directly below it."""
    return [Results(each) for each in find_experiments(folder) if current(each, MANIFEST).exists()]
