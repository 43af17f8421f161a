"""Output error: y = B(q)/F(q)·u + e (Ljung, System Identification, section 4.2)."""

from sysid_cli.identifiers.linear.polynomial._reduction import RatioIdentifier


class Oe(RatioIdentifier):
    """A transfer function for each input, fitted in free run. No noise biases it in open loop, but feedback does."""

    coloured = True
