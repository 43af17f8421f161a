"""The lasso (Tibshirani, 1996), along the least angle path."""

from sysid_cli.identifiers.sparse._selector import Selector


class Lasso(Selector):
    """The lasso path: LAR in which a term leaves when its weight reaches zero."""

    rule = "lasso"
