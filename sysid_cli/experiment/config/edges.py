"""Whether a tuned value is the least or the greatest offered, be it a number, a list such as lags, or a block."""

import math
from collections.abc import Iterator
from typing import Any

from sysid_cli.core.lags import with_ranges


def beyond_edge(chosen: Any, offered: list[Any]) -> list[Any]:
    """Values just past `chosen`, if the others that can be compared with it all lie on one side. Otherwise none."""
    sides = [(next(iter(signs)), each) for each in offered if len(signs := _signs(chosen, each)) == 1]
    if len({sign for sign, _ in sides}) != 1:
        return []
    return [value for _, other in (sides[0], sides[-1]) for value in _further(chosen, other)]


def spelt_out(lags: Any) -> Any:
    """Regressors, or a part of them, with a list for each range of lags."""
    if isinstance(lags, dict):
        return {key: spelt_out(each) for key, each in lags.items()}
    return lags if isinstance(lags, str) and ":" not in lags else with_ranges(lags)


def _signs(a: Any, b: Any) -> set[int]:
    """1 if `a` is greater or longer in some part, and -1 if `b` is. Values that have no order give both."""
    if a == b:
        return set()
    if _is_number(a) and _is_number(b):
        return {1 if a > b else -1}
    if isinstance(a, list) and isinstance(b, list):
        return _signs(len(a), len(b)).union(*map(_signs, a, b, strict=False))
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return set[int]().union(*(_signs(a[key], b[key]) for key in a))
    return {-1, 1}


def _further(value: Any, other: Any) -> Iterator[Any]:
    """`value` with one part moved a step away from `other`. No list is emptied: that makes another sort of model."""
    if value == other:
        return
    if _is_number(value):
        way = 1 if value > other else -1
        yield from (math.nextafter(value, way * math.inf), value + way)
    elif isinstance(value, dict):
        yield from (value | {key: part} for key in value for part in _further(value[key], other[key]))
    elif len(value) > len(other):
        yield [*value, value[-1] + 1 if _is_number(value[-1]) else value[-1]]
    elif len(other) > len(value) > 1:
        yield value[:-1]
    else:
        for index, pair in enumerate(zip(value, other, strict=False)):
            yield from ([*value[:index], part, *value[index + 1 :]] for part in _further(*pair))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
