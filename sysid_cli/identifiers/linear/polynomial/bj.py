"""Box-Jenkins: y = B(q)/F(q)·u + C(q)/D(q)·e (Box and Jenkins, Time Series Analysis, 1970)."""

from pydantic import Field

from sysid_cli.identifiers.linear._signals import Auto
from sysid_cli.identifiers.linear.polynomial._reduction import Poles, RatioIdentifier


class Bj(RatioIdentifier):
    """A transfer function for each input, and another for the noise. It is unbiased in closed loop too."""

    nc: Poles | Auto = Field(default="auto", description="The number of zeros of the noise model.")
    nd: Poles | Auto = Field(default="auto", description="The number of poles of the noise model.")

    def noise_orders(self) -> tuple[int | None, int | None]:
        return self.given("nc"), self.given("nd")
