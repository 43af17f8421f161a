"""A config as the user wrote it, which can be edited by key and still say where each value came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from sysid_cli.core.errors import InputError, MissingData, OptionError
from sysid_cli.core.options import Options
from sysid_cli.data.files.text import read_text
from sysid_cli.experiment.config.yaml_text import MAX_BYTES, MAX_DEPTH, Key, parse


@dataclass(frozen=True)
class Document:
    file: Path
    text: str
    data: dict[str, Any]
    lines: dict[Key, int]
    # Each edited key, with the key that its value came from or the command-line flag that set it.
    edits: tuple[tuple[Key, Key | str], ...] = ()

    @classmethod
    def read(cls, file: Path, keys: str = "'plant:' and 'identifiers:'") -> Self:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"{file} is too large for a config: the limit is {MAX_BYTES:,} bytes. List fewer values.")
        text = read_text(file)
        data, lines = parse(text, str(file))
        if not isinstance(data, dict):
            raise InputError(f"{file} is not a config: it needs keys such as {keys}.")
        return cls(file, text, data, lines)

    @classmethod
    def of_call(cls, name: str) -> Self:
        """An empty one, which words the errors in a call's arguments as for a config."""
        return cls(Path(name), "", {}, {})

    def get(self, path: Key) -> Any:
        value: Any = self.data
        for part in path:
            value = _child(value, part)
        return value

    def key(self, dotted: str, under: Key = ()) -> Key:
        """The path that `a.b.c` names. A label that has dots of its own is matched whole."""
        path, parts = under, dotted.split(".")
        if len(parts) > MAX_DEPTH:
            raise InputError(f"{self.file}: the key {dotted[:40]}... has more than {MAX_DEPTH} parts.")
        while parts:
            here = self.get(path)
            known = [n for n in range(len(parts), 0, -1) if _child(here, ".".join(parts[:n])) is not None]
            taken = known[0] if known else 1
            part, parts = ".".join(parts[:taken]), parts[taken:]
            path += (int(part) if isinstance(here, list) and part.isdecimal() else part,)
        return path

    def with_value(self, path: Key, value: Any, origin: Key | str) -> Self:
        edited = replace(self, edits=(*self.edits, (path, origin)))
        with edited.blaming(path):
            return replace(edited, data=_replaced(self.data, path, value))

    def validate[Validated: Options](self, kind: type[Validated], given: Any, path: Key = ()) -> Validated:
        """Validates what stands at `path`."""
        try:
            return kind.model_validate(given, context={"folder": self.file.parent})
        except ValidationError as error:
            # Where several types are allowed, the one that got furthest is the one that the user meant.
            problems = [_describe(detail, given) for detail in error.errors()]
            alike = [each for each in problems if each[0][:1] == problems[0][0][:1]]
            where, message = max(alike, key=lambda each: len(each[0]))
            causes = [detail.get("ctx", {}).get("error") for detail in error.errors()]
            raise self.error((*path, *where), message, *causes) from error

    @contextmanager
    def blaming(self, path: Key) -> Iterator[None]:
        """Gives bad input found in the block the place of `path`."""
        try:
            yield
        except InputError as error:
            raise self.error((*path, *getattr(error, "path", ())), str(error), error) from error

    def error(self, path: Key, message: str, *causes: object) -> InputError:
        name = ".".join(map(str, path))
        kind = MissingData if any(isinstance(cause, MissingData) for cause in causes) else InputError
        return kind(f"{self.file}{self._place(path)}: {name}{': ' if name else ''}{message}")

    def _place(self, path: Key) -> str:
        for edited, origin in reversed(self.edits):
            if path[: len(edited)] == edited:
                if isinstance(origin, str):
                    return f", {origin}"
                path = (*origin, *path[len(edited) :])
        while path and path not in self.lines:
            path = path[:-1]
        return f", line {self.lines[path]}" if path else ""


def _child(parent: Any, part: str | int) -> Any:
    if isinstance(parent, list) and isinstance(part, int) and part < len(parent):
        return parent[part]
    return parent.get(part) if isinstance(parent, dict) else None


def _replaced(parent: Any, path: Key, value: Any, tag: str = "kind") -> Any:
    """A copy of `parent` with `value` at `path`. What is not on the path is shared."""
    if not path:
        return value
    part = path[0]
    child = _replaced(_child(parent, part), path[1:], value, "protocol" if part == "evaluate" else "kind")
    if isinstance(parent, list) and isinstance(part, int) and part < len(parent):
        return [*parent[:part], child, *parent[part + 1 :]]
    if isinstance(parent, str):
        parent = {tag: parent}  # `plant: hong` is short for `plant: {kind: hong}`
    if not isinstance(parent, dict | None):
        raise InputError(f"there is nothing that could hold '{part}'.")
    return {**(parent or {}), part: child}


def _describe(detail: Any, given: Any) -> tuple[Key, str]:
    """The path and the wording of one of pydantic's errors."""
    path: Key = ()
    for part in detail["loc"]:
        # The other parts name a branch of a union.
        if (isinstance(given, dict) and part in given) or (isinstance(given, list) and isinstance(part, int)):
            path, given = (*path, part), given[part]
    cause = detail.get("ctx", {}).get("error")
    if cause is not None:
        return (*path, *(cause.path if isinstance(cause, OptionError) else ())), str(cause)
    if detail["type"] == "missing":
        return path, f"'{detail['loc'][-1]}' is missing."
    wanted = "should be a mapping of keys to values" if detail["type"] in ("model_type", "dict_type") else ""
    wanted = wanted or detail["msg"].removeprefix("Input ").partition(", unable to")[0]
    return path, f"{wanted}, not {'empty' if detail['input'] is None else repr(detail['input'])[:60]}."
