"""Pieces of `Model.code`: expressions that are valid in both Python and C."""

from collections.abc import Iterable


def sum_of(terms: Iterable[tuple[float, str]], constant: float = 0.0) -> str:
    """Each name times its weight, and the constant."""
    parts = [name if weight == 1 else f"{float(weight)!r} * {name}" for weight, name in terms if weight]
    return " + ".join(parts + [repr(float(constant))] * bool(constant or not parts)).replace("+ -", "- ")


def standardised(name: str, shift: float, scale: float) -> str:
    return f"(({sum_of([(1, name)], -shift)}) / {float(scale)!r})"


def held(value: str, low: float, high: float) -> str:
    return f"fmin(fmax({value}, {float(low)!r}), {float(high)!r})"


def limits_code(value: str, limits: tuple[float, float] | None, prefix: str) -> list[tuple[str, str]]:
    """An assignment that holds the variable `value` between the limits, if there are any."""
    return [(f"{prefix}held", held(value, *limits))] if limits else []
