"""The seasonal naive forecast."""

from pydantic import Field

from sysid_cli.core.lags import MAX_LAG, Regressors
from sysid_cli.identifiers.naive._naive import Naive


class SeasonalNaive(Naive):
    """The baseline that repeats the latest known output from the same point of the season."""

    period: int = Field(ge=1, le=MAX_LAG, description="Samples in a season: 168 for a week of hourly data.")

    def regressors(self, given: Regressors) -> Regressors:
        # Lag 1 is `ahead` samples old, and the value to repeat is a whole number of seasons old.
        return Regressors(y=[1 + -given.ahead % self.period], ahead=given.ahead)
