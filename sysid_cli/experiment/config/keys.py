"""The keys of a config file."""

from typing import Annotated, Any

from pydantic import Field

from sysid_cli.core.lags import Regressors
from sysid_cli.core.options import Options
from sysid_cli.experiment.config.scenario import Scenario
from sysid_cli.results.claims import Claim
from sysid_cli.results.presentation import Figures

MAX_RUNS = 100_000_000

Values = Annotated[list[Any], Field(min_length=1)]


class Tuning(Options):
    """How the settings under each identifier's `tune` are compared."""

    metric: str | None = Field(
        default=None,
        description="The metric to minimise. Default: steady_emse on fresh prequential runs, else one_step_mse.",
    )
    runs: int | None = Field(
        default=None,
        ge=1,
        le=MAX_RUNS,
        description="Runs for each setting, on seeds that are never reported. Default: 32, or 1 on a single record.",
    )
    validation: float = Field(
        default=0.25,
        gt=0,
        lt=1,
        description="Under holdout, or on a single record: the last share of the training rows, which scores them.",
    )
    refinements: int = Field(
        default=4, ge=0, le=10, description="How often the spacing of a range's values is halved around the best."
    )


class Setup(Scenario):
    """A config at one point of its sweep."""

    runs: int | None = Field(
        default=None, ge=1, le=MAX_RUNS, description="Monte Carlo runs. Default: 100, or 1 on a single record."
    )
    regressors: Regressors | None = Field(default=None, description="The lags. Each plant and data set has a default.")
    basis: dict[str, Any] | str | None = Field(
        default=None, description="The pool of terms, for every identifier that takes one and names none."
    )
    identifiers: dict[str, Any] = Field(
        min_length=1,
        description="For each label, a kind and its options, with its own `regressors` if wanted, and under "
        "`tune` the lists or ranges of values to choose from.",
    )
    tuning: Tuning = Field(default=Tuning(), description="How tuned settings are chosen.")

    def scenario(self) -> Scenario:
        values = {name: getattr(self, name) for name in Scenario.model_fields}
        values["input"] = None if self.data else self.signal()
        return Scenario.model_construct(**values)


class Extras(Options):
    """The keys that hold for the whole experiment."""

    title: str | None = Field(default=None, description="The heading of the report. Default: the file's name.")
    sweep: dict[str, Values] = Field(
        default={},
        description="Lists of values by dotted key. Every combination is run. `identifiers.*.OPTION` sets an "
        "option on each identifier that has it. The key `case` lists named sets of edits: {name: ..., KEY: VALUE}.",
    )
    claims: list[Claim] = Field(default=[], description="What `sysid verify` checks.")
    figures: Figures = Field(default=Figures(), description="How `sysid plot` draws figures and lays out tables.")


class Tune(Options):
    tune: dict[str, Values | dict[str, Any]] = Field(default={})  # a mapping is a range
