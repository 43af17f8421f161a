"""The settings that an identifier's `tune` offers: lists of values, and ranges that tuning refines."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from sysid_cli.core.errors import InputError, OptionError
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.options import Options
from sysid_cli.experiment.config.document import Document
from sysid_cli.experiment.config.edges import beyond_edge, spelt_out
from sysid_cli.experiment.config.edits import edited
from sysid_cli.experiment.config.method import Method
from sysid_cli.experiment.config.yaml_text import Key

MAX_CANDIDATES = 10_000  # of one identifier at one point
NEAR_ZERO = 1e-4  # a logarithmic range that ends at 0 spaces its other values down to this share of its far end

Place = tuple[int, ...]  # an index into the values of each tuned option


class Range(Options):
    """In place of a list under `tune`: values that tuning tries coarsely, then ever more finely around the best."""

    low: float = Field(description="The least value.")
    high: float = Field(description="The greatest value.")
    scale: Literal["log", "linear", "memory"] | None = Field(
        default=None,
        description="Values are spaced evenly in log(x), in x, or with `memory` in log(1 − x). "
        "Default: memory for `forgetting`, linear if `low` is negative, else log.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high:
            raise OptionError("must be above `low`.", "high")
        if (self.scale == "log" and self.low < 0) or (self.scale == "memory" and self.high > 1):
            raise OptionError("log takes no value below 0, and memory none above 1. Use linear.", "scale")
        return self

    def values(self, key: str, count: int) -> list[float]:
        """Both ends, and between them values that are rounded to be easy to read."""
        memory = key.endswith("forgetting") and self.high <= 1
        scale = self.scale or ("memory" if memory else "linear" if self.low < 0 else "log")
        if scale == "linear":
            spaced = np.linspace(self.low, self.high, count)
        else:
            first, last = (1 - self.low, 1 - self.high) if scale == "memory" else (self.low, self.high)
            distances = np.geomspace(first or NEAR_ZERO * last, last or NEAR_ZERO * first, count)
            spaced = 1 - distances if scale == "memory" else distances
        steps = np.abs(np.diff(spaced))
        # On a coarse logarithmic grid the mean step is far larger than the value, and would round it to 0.
        gaps = np.minimum((steps[:-1] + steps[1:]) / 2, 2 * np.minimum(steps[:-1], steps[1:])).clip(1e-300)
        pairs = zip(spaced[1:-1].tolist(), gaps, strict=True)
        return [self.low, *(round(value, 1 - math.floor(math.log10(gap))) for value, gap in pairs), self.high]


class Axis(NamedTuple):
    """One tuned option."""

    values: list[Any]
    stride: int = 1  # between the values that are tried first
    is_range: bool = False


@dataclass(frozen=True)
class Setting:
    tuned: dict[str, Any]  # the values that it takes from `tune`
    method: Method
    place: Place


def first_count(tune: dict[str, Any]) -> int:
    """How many settings are tried first, for a `tune` that is not validated yet."""
    ranges = sum(isinstance(values, dict) for values in tune.values())
    return _first_values(ranges) ** ranges * math.prod(len(each) for each in tune.values() if isinstance(each, list))


def _first_values(ranges: int) -> int:
    """Of each range. Several ranges start coarser, since their combinations multiply."""
    return 5 if ranges == 1 else 3


class TuningGrid:
    """The settings of the identifier that stands `at` a key of the config. Each is validated when first asked for."""

    def __init__(self, document: Document, at: Key, tune: dict[str, Any], refinements: int) -> None:
        self.document, self.at, self.refinements = document, at, refinements
        if (size := first_count(tune)) > MAX_CANDIDATES:
            count = f"{size:,}" if size < 1e15 else "too many"
            fault = f"makes {count} combinations, and the limit is {MAX_CANDIDATES:,}. List fewer values."
            raise document.error((*at, "tune"), fault)
        ranges = {
            key: document.validate(Range, given, (*at, "tune", key))
            for key, given in tune.items()
            if isinstance(given, dict)
        }
        stride = 2**refinements
        count = (_first_values(len(ranges)) - 1) * stride + 1
        self.axes = {
            key: Axis(ranges[key].values(key, count), stride, True) if key in ranges else Axis(given)
            for key, given in tune.items()
        }
        self._methods: dict[str, Method] = {}
        lowest = {key: axis.values[0] for key, axis in self.axes.items()}
        for key, each in ranges.items():
            whole = each.low.is_integer() and each.high.is_integer()
            if whole and not self._accepts(lowest | {key: each.low + 0.5}):
                self.axes[key].values[:] = [round(value) for value in self.axes[key].values]

    @cached_property
    def first(self) -> list[Setting]:
        """Every combination of the lists and of a few values from each range."""
        places = itertools.product(*(range(0, len(axis.values), axis.stride) for axis in self.axes.values()))
        settings = [self._setting(place) for place in places]
        return list({repr(setting.tuned): setting for setting in settings}.values())

    def around(self, setting: Setting, refinement: int, together: int) -> list[Setting]:
        """Its neighbours in which so many ranges move `together`, by a distance that every refinement halves."""
        moves = [
            [(number, index) for index in (at - reach, at + reach) if 0 <= index < len(axis.values)]
            for number, (axis, at) in enumerate(zip(self.axes.values(), setting.place, strict=True))
            if axis.is_range and (reach := axis.stride >> refinement)
        ]
        changes = (dict(each) for some in itertools.combinations(moves, together) for each in itertools.product(*some))
        return [self._setting(tuple((dict(enumerate(setting.place)) | each).values())) for each in changes]

    def is_on_edge(self, setting: Setting, key: str) -> bool:
        """Whether this option has the least or greatest value offered, and allows one beyond it."""
        chosen, offered = setting.tuned[key], self.axes[key].values
        if key.partition(".")[0] == "regressors":
            chosen, offered = spelt_out(chosen), [spelt_out(each) for each in offered]
        return any(self._accepts(setting.tuned | {key: each}) for each in beyond_edge(chosen, offered))

    def _setting(self, place: Place) -> Setting:
        indices = dict(zip(self.axes, place, strict=True))
        tuned = {key: self.axes[key].values[index] for key, index in indices.items()}
        if (name := repr(tuned)) not in self._methods:
            self._methods[name] = self._method(tuned, indices)
        return Setting(tuned, self._methods[name], place)

    def _accepts(self, tuned: dict[str, Any]) -> bool:
        try:
            self._method(tuned, dict.fromkeys(tuned, 0))
        except InputError:
            return False
        return True

    def _method(self, tuned: dict[str, Any], indices: dict[str, int]) -> Method:
        variant, at = self.document, self.at
        # Whole blocks go first, so that they do not overwrite a key that is set inside them.
        for key in sorted(tuned, key=lambda key: key.count(".")):
            variant = edited(variant, key, tuned[key], (*at, "tune", key, indices[key]), at)
        options = {key: value for key, value in variant.get(at).items() if key != "tune"}
        regressors = variant.validate(Regressors, options.pop("regressors"), (*at, "regressors"))
        identifier = variant.validate(SystemIdentifier, options, at)  # type: ignore[type-abstract]
        return Method(identifier, identifier.regressors(regressors))
