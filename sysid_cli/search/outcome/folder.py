"""The folder that a fit writes. What it finds there under its own names is set aside, never destroyed."""

import itertools
import tempfile
from pathlib import Path

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Record
from sysid_cli.evaluation.residuals import Correlation
from sysid_cli.fitted import saving
from sysid_cli.fitted.model import FittedModel
from sysid_cli.results.format import EARLIER, FIGURES, MANIFEST, PIECES
from sysid_cli.runtime.locks import locked
from sysid_cli.search.finishing import Findings
from sysid_cli.search.outcome import config

# Figures that not every fit has.
OCCASIONAL = ("close_up", "overlay", "step", "bode", "bode_phase", "poles", "static_curve")


def check_folder(folder: Path) -> None:
    """Fails now, and not after the search, if the results could not be written."""
    if (folder / MANIFEST).exists() or (folder / PIECES).exists():
        raise InputError(f"{folder} holds an experiment's results. Give another --out.")
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Give another --out.") from error


def write_folder(
    folder: Path,
    model: FittedModel,
    findings: Findings,
    record: Record,
    tests: list[Correlation],
    arguments: config.FitArguments,
) -> None:
    from sysid_cli.search.outcome.report import write_report  # a fit that is not saved is spared matplotlib

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", suffix=".draft", dir=folder) as name:
        draft, config_text = Path(name), arguments.text(folder)
        model.save(draft / saving.FILE_NAME)
        (draft / config.FILE_NAME).write_text(config_text, "utf-8")
        write_report(draft, model, findings, record, tests, config_text)
        new = sorted(file.relative_to(draft) for file in draft.rglob("*") if file.is_file())
        with locked(folder / ".fit.lock"):
            own = {*new, *(Path(FIGURES, f"{name}.png") for name in OCCASIONAL)}
            old = sorted(file for file in own if (folder / file).exists())
            if any(file not in new or (folder / file).read_bytes() != (draft / file).read_bytes() for file in old):
                _set_aside(folder, old)
            for file in new:
                (folder / file).parent.mkdir(exist_ok=True)
                (draft / file).replace(folder / file)


def earlier_fits(folder: Path) -> set[Path]:
    return set((folder / EARLIER).glob("*/"))


def _set_aside(folder: Path, files: list[Path]) -> None:
    kept = next(path for n in itertools.count(1) if not (path := folder / EARLIER / str(n)).exists())
    for file in files:
        (kept / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).rename(kept / file)
    if (config_file := kept / config.FILE_NAME).exists():
        text = config_file.read_bytes().decode(errors="surrogateescape")
        config_file.write_bytes(config.moved(text, folder, kept).encode(errors="surrogateescape"))
