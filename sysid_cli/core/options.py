"""Validated, frozen settings. One definition gives the YAML keys, their checks and their docs."""

import functools
import importlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationInfo, model_validator

from sysid_cli.core.errors import OptionError, suggest
from sysid_cli.core.plugins import Plugin, plugin_of


class Options(BaseModel):
    """Settings that refuse unknown keys, NaN, and `true` where a number belongs."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="wrap")
    @classmethod
    def _validate(cls, given: Any, handler: Callable[[Any], Self], info: ValidationInfo) -> Self:
        return cls._build(given, handler, info)

    @classmethod
    def _build(cls, given: Any, handler: Callable[[Any], Self], info: ValidationInfo) -> Self:
        if isinstance(given, dict):
            for key, value in given.items():
                if key not in cls.model_fields:
                    raise OptionError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}", key)
                # pydantic would quietly read `true` as 1.
                if _holds_bool(value) and "bool" not in str(cls.model_fields[key].annotation):
                    raise OptionError("true and false are not valid here.", key)
        return handler(given)

    def plain(self) -> dict[str, Any]:
        """Every setting, defaults included, as JSON data that validates to these options again."""
        return {name: plain(getattr(self, name)) for name in type(self).model_fields}


def as_list(given: Any) -> Any:
    """Lets a single name or number stand for a list of one."""
    return [given] if isinstance(given, str | int) else given


class Kind(Options):
    """One of a family of alternatives, which YAML picks by name: `{kind: ar1, pole: 0.8}`, or `white`.

    A direct subclass is a family. If it names a `package`, its kinds are the files in that package
    and its folders, so a kind keeps its name wherever its file stands. Otherwise they are its
    subclasses, with their names in snake case. A user's own file can be a kind of any family.
    """

    tag: ClassVar[str] = "kind"
    package: ClassVar[str | None] = None

    @classmethod
    def kinds(cls) -> list[str]:
        if cls.package is None:
            return [member.kind() for member in cls.__subclasses__() if not plugin_of(member)]
        return list(_modules_in(cls.package))

    @classmethod
    def kind(cls) -> str:
        if plugin := plugin_of(cls):
            return f"./{Path(plugin.path).name}"
        if cls.package is not None:
            return cls.__module__.rpartition(".")[2]
        return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def find(cls, kind: str, folder: Path = Path()) -> type[Self]:
        """The member of this family called `kind`. A user's file is looked for in `folder`."""
        if kind.endswith(".py"):
            module = Plugin.read(folder / kind, folder).load()
        elif kind not in cls.kinds():
            raise OptionError(f"unknown {cls.tag} '{kind}'. {suggest(kind, cls.kinds())}", cls.tag)
        elif cls.package is None:
            return next(member for member in cls.__subclasses__() if member.kind() == kind)
        else:
            module = importlib.import_module(_modules_in(cls.package)[kind])
        classes = [value for value in vars(module).values() if isinstance(value, type)]
        members = [each for each in classes if issubclass(each, cls) and each.__module__ == module.__name__]
        if len(members) != 1:
            raise OptionError(f"{kind} must define one {cls.__name__} class, not {len(members)}.", cls.tag)
        return members[0]

    @classmethod
    def _build(cls, given: Any, handler: Callable[[Any], Self], info: ValidationInfo) -> Self:
        if Kind not in cls.__bases__ or isinstance(given, cls):
            return super()._build(given, handler, info)
        settings = {cls.tag: given} if isinstance(given, str) else given
        if not isinstance(settings, dict) or cls.tag not in settings:
            raise OptionError(f"needs a '{cls.tag}', one of: {', '.join(cls.kinds())}.")
        member = cls.find(str(settings[cls.tag]), config_folder(info))
        rest = {key: value for key, value in settings.items() if key != cls.tag}
        return member.model_validate(rest, context=info.context)

    def plain(self) -> dict[str, Any]:
        return {self.tag: self.kind(), **self._digest, **super().plain()}

    @functools.cached_property
    def _digest(self) -> dict[str, str]:
        """Makes results follow edits to a user's files. It is taken once, so that it holds for a whole run."""
        plugin = plugin_of(type(self))
        return {"sha256": plugin.digest(Options.plain(self))} if plugin else {}

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A user's class travels to workers with its source, since they may not have the file."""
        if plugin := plugin_of(type(self)):
            return plugin.construct, (type(self).__name__, dict(self))
        return super().__reduce_ex__(protocol)


def config_folder(info: ValidationInfo) -> Path:
    """The folder that paths in the options being validated are relative to."""
    return Path((info.context or {}).get("folder", "."))


def plain(value: Any) -> Any:
    if isinstance(value, Options):
        return value.plain()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


@functools.cache
def _modules_in(package: str) -> dict[str, str]:
    """The module of each kind. None is imported, since a command needs few of them."""
    folder = Path(importlib.import_module(package).__path__[0])
    files = sorted(folder.rglob("[!_.]*.py"), key=lambda file: file.stem)
    return {file.stem: ".".join([package, *file.relative_to(folder).with_suffix("").parts]) for file in files}


def _holds_bool(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, list) and any(map(_holds_bool, value)))
