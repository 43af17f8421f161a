"""What a user may choose about a search, and how much work each level of effort buys."""

from typing import Literal, NamedTuple

from pydantic import Field

from sysid_cli.core.lags import MAX_LAG
from sysid_cli.core.options import Options


class Budget(NamedTuple):
    """Effort is counted in work and never in seconds, so that a seed gives the same model on a busy machine."""

    folds: tuple[int, int]  # of a short record, which can spare few rows for each, and of a long one
    search_rows: int  # candidates are compared on an excerpt of a longer record
    final_rows: int  # and the chosen ones are fitted on at most so many
    pool: int  # the most terms to choose from
    members: int  # the most models in a median
    work: float  # for a record of a thousand rows, in the units of `Trial.work`


BUDGETS = {
    "quick": Budget((4, 3), 6_000, 30_000, 500, 5, 2e9),
    "normal": Budget((5, 4), 18_000, 100_000, 2_000, 31, 10e9),
    "thorough": Budget((8, 6), 48_000, 300_000, 5_000, 61, 50e9),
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

    @property
    def budget(self) -> Budget:
        return BUDGETS[self.effort]
