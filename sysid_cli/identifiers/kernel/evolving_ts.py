"""The evolving Takagi-Sugeno model (Shafieezadeh-Abadeh and Kalhor, Evolving Systems 7, 2016)."""

from typing import Literal, Self

from pydantic import Field, model_validator

from sysid_cli.core.errors import OptionError
from sysid_cli.identifiers.kernel._model import KernelIdentifier
from sysid_cli.identifiers.kernel._settings import RuleSettings


class EvolvingTs(KernelIdentifier):
    """Fuzzy rules that online Gustafson-Kessel clustering adds and merges, with kernel RLS in each."""

    local: Literal["kernel", "linear"] = Field(default="kernel", description="The model in each rule.")
    shape: Literal["ellipse", "sphere"] = Field(default="ellipse", description="Of the clusters.")
    max_rules: int = Field(default=15, ge=1, le=200, description="With so many rules, no more are added.")
    radius: float = Field(
        default=0.7,
        ge=1e-100,
        le=1e100,
        description="The spread of a new rule, in standard deviations of the regressors.",
    )
    coverage: float = Field(
        default=0.99,
        ge=0.5,
        lt=1,
        description="A rule's ellipsoid holds this share of a Gaussian cloud. Three samples in a row outside all "
        "ellipsoids start a rule.",
    )
    merge_below: float | None = Field(
        default=None,
        ge=0,
        description="Two rules merge when their Bhattacharyya distance is below this. 0: never. The halves of one "
        "Gaussian cloud are 0.88 apart. Default: 1 for linear rules, and 0.3 for kernel rules, which lose centres.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.local == "linear" and self.trend == "none":
            raise OptionError(
                "with `local: linear` the trend is all that a rule has. Choose linear or constant.", "trend"
            )
        return self

    def structure(self) -> RuleSettings:
        spheres, kernels = self.shape == "sphere", self.local == "kernel"
        merge_below = (0.3 if kernels else 1.0) if self.merge_below is None else self.merge_below
        return RuleSettings(self.max_rules, self.radius, self.coverage, merge_below, spheres, kernels)
