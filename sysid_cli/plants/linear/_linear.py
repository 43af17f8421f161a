"""What plants with a linear core share: drifting weights, and static curves before and after them."""

import functools
import re
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import AfterValidator, Field

from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.record import Array, Truth, WeightSpan
from sysid_cli.data.filtering import convolve, with_history
from sysid_cli.plants.linear._drift import Drift, Fresh, Spans


class DriftingPlant(Plant):
    drift: Drift | None = Field(
        default=None, description="random_walk, abrupt, flip or shift; stationary if not given."
    )

    def respond(self, u: Array, first: Array, fresh: Fresh, rng: np.random.Generator) -> Truth:
        """The convolution of u with weights that start as `first`."""
        if self.drift is None:
            return Truth(convolve(first, u), weights=first[None])
        spans: Spans = self.drift.spans(first, fresh, len(u), rng)
        return Truth(np.concatenate([_output(span, u) for span in spans()]), weights=spans)

    def drifts_at_random(self) -> bool:
        return self.drift is not None and self.drift.kind() not in ("flip", "shift")

    def _own_changes(self, samples: int) -> int | None:
        return self.drift.moment(samples) if self.drift else None


def _output(span: WeightSpan, u: Array) -> Array:
    samples, weights = span
    if len(weights) == 1:
        return convolve(weights[0], u, samples)
    taps = weights.shape[1]
    return np.einsum("ij,ij->i", sliding_window_view(with_history(u, samples, taps - 1), taps)[:, ::-1], weights)


def with_norm(weights: Array, norm: float) -> Array:
    return weights * (norm / np.sqrt(weights @ weights))


@functools.lru_cache(64)
def _as_plant(curve: str) -> Plant:
    """A curve is an equation with no memory."""
    from sysid_cli.plants._expression import parse_all
    from sysid_cli.plants.equation import EquationPlant

    text = f"{curve}(x)" if curve.isidentifier() and curve != "x" else curve
    if re.search(r"[\[=]", text) or not re.search(r"\bx\b", text):
        raise InputError("needs an expression of x alone, such as tanh(x) or x + 0.2*x^3.")
    text = re.sub(r"\bx\b", "x[k]", text)
    parse_all((text,))
    return EquationPlant(equation=text)


def _readable(curve: str) -> str:
    _as_plant(curve)
    return curve


Curve = Annotated[str, AfterValidator(_readable)]


class CurvedPlant(DriftingPlant):
    input_curve: Curve | None = Field(
        default=None, description="Applied to the input first: an expression of x, with the functions of `equation`."
    )
    output_curve: Curve | None = Field(default=None, description="Applied last, such as tanh(x) or x + 0.2*x^3.")


def through(curve: str | None, x: Array, rng: np.random.Generator) -> Array:
    return x if curve is None else _as_plant(curve).simulate({"x": x}, len(x), rng).output.ravel()
