"""A user's own Python file, named as a `kind`."""

import functools
import hashlib
import itertools
import linecache
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from sysid_cli.core.errors import OptionError

_LOADING = threading.RLock()  # a Dask worker has threads, and none may see a module that is half run


@dataclass(frozen=True)
class Plugin:
    """The source is read once, so that what was hashed is what runs, here and on every worker."""

    path: str
    source: bytes
    config_folder: str

    @classmethod
    def read(cls, path: Path, config_folder: Path = Path()) -> Self:
        try:
            return cls(str(path), path.read_bytes(), str(config_folder))
        except OSError as error:
            raise OptionError(f"cannot read {path}: {error.strerror}.", "kind") from error

    def digest(self, settings: dict[str, Any]) -> str:
        """A hash of the source, and of each file that the settings name or that stands in a folder they name.

        Only the plug-in knows where it looks for a file, so all the likely places count.
        """
        folders = (Path(), Path(self.config_folder), Path(self.path).parent)
        found = set()
        for text, folder in itertools.product(_texts(settings), folders):
            with suppress(OSError, ValueError, RuntimeError):  # most texts are no file's name
                path = folder / Path(text).expanduser()
                for file in filter(Path.is_file, path.iterdir() if path.is_dir() else [path]):
                    status = file.stat()
                    content = _file_digest(file.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                    found.add(repr((text, file.name, content)))
        return hashlib.sha256(self.source + "".join(sorted(found)).encode()).hexdigest()

    def load(self) -> ModuleType:
        with _LOADING:
            return self._module()

    def _module(self) -> ModuleType:
        # Copies in two folders are two modules, since each may read the files beside it.
        name = f"sysid_plugin_{hashlib.sha256(repr(self).encode()).hexdigest()[:16]}"
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            vars(module).update(__file__=self.path, __plugin__=self)
            linecache.checkcache(self.path)
            try:
                exec(compile(self.source, self.path, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                del sys.modules[name]
                raise OptionError(f"{self.path} raised {type(error).__name__}: {error}", "kind") from error
        return sys.modules[name]

    def construct(self, class_name: str, settings: dict[str, Any]) -> Any:
        return getattr(self.load(), class_name).model_construct(**settings)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str) and value:
        yield value


@functools.lru_cache(1024)
def _file_digest(file: Path, *version: int) -> str:
    """`version` serves the cache alone: the points of a sweep share one reading, until the file changes."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def plugin_of(definition: Any) -> Plugin | None:
    """The user's file that defines this class or function, if one does."""
    return getattr(sys.modules.get(definition.__module__), "__plugin__", None)
