"""Forward regression with orthogonal least squares (Chen, Billings and Luo, 1989)."""

from sysid_cli.identifiers.sparse._selector import Selector


class Frols(Selector):
    """Forward selection: each step adds the term that lowers the least-squares error most."""

    rule = "least_squares"
