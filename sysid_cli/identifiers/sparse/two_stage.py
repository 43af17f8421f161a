"""Two-stage least-squares selection: the backward stage of FB-LAR at level zero."""

from sysid_cli.identifiers.sparse._selector import Selector


class TwoStage(Selector):
    """FROLS, then a backward stage that swaps terms while the least-squares error falls."""

    rule = "least_squares"
    replaces = True
