"""The YAML block that the `ode` plant and the `ode` identifier share."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from sysid_cli.core.errors import InputError, OptionError, suggest
from sysid_cli.core.options import Options
from sysid_cli.plants._expression import BINARY_FUNCTIONS, UNARY_FUNCTIONS, parse_formula

MAX_STATES, MAX_PARAMETERS = 50, 200


class Quantity(Options):
    """A parameter or a first state."""

    value: float = Field(description="The first guess. A plant takes it as true.")
    min: float | None = Field(default=None, description="The lowest allowed.")
    max: float | None = Field(default=None, description="The highest allowed.")
    fixed: bool = Field(default=False, description="It is known, and is not estimated.")

    @property
    def bounds(self) -> tuple[float, float]:
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.bounds[0] <= self.value <= self.bounds[1]:
            raise OptionError("must lie between `min` and `max`.", "value")
        if self.bounds[0] == self.bounds[1] and not self.fixed:
            raise OptionError("equals `min`. For a known value, write `fixed: true`.", "max")
        return self


def _from_number(given: Any) -> Any:
    return given if isinstance(given, dict | Quantity) else {"value": given}


Quantities = dict[str, Annotated[Quantity, BeforeValidator(_from_number)]]


class OdeBlock(Options):
    states: dict[str, str] = Field(
        min_length=1,
        max_length=MAX_STATES,
        description="Each state's derivative by time. It may hold names, numbers, pi, + - * / ^ and the functions "
        f"{', '.join(UNARY_FUNCTIONS + BINARY_FUNCTIONS)}. A name that is neither a state nor a parameter is an input. "
        "Put a name in quotes if it holds spaces or signs.",
    )
    outputs: dict[str, str] = Field(
        min_length=1, max_length=MAX_STATES, description="Each measured column, as a formula of the same names."
    )
    parameters: Quantities = Field(
        default={},
        max_length=MAX_PARAMETERS,
        description="Each is a number, or {value, min, max, fixed}. A plant takes the value as true, a fit as a guess.",
    )
    initial: Quantities = Field(
        default={}, description="States at the first row, written likewise. A plant starts the others at 0."
    )
    step: float | None = Field(
        default=None, gt=0, description="The time between rows. By default that of the time column, or else 1."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, formulas in (("states", self.states), ("outputs", self.outputs)):
            for name, text in formulas.items():
                try:
                    names = names_in([text])
                except InputError as error:
                    raise OptionError(str(error), key, name) from error
                if outputs := [each for each in names if each in self.outputs and each in self.inputs([text])]:
                    raise OptionError(f"'{outputs[0]}' is an output. Write its formula in its place.", key, name)
        used = names_in([*self.states.values(), *self.outputs.values()])
        for name, parameter in self.parameters.items():
            if name in self.states or name == "pi":
                raise OptionError("this name is taken, by a state or by the number π. Rename it.", "parameters", name)
            if name not in used and not parameter.fixed:
                raise OptionError(f"no equation uses it. {suggest(name, self.inputs() or used)}", "parameters", name)
        if "pi" in self.states:
            raise OptionError("this name is taken by the number π. Rename it.", "states", "pi")
        for name in self.initial:
            if name not in self.states:
                raise OptionError(f"there is no such state. {suggest(name, self.states)}", "initial", name)
        return self

    def inputs(self, formulas: Iterable[str] = ()) -> list[str]:
        """Those of some formulas, by default of all."""
        names = names_in(formulas or [*self.states.values(), *self.outputs.values()])
        return [name for name in names if name not in self.states and name not in self.parameters]


def names_in(formulas: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(step.variable[0] for text in formulas for step in parse_formula(text) if step.variable))
