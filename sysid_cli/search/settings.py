"""What a user may choose about a search, and how much work each level of effort buys."""

import os
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field, field_validator

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import MAX_LAG
from sysid_cli.core.options import Options
from sysid_cli.experiment.config.document import Document
from sysid_cli.experiment.config.yaml_text import parse


class Budget(NamedTuple):
    """Effort is counted in work and never in seconds, so that a seed gives the same model on a busy machine."""

    folds: tuple[int, int]  # of a short record, which can spare few rows for each, and of a long one
    search_rows: int  # candidates are compared on an excerpt of a longer record
    final_rows: int  # and the chosen ones are fitted on at most so many
    pool: int  # the most terms to choose from
    members: int  # the most models in a median
    work: float  # for a record of a thousand rows, in the units of `Trial.work`
    growth: float  # the `work` of a state-space network that is grown on a long record


BUDGETS = {
    "quick": Budget((4, 3), 6_000, 30_000, 500, 5, 2e9, 12),
    "normal": Budget((5, 4), 18_000, 100_000, 2_000, 31, 10e9, 80),
    "thorough": Budget((8, 6), 48_000, 300_000, 5_000, 61, 50e9, 500),
}


class Settings(Options):
    horizon: int | None = Field(
        default=None,
        ge=1,
        le=MAX_LAG,
        description="Rank by the error of runs of this many steps. Default: a free run, or one step without inputs.",
    )
    effort: Literal["quick", "normal", "thorough"] = Field(default="normal", description="How much to try.")
    seed: int = Field(default=1, ge=0, description="Fixes every random number.")
    model: list[str | dict[str, Any]] = Field(
        default=[], description="Families, kinds or identifier blocks to which the search is narrowed."
    )

    @field_validator("model", mode="before")
    @classmethod
    def _blocks(cls, given: Any) -> Any:
        specs = [] if given is None else given if isinstance(given, list | tuple) else [given]
        return [_block(os.fspath(spec)) if isinstance(spec, str | os.PathLike) else spec for spec in specs]

    @property
    def budget(self) -> Budget:
        return BUDGETS[self.effort]


def _block(text: str) -> Any:
    """A name stays as it is. A block is read from its text or its file."""
    if not text.lower().endswith((".yaml", ".yml")):
        return parse(text, "--model")[0]
    if not Path(text).is_file():
        raise InputError(f"--model: there is no file {text}.")
    document = Document.read(Path(text), "'kind:' and that kind's options")
    if "kind" not in document.data:
        raise document.error((), "needs a 'kind' at its top level, as in `kind: ode`.")
    if str(document.data["kind"]) in SystemIdentifier.kinds():  # only here can an error name its line
        options = {key: value for key, value in document.data.items() if key != "regressors"}
        document.validate(SystemIdentifier, options)  # type: ignore[type-abstract]
    return document.data
