"""Forward and backward least angle regression (Zhang and Li, Automatica 53, 2015)."""

from sysid_cli.identifiers.sparse._selector import Selector


class FbLar(Selector):
    """LAR, then a backward stage that swaps terms for more significant ones. The weights stay least-angle."""

    rule = "least_angle"
    replaces = True
