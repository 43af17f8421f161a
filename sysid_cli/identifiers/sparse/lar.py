"""Least angle regression (Efron, Hastie, Johnstone and Tibshirani, 2004)."""

from sysid_cli.identifiers.sparse._selector import Selector


class Lar(Selector):
    """Least angle regression: a term joins when it correlates with the residual as much as the chosen ones."""

    rule = "least_angle"
