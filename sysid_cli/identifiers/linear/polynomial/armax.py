"""ARMAX: A(q)·y = B(q)·u + C(q)·e (Åström and Bohlin, 1965)."""

from collections.abc import Iterator

from pydantic import Field

from sysid_cli.identifiers.linear._signals import Auto, Signals
from sysid_cli.identifiers.linear.polynomial._identifier import STRICTNESS, InitialGuess, Order, PolynomialIdentifier
from sysid_cli.identifiers.linear.polynomial._regression import regressed


class Armax(PolynomialIdentifier):
    """ARX with a moving average of past errors, for noise that passes through the plant's own dynamics."""

    na: Order | Auto = Field(default="auto", description="The number of past values of each output.")
    nc: Order | Auto = Field(default="auto", description="The number of an output's own past errors.")

    def starts(self, signals: Signals, output: str) -> Iterator[InitialGuess]:
        return regressed(self, signals, output, self.given("nc"), STRICTNESS)
