"""Makes every figure and table that applies to some results, and their page."""

import functools
import importlib
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from sysid_cli.report import figures, tables
from sysid_cli.report.drawing import Picture, figure_style
from sysid_cli.report.page import write_page
from sysid_cli.results.format import FIGURES, REPORT, TABLES
from sysid_cli.results.plotted import install_plots
from sysid_cli.results.presentation import Figures
from sysid_cli.results.stored import Results
from sysid_cli.results.verdicts import verdicts
from sysid_cli.runtime.files import draft_folder
from sysid_cli.runtime.quotas import available_cores
from sysid_cli.runtime.workers import local_workers


class Report(NamedTuple):
    page: Path
    figures: int
    tables: int
    warning: str


def build_reports(experiments: Sequence[tuple[Results, Figures]], formats: Sequence[str] = ()) -> Iterator[Report]:
    """Each report is made in a hidden folder and then moved into place, so a stop leaves no half-written file.

    Any `formats` take the place of those that the settings name.
    """
    drawers = [module.__name__ for module in _modules(figures)]
    pool = local_workers(min(available_cores(), 4 * len(experiments) or 1))
    with ExitStack() as stack:
        drafts = [stack.enter_context(draft_folder(results.folder)) for results, _ in experiments]
        stack.enter_context(pool)
        drawing = [
            [pool.submit(_draw, results.folder, name, draft / FIGURES, settings, formats) for name in drawers]
            for (results, settings), draft in zip(experiments, drafts, strict=True)
        ]
        for (results, settings), draft, futures in zip(experiments, drafts, drawing, strict=True):
            warning = _warning(results)
            made = [table for module in _modules(tables) for table in _made(module, results.shown_as(settings))]
            for table in made:
                caption = f"{warning} {table.caption}".lstrip()
                replace(table, caption=caption, width_in=settings.width_in).save(draft / TABLES)
            values = {"manifest": results.manifest, "warning": warning, "verdicts": verdicts(results), "tables": made}
            pictures = [picture for future in futures for picture in future.result()]
            write_page("experiment.html", draft / REPORT, pictures=pictures, **values)
            for kept in install_plots(draft, results.folder):
                print(f"Your own or edited {kept.name} is kept as {kept}", file=sys.stderr)
            yield Report(results.folder / REPORT, len(pictures), len(made), warning)


def _warning(results: Results) -> str:
    counts = results.manifest.get("unfinished")
    return f"Unfinished: {counts['done']:,} of {counts['planned']:,} trials are done." if counts else ""


def _modules(package: ModuleType) -> list[ModuleType]:
    names = [file.name for file in pkgutil.iter_modules(package.__path__) if not file.name.startswith("_")]
    modules = [importlib.import_module(f"{package.__name__}.{name}") for name in names]
    return sorted(modules, key=lambda module: module.ORDER)


def _made(module: ModuleType, results: Results) -> Iterator[Any]:
    """The figures or tables of one file. Those of one output among several say which."""
    for view in results.by_output() if getattr(module, "EACH_OUTPUT", False) else [results]:
        for each in module.make(view):
            caption = f"Output {view.output}. {each.caption}"
            yield replace(each, name=f"{each.name}_{view.output}", caption=caption) if view.output else each


_read = functools.lru_cache(maxsize=1)(Results)


def _draw(folder: Path, drawer: str, target: Path, settings: Figures, formats: Sequence[str]) -> list[Picture]:
    with figure_style(settings):
        results, pictures = _read(folder).shown_as(settings), []
        for drawn in _made(importlib.import_module(drawer), results):
            if warning := _warning(results):
                drawn.figure.suptitle(f"{warning}\n{drawn.figure.get_suptitle()}".rstrip(), color="#b33a00")
            drawn.figure.set_figheight(settings.height_in or drawn.figure.get_figheight())
            pictures.append(drawn.save(target, formats or settings.file_formats()))
        return pictures
