"""`fit.yaml`: the config that repeats a fit."""

import contextlib
import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from pydantic import Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Record
from sysid_cli.data.files.columns import Choice
from sysid_cli.data.measured import as_sources, read_measurements
from sysid_cli.data.options import ReadOptions
from sysid_cli.data.source import Data
from sysid_cli.experiment.config.document import Document
from sysid_cli.runtime.files import replacing
from sysid_cli.search.settings import Settings

FORMAT_VERSION = 1
FILE_NAME = "fit.yaml"


class FitConfig(Settings):
    format: int = Field(default=FORMAT_VERSION, ge=1, le=FORMAT_VERSION, description="The version of this file.")
    data: Data = Field(description="The files and their columns.")


class FitArguments(NamedTuple):
    """The arguments of a fit."""

    data: Any
    y: list[Choice]
    u: list[Choice]
    options: ReadOptions
    settings: Settings

    def text(self, folder: Path) -> str:
        """The config, for a file in `folder`. Data that came from memory is stored there, so that it can name it."""
        sources = as_sources(self.data)
        block: dict[str, Any] = {"y": _one_or_list(self.y), "u": self.u, **self.options.plain()}
        if all(isinstance(source, str | os.PathLike) for source in sources):
            files = [_relative(Path(source), folder) for source in sources]
        else:
            records = [read_measurements(source, self.y, self.u, self.options).record for source in sources]
            first = records[0]
            files = [_store(record.renamed(first.outputs, list(first.inputs)), folder) for record in records]
            block = {"y": _one_or_list(list(first.outputs)), "u": list(first.inputs), "time": first.time_name}
            block["missing"] = self.options.missing
        lines = [f"# `sysid fit {FILE_NAME}` repeats this fit.", f"format: {FORMAT_VERSION}", "data:"]
        lines += [f"  {key}: {_yaml(value)}" for key, value in {"file": files, **block}.items() if value is not None]
        lines += [f"{key}: {_yaml(value)}" for key, value in self.settings.plain().items() if value not in (None, [])]
        return "\n".join(lines) + "\n"


def arguments_in(file: Path) -> dict[str, Any]:
    """What a config gives `fit`."""
    document = Document.read(file, "'data:'")
    if "identifiers" in document.data:
        raise InputError(f"{file} describes an experiment. Run it with `sysid run`.")
    config = document.validate(FitConfig, document.data)
    if config.data.file is None:
        raise document.error(("data",), "a fit needs a `file`, so that it is clear which rows it may learn from.")
    columns = {key: getattr(config.data, key) for key in ("y", "u", *ReadOptions.model_fields)}
    files = [file.parent / Path(name).expanduser() for name in config.data.file]
    return {"data": files, **columns, **{key: getattr(config, key) for key in Settings.model_fields}}


def moved(text: str, old: Path, new: Path) -> str:
    """A config's text, such that it finds the same files from another folder."""

    def rewritten(match: re.Match[str]) -> str:
        with contextlib.suppress(ValueError, TypeError):  # a line that was edited by hand stays as it is
            return match[1] + _yaml([_relative(old / name, new) for name in json.loads(match[2])])
        return match[0]

    return re.sub(r"(?m)^(  file: )(\[.*\])$", rewritten, text)


def _one_or_list(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _yaml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _relative(file: Path, folder: Path) -> str:
    file = file.parent.resolve() / file.name
    try:
        return Path(os.path.relpath(file, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return file.as_posix()


def _store(record: Record, folder: Path) -> str:
    """Writes only the columns and rows that the fit used, under a name that other data cannot take."""
    columns: dict[str, Any] = record.signals
    if record.time_name:
        skipped = 10 * np.searchsorted(record.breaks, np.arange(len(record)), side="right")
        clock = (np.arange(len(record)) + skipped) * (record.step or 1.0)
        columns[record.time_name] = clock if record.time is None else record.time
    content = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.table(columns), content)
    name = f"data-{hashlib.sha256(payload := content.getvalue()).hexdigest()[:12]}.parquet"
    with replacing(folder / name) as draft:
        draft.write_bytes(payload)
    return name
