"""The options of kernel RLS, alone or in rules."""

from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import StreamingIdentifier
from sysid_cli.core.lags import Column

MAX_BUDGET = 3000
MAX_REGRESSORS = 1000
MAX_BYTES = 8e9
LEAST_RIDGE = 1e-9


class RuleSettings(NamedTuple):
    """How rules come and go."""

    max_rules: int = 1
    radius: float = 1.0
    coverage: float = 0.99
    merge_below: float = 0.0
    spheres: bool = False
    kernels: bool = True


class KernelSettings(StreamingIdentifier):
    fits_at_random = False

    width: float | None = Field(
        default=None,
        ge=1e-100,
        le=1e100,
        description="σ of the Gaussians at the start, in standard deviations of the regressors. "
        "Default: the square root of their number.",
    )
    adapt_width: bool = Field(default=True, description="Tune σ by Gauss-Newton steps while learning.")
    regularization: float | None = Field(
        default=None,
        ge=LEAST_RIDGE,
        le=1e9,
        description="The ridge: about the variance of the noise over that of the nonlinear part. "
        "Default: tuned like σ, from 0.03.",
    )
    threshold: float = Field(
        default=0.0003,
        ge=0,
        description="A sample becomes a centre only if its weighted error is at least this many standard "
        "deviations of the output. 0 leaves the choice to `dependence`.",
    )
    dependence: float = Field(
        default=1e-8,
        ge=0,
        lt=1,
        description="A sample becomes a centre only if the centres leave more than this share of its Gaussian "
        "unexplained (approximate linear dependence). 0 leaves the choice to `threshold`.",
    )
    budget: int = Field(
        default=100, ge=1, le=MAX_BUDGET, description="The most centres (in each rule). Then the least useful leaves."
    )
    forgetting: float = Field(
        default=1.0, gt=0, le=1, description="λ: where new samples arrive, the memory is about 1/(1 − λ) of them."
    )
    follow_jumps: bool = Field(
        default=True, description="Take a sudden error, far beyond the usual, as a shift of the trend's constant."
    )
    trend: Literal["linear", "constant", "none"] = Field(
        default="linear", description="What is fitted beside the Gaussians. With none, the model is 0 far from data."
    )
    scale: bool = Field(
        default=True, description="Divide each regressor by its spread so far. With false, lengths are in your units."
    )

    forgets_to_prior: ClassVar[bool] = False

    def structure(self) -> RuleSettings:
        return RuleSettings()

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        structure = self.structure()
        room = len(columns) + self.budget * structure.kernels + 2
        return 8 * structure.max_rules * (3 * room**2 + 3 * room * len(columns))

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if len(columns) > MAX_REGRESSORS:
            raise InputError(f"it takes at most {MAX_REGRESSORS:,} regressors, not {len(columns):,}. Use fewer lags.")
        if (size := self.memory(columns, rows)) > MAX_BYTES:
            raise InputError(f"its rules could take {size / 1e9:.0f} GB. Lower `budget` or `max_rules`.")
