"""The sparse models of all outputs as one system, which knows how certain its weights are."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sysid_cli.core.narx import Narx
from sysid_cli.core.notation.equation import CONSTANT, Equation
from sysid_cli.core.record import Array
from sysid_cli.core.system import Parameter
from sysid_cli.identifiers.sparse._model import SparseModel

MOST_WEIGHTS = 300  # whose covariance is saved: it then takes 2 MB


@dataclass(frozen=True)
class SparseSystem(Narx):
    models: tuple[SparseModel, ...]
    # The covariance of θ, or what computes it: that takes longer than least squares, and most fits never need it.
    spread: Array | Callable[[], Array] | None = field(default=None, repr=False, compare=False)

    def with_state(self, state: dict[str, Any]) -> Self:
        """With any covariance that was saved."""
        if state.get("covariance") is None:
            return self
        return replace(self, spread=np.array(state["covariance"], float).reshape(len(self.theta), len(self.theta)))

    @cached_property
    def covariance(self) -> Array | None:
        spread = self.spread
        if callable(spread):
            spread = spread() if len(self.theta) <= MOST_WEIGHTS else None
        return spread if spread is not None and np.isfinite(spread).all() else None

    def with_standard_errors(self) -> Self:
        """Each model's come from the covariance, where that is known."""
        if self.covariance is None:
            return self
        cuts = np.cumsum([len(model.weights) for model in self.models])[:-1]
        pairs = zip(self.models, np.split(np.sqrt(np.abs(self.covariance.diagonal())), cuts), strict=True)
        return replace(self, models=tuple(replace(m, standard_errors=own) for m, own in pairs), spread=self.covariance)

    def parameters(self) -> list[Parameter]:
        return term_weights([model.equation() for model in self.with_standard_errors().models])

    def state(self) -> dict[str, Any]:
        saved = self.covariance is not None and len(self.covariance) <= MOST_WEIGHTS
        return Narx.state(self.with_standard_errors()) | {
            "covariance": np.asarray(self.covariance).tolist() if saved else None
        }


def term_weights(equations: list[Equation]) -> list[Parameter]:
    """Each under its term's name, after the output's if there are several."""
    return [
        Parameter(
            f"{each.output}: " * (len(equations) > 1) + ("constant" if term.name == CONSTANT else term.name),
            term.weight,
            term.standard_error,
        )
        for each in equations
        for term in each.terms
    ]
