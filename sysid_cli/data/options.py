"""What a user may say about how a file is read. Configs, commands and Python share these keys."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Self, TypedDict

from pydantic import Field, ValidationError, field_validator

from sysid_cli.core.errors import InputError
from sysid_cli.core.options import Options

SECONDS = {"": 1.0, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86_400.0}


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions`, as the keywords of a function."""

    time: str | int | None
    rows: str | None
    missing: str | float | Sequence[str | float] | None
    decimal: Literal[".", ","] | None
    date_format: str | None
    resample: str | float | None


class ReadOptions(Options):
    time: int | str | None = Field(default=None, description="A column of dates or times. No lag spans a jump in it.")
    rows: str | None = Field(default=None, description="Read only rows A:B of each file: from 0, with B excluded.")
    missing: tuple[str, ...] | None = Field(
        default=None, description="Values that mark a missing sample. `none` keeps numbers such as -999 as data."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark, if the file leaves doubt.")
    date_format: str | None = Field(default=None, description="How the times are written, such as `%d/%m/%Y %H:%M`.")
    resample: float | None = Field(
        default=None, gt=0, description="Hold inputs and average outputs onto an even grid of this step."
    )

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls(**given)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = str(problem.get("ctx", {}).get("error", problem["msg"] + "."))
            raise InputError(": ".join([*map(str, problem["loc"][:1]), cause])) from error

    @field_validator("missing", mode="before")
    @classmethod
    def _as_texts(cls, given: Any) -> Any:
        values = given if isinstance(given, list | tuple) else [given]
        return tuple(str(value).strip() for value in values if value is not None) or None

    @field_validator("resample", mode="before")
    @classmethod
    def _in_seconds(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        match = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?([a-z]*)", given.strip().lower())
        if not match or match[2] not in SECONDS:
            raise InputError(f"'{given}' is not a step. Write a number, or one with a unit: 20ms, 5s, 15min, 1h, 1d.")
        return float(match[1]) * SECONDS[match[2]]
