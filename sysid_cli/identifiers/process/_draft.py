"""One output's process model while it is being fitted: its forms, and its weights by name.

Each input passes through gain·(1 + zero·s)·e^(−delay·s) over (τ²s² + 2ζτs + 1)(τ₃s + 1), or a part of that, and perhaps
an integrator. The output is their sum, a level, and noise that lingers as an ARMA process.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from sysid_cli.core.record import Array

OUTPUT = -1  # stands for the output where a weight names its input
WeightKey = tuple[str, int]  # a weight's name and its input

# The weights are of about unit size. Times are logarithms, the delay is in its form's `unit`, and the zero in τ.
LAGS = {1: ("tau",), 2: ("tau", "zeta"), 3: ("tau", "zeta", "third")}
NOISE = (("pole1", OUTPUT), ("zero1", OUTPUT), ("pole2", OUTPUT), ("zero2", OUTPUT))
LEVEL, RAMP = ("level", OUTPUT), ("ramp", OUTPUT)
# Without a lower bound on times, a lag that is not there would be chased towards zero for ever.
SHORTEST, LONGEST = math.log(0.03), math.log(1e8)
EARLIEST = -0.5  # samples. A dead time may pass 0 by so much, so that training is smooth there.


class Form(NamedTuple):
    order: int
    zero: bool = False
    integrator: bool = False
    poles: Literal["any", "real", "complex"] = "any"
    dead_time: float | None = None  # in samples, if it is not estimated
    unit: float = 1.0  # samples: about the time constant

    @property
    def states(self) -> int:
        return self.order + self.integrator

    def names(self) -> tuple[str, ...]:
        return ("gain", *LAGS[self.order], *["zero"] * self.zero, *["delay"] * (self.dead_time is None))

    def damping(self, weight: Array) -> Array:
        if self.poles == "any":
            return np.exp(weight.clip(-7, 7))
        return np.cosh(weight.clip(-7, 7)) ** (1 if self.poles == "real" else -1)

    def weight_for(self, damping: float) -> float:
        """The nearest that its poles allow, and not at their bound, where the gradient vanishes."""
        if self.poles == "any":
            return math.log(damping)
        return math.acosh(max(damping if self.poles == "real" else 1 / damping, 1.05))


class Ranges(NamedTuple):
    """Of each input and, last, of the output."""

    first: Array  # the inputs' steady values before the test
    middle: Array
    half: Array  # of the span


@dataclass(frozen=True)
class Draft:
    forms: dict[int, Form]  # of the inputs that have an effect
    weights: dict[WeightKey, float]
    at_rest: bool = True  # otherwise the first states are estimated
    score: float = math.inf  # Schwarz's information criterion
    first_states: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def noise_order(self) -> int:
        return sum(key in self.weights for key in NOISE) // 2

    @property
    def curve_keys(self) -> list[WeightKey]:
        linear = {*NOISE, LEVEL, RAMP, *((name, index) for index, form in self.forms.items() for name in form.names())}
        return [key for key in self.weights if key not in linear]

    @property
    def integrates(self) -> bool:
        return any(form.integrator for form in self.forms.values())

    def delay(self, index: int) -> float:
        form = self.forms[index]
        return self.weights["delay", index] * form.unit if form.dead_time is None else form.dead_time

    def lag(self, index: int) -> float:
        """The sum of an input's time constants, in samples. It is infinite for an integrator."""
        form, weights = self.forms[index], self.weights
        tau, third = (math.exp(min(weights.get((name, index), -math.inf), LONGEST)) for name in ("tau", "third"))
        pair = 2 * float(form.damping(np.array(weights["zeta", index]))) if form.order > 1 else 1.0
        return math.inf if form.integrator else pair * tau + third

    def at(self, weights: Array) -> Self:
        """With these values of its weights, which any first states follow."""
        own = dict(zip(self.weights, weights.tolist(), strict=False))
        return replace(self, weights=own, first_states=weights[len(own) :]).bounded()

    def bounded(self) -> Self:
        """The same model. A weight beyond its bound has no gradient, so no later training could bring it back."""
        lowest = {("delay", index): EARLIEST / form.unit for index, form in self.forms.items()}
        lowest |= {(name, index): SHORTEST for name in ("tau", "third") for index in self.forms}
        return replace(self, weights={key: max(x, lowest.get(key, x)) for key, x in self.weights.items()})

    def adding(self, weights: dict[WeightKey, float]) -> Self:
        return replace(self, weights=self.weights | weights, score=math.inf)

    def without(self, *keys: WeightKey) -> Self:
        return replace(self, weights={key: x for key, x in self.weights.items() if key not in keys}, score=math.inf)

    def with_form(self, index: int, form: Form | None, weights: dict[str, float]) -> Self:
        """Any curve of that input stays, unless the input is left out."""
        forms = {other: each for other, each in (self.forms | {index: form}).items() if each}
        curves = self.curve_keys if form else []
        kept = {key: x for key, x in self.weights.items() if key[1] != index or key in curves}
        if not any(each.integrator for each in forms.values()):
            kept.pop(RAMP, None)
        own = {(name, index): weights[name] for name in (form.names() if form else ())}
        return replace(self, forms=forms, weights=kept | own, score=math.inf, first_states=np.zeros(0))
