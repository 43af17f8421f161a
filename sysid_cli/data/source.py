"""The `data` block of a config."""

import functools
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from sysid_cli.core.errors import InputError, OptionError, suggest
from sysid_cli.core.lags import Regressors
from sysid_cli.core.options import as_list, config_folder
from sysid_cli.core.record import Record
from sysid_cli.data.datasets import DATASETS
from sysid_cli.data.downloads import file_digest
from sysid_cli.data.options import ReadOptions

KEPT = 32  # records that stay in memory, so that the points of a sweep share one reading


@dataclass(frozen=True, eq=False)
class Loaded:
    record: Record
    digest: str  # of the values that were read
    sources: list[dict[str, str]]  # each file's name and SHA-256
    account: tuple[str, ...] = ()  # sentences that say what was read from users' files, and what was left out


class Data(ReadOptions):
    """Measurements: columns of your own files, or a public data set."""

    file: list[str] | None = Field(
        default=None, min_length=1, description="A file, relative to the config, or a list of separate recordings."
    )
    dataset: str | None = Field(default=None, description="A public data set, in place of all the other keys.")
    y: list[int | str] = Field(default=[], description="The output column or columns, by name or by number from 1.")
    u: list[int | str] = Field(default=[], description="The input columns. A time series has none.")
    # Read when the config is, and pickled with it, since a worker may have no access to the file.
    _loaded: Loaded = PrivateAttr()

    _lists = field_validator("file", "y", "u", mode="before")(as_list)

    @model_validator(mode="after")
    def _load(self, info: ValidationInfo) -> Self:
        if hasattr(self, "_loaded"):  # pydantic checks an instance again when it is put into other options
            return self
        if self.dataset is not None:
            for key in ("file", "y", "u", *ReadOptions.model_fields):
                if getattr(self, key):
                    raise OptionError("does not go with `dataset`. To choose its rows, use `evaluate`.", key)
            if self.dataset not in DATASETS:
                raise OptionError(f"unknown data set. {suggest(self.dataset, DATASETS)}", "dataset")
            self._loaded = _dataset(self.dataset, os.environ.get("SYSID_DATA"))
        elif self.file is None or not self.y:
            raise InputError("needs a `file` and its output column `y`, or a `dataset`.")
        else:
            paths = tuple(config_folder(info) / Path(name).expanduser() for name in self.file)
            self._loaded = _files(
                paths, tuple(self.y), tuple(self.u), self.read_options(), tuple(map(file_version, paths))
            )
        return self

    @property
    def loaded(self) -> Loaded:
        return self._loaded

    @property
    def record(self) -> Record:
        return self._loaded.record

    def read_options(self) -> ReadOptions:
        return ReadOptions(**{key: getattr(self, key) for key in ReadOptions.model_fields})

    def regressors(self) -> Regressors:
        usual = {"y": [1, 2], "u": [0, 1, 2] if self.u else []}
        return Regressors.model_validate(DATASETS[self.dataset].lags if self.dataset else usual)

    def usual_split(self) -> dict[str, Any]:
        return DATASETS[self.dataset].split() if self.dataset else {}


@functools.lru_cache(KEPT)
def _dataset(name: str, folder: str | None) -> Loaded:
    digest = _digest(record := DATASETS[name].record())
    sources = [{"name": file.name, "sha256": file.sha256} for file in DATASETS[name].files]
    return Loaded(record, digest, sources or [{"name": name, "sha256": digest}])


@functools.lru_cache(KEPT)
def _files(paths: tuple[Path, ...], y: Any, u: Any, options: ReadOptions, versions: Any) -> Loaded:
    """`versions` serves the cache alone: a file that has changed is read again."""
    from sysid_cli.data.files.tables import split_tab
    from sysid_cli.data.measured import read_measurements

    record, account, _ = read_measurements(paths, list(y), list(u), options)
    sources = [{"name": path.name, "sha256": file_digest(split_tab(path)[0])} for path in paths]
    return Loaded(record, _digest(record), sources, tuple(account))


def file_version(path: Path) -> tuple[int, ...]:
    from sysid_cli.data.files.tables import split_tab

    file = split_tab(path)[0]
    if not file.exists():
        return ()
    status = file.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(record: Record) -> str:
    digest = hashlib.sha256(repr((record.outputs, list(record.inputs), record.breaks)).encode())
    for values in (record.y, *record.inputs.values(), *([] if record.time is None else [record.time])):
        digest.update(np.ascontiguousarray(values).view(np.uint8).data)
    return digest.hexdigest()
