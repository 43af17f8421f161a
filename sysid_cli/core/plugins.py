"""A user's own Python file, named as a `kind`."""

import hashlib
import linecache
import sys
import threading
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

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(str(path), path.read_bytes())
        except OSError as error:
            raise OptionError(f"cannot read {path}: {error.strerror}.", "kind") from error

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source).hexdigest()

    def load(self) -> ModuleType:
        with _LOADING:
            return self._module()

    def _module(self) -> ModuleType:
        name = f"sysid_plugin_{self.digest[:16]}"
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


def plugin_of(definition: Any) -> Plugin | None:
    """The user's file that defines this class or function, if one does."""
    return getattr(sys.modules.get(definition.__module__), "__plugin__", None)
