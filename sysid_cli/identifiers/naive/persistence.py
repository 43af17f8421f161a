"""The persistence forecast."""

from sysid_cli.core.lags import Regressors
from sysid_cli.identifiers.naive._naive import Naive


class Persistence(Naive):
    """The baseline that repeats the latest known output."""

    def regressors(self, given: Regressors) -> Regressors:
        return Regressors(y=[1], ahead=given.ahead)
