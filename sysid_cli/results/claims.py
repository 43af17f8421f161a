"""What a config says that its results will show."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from sysid_cli.core.errors import OptionError, suggest
from sysid_cli.core.options import Options
from sysid_cli.results.naming import as_text, sweep_labels


class Claim(Options):
    """A comparison (`lower`, `than`) or a bound (`of`, with `at_most` or `at_least`)."""

    says: str = Field(description="The claim in words.")
    metric: str = Field(description="A column of the trials table, or samples_to_floor.")
    lower: str | None = Field(default=None, description="The identifier whose metric is said to be lower.")
    than: list[str] = Field(default=[], description="One rival or a list of them.")
    ratio: float | None = Field(default=None, gt=0, description="It is below this multiple of the rival's. Default: 1.")
    by_db: float | None = Field(
        default=None, ge=-300, le=300, description="The same as a margin in dB; negative allows it to be higher."
    )
    of: str | None = Field(default=None, description="The identifier whose metric is bounded.")
    at_most: float | None = Field(default=None, description="Upper bound, linear and not in dB.")
    at_least: float | None = Field(default=None, description="Lower bound, linear and not in dB.")
    statistic: Literal["mean", "median"] = Field(default="mean", description="Of the metric over runs.")
    where: dict[str, Any] = Field(
        default={}, description="A value or a list of values for some sweep keys. It is checked at each such point."
    )
    reproduced: bool = Field(
        default=True, description="false marks a claim that is refuted or undecided here. `verify` then exits with 0."
    )

    @field_validator("than", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        return given if isinstance(given, list) else [given]

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        comparison = [self.lower is not None, bool(self.than)]
        bound = [self.of is not None, self.at_most is not None or self.at_least is not None]
        margins = (self.ratio is not None) + (self.by_db is not None)
        if not ((all(comparison) and not any(bound)) or (all(bound) and not any(comparison) and not margins)):
            raise OptionError("needs either `lower` and `than`, or `of` with `at_most` or `at_least`.")
        if margins > 1:
            raise OptionError("`ratio` and `by_db` say the same thing: keep one.", "by_db")
        return self

    def largest_ratio(self) -> float:
        return self.ratio or 10 ** (-(self.by_db or 0.0) / 10)

    def located(self, sweep: dict[str, list[Any]]) -> Self:
        """The claim with `where` as lists of values as they stand in the tables.

        A value that the sweep lacks is left out, since `--set` can narrow a sweep. `verify` reports a claim
        that is left with no point.
        """
        where = {}
        for key, wanted in self.where.items():
            if key not in sweep:
                raise OptionError(f"'{key}' is not swept. {suggest(key, sweep)}", "where", key)
            texts = {as_text(each) for each in [wanted, *(wanted if isinstance(wanted, list) else [])]}
            pairs = zip(sweep[key], sweep_labels(sweep[key]), strict=True)
            where[key] = [label for value, label in pairs if {as_text(value), as_text(label)} & texts]
        return self.model_copy(update={"where": where})

    def applies_at(self, point: dict[str, Any]) -> bool:
        return all(point[key] in values for key, values in self.where.items())

    def check(self, labels: list[str], metrics: list[str]) -> None:
        if self.metric not in metrics:
            raise OptionError(f"unknown metric '{self.metric}'. {suggest(self.metric, metrics)}", "metric")
        for key, label in [("lower", self.lower), ("of", self.of), *(("than", rival) for rival in self.than)]:
            if label is not None and label not in labels:
                raise OptionError(f"there is no identifier '{label}'. {suggest(label, labels)}", key)
