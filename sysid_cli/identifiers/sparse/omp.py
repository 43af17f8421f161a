"""Orthogonal matching pursuit (Pati, Rezaiifar and Krishnaprasad, 1993)."""

from sysid_cli.identifiers.sparse._selector import Selector


class Omp(Selector):
    """Orthogonal matching pursuit: each step adds the term that correlates most with the least-squares residual."""

    rule = "matching_pursuit"
