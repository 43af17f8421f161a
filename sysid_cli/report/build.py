"""Makes every figure and table that applies to some results, and their page."""

import functools
import importlib
import pkgutil
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import matplotlib

from sysid_cli.core.workers import available_cores, local_workers
from sysid_cli.report import figures, tables
from sysid_cli.report.page import write_page
from sysid_cli.report.plate import STYLE, Picture
from sysid_cli.results.format import FIGURES, REPORT, TABLES
from sysid_cli.results.stored import Results
from sysid_cli.results.verdicts import verdicts


class Report(NamedTuple):
    page: Path
    figures: int
    tables: int


def build_reports(experiments: Sequence[Results], formats: Sequence[str] = ("png",)) -> Iterator[Report]:
    drawers = [module.__name__ for module in _modules(figures)]
    with local_workers(min(available_cores(), 4 * len(experiments))) as pool:
        drawing = [[pool.submit(_draw, each.folder, name, formats) for name in drawers] for each in experiments]
        for results, futures in zip(experiments, drawing, strict=True):
            sheets = [sheet for module in _modules(tables) for sheet in module.make(results)]
            for sheet in sheets:
                sheet.save(results.folder / TABLES)
            judged = verdicts(results)
            pictures = [picture for future in futures for picture in future.result()]
            page = results.folder / REPORT
            write_page(
                "experiment.html", page, manifest=results.manifest, verdicts=judged, pictures=pictures, sheets=sheets
            )
            yield Report(page, len(pictures), len(sheets))


def _modules(package: ModuleType) -> list[ModuleType]:
    names = [file.name for file in pkgutil.iter_modules(package.__path__) if not file.name.startswith("_")]
    modules = [importlib.import_module(f"{package.__name__}.{name}") for name in names]
    return sorted(modules, key=lambda module: module.ORDER)


_read = functools.lru_cache(maxsize=1)(Results)


def _draw(folder: Path, drawer: str, formats: Sequence[str]) -> list[Picture]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        plates = importlib.import_module(drawer).make(_read(folder))
        return [plate.save(folder / FIGURES, formats) for plate in plates]
