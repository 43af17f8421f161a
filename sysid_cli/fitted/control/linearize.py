"""Choosing the operating point, and for an ensemble the member, at which a model is linearised."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.system import System
from sysid_cli.fitted.control.derivatives import Ranges
from sysid_cli.fitted.control.linearization import Linearization
from sysid_cli.fitted.control.operating_point import OperatingPoint
from sysid_cli.fitted.saved import SavedModel

COMPARED = 2000  # the most samples of the members' step responses that are compared


def linearize_system(
    system: System,
    near: Mapping[str, float],
    at: Mapping[str, float] | None = None,
    ranges: Ranges | None = None,
    dt: float = 1.0,
) -> Linearization:
    """At the steady state of the inputs in `near`, which also gives the outputs from which that state is sought.

    `at` changes these values. An output in it is held, and the inputs that are not in it move to suit.
    `ranges` tells what a small change of each signal is; without it, signals are taken to move by about 1 or more.
    """
    held = _checked(at or {}, near)
    inputs = tuple(name for name in near if name not in system.outputs)
    start = OperatingPoint.near(system, inputs, {**near, **held}, ranges or {})
    point = start.settled(held)
    if not set(held) & set(system.outputs) and not (point.is_steady and Linearization.of(point, dt).is_stable):
        # Newton's method finds unstable steady states as readily as stable ones, and a run does not.
        other = start.after_running().settled()
        if other.is_steady and (not point.is_steady or Linearization.of(other, dt).is_stable):
            point = other
    if not point.is_steady:
        point = start.settled([*system.outputs, *inputs])
    if not np.isfinite(point.derivatives).all():
        raise InputError(f"the model has no finite slope at {_listed(point.signals)}. Choose another point.")
    return replace(Linearization.of(point, dt, tuple(held)), notes=tuple(_notes(point)))


def linearize(model: SavedModel, at: Mapping[str, float] | None = None) -> Linearization:
    """Of an ensemble, the member whose step response is nearest to the median of all.

    The median's own slope is that of whichever member has the middle steady state, however odd its dynamics are.
    """
    each = linearize_members(model, at)
    if len(each) == 1:
        return each[0]
    place = _most_central(each, model.ranges)
    label = model.members[place].label or model.members[place].identifier.kind()
    note = f"The model is the median of {len(each)} members. This is the one nearest to their median response: {label}."
    return replace(each[place], members=tuple(each), notes=(note, *each[place].notes))


def linearize_members(model: SavedModel, at: Mapping[str, float] | None = None) -> list[Linearization]:
    dt = model.step or 1.0
    return [linearize_system(member.system, model.centre, at, model.ranges, dt) for member in model.members]


def _most_central(members: Sequence[Linearization], ranges: Ranges) -> int:
    samples = min(int(np.median([member.settling_samples for member in members])), COMPARED)
    outputs, inputs = members[0].outputs, members[0].point.inputs or members[0].outputs
    spans = {name: high - low or 1.0 for name, (low, high) in ranges.items()}
    scales = np.outer([1 / spans[name] for name in outputs], [spans[name] for name in inputs])
    with np.errstate(all="ignore"):
        steps = np.nan_to_num([member.equations.steps(samples) * scales for member in members], nan=np.inf)
        distances = np.abs(steps - np.median(steps, axis=0)).reshape(len(members), -1).mean(axis=1)
    # Two members are equally far from their median, but for rounding, and the earlier one scored better.
    return int(np.argmax(distances <= (1 + 1e-9) * np.fmin.reduce(distances)))


def _checked(at: Mapping[str, float], known: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(at, Mapping):
        raise InputError(f"`at` needs values by name, such as {dict(list(known.items())[-1:])}.")
    values = {}
    for name, value in at.items():
        if name not in known:
            raise InputError(f"the model has no input or output '{name}'. {suggest(str(name), known)}")
        try:
            values[name] = float(value)
        except TypeError, ValueError:
            values[name] = math.nan
        if not math.isfinite(values[name]):
            raise InputError(f"'{name}' needs a finite number, not {value!r}.")
    return values


def _notes(point: OperatingPoint) -> Iterator[str]:
    if not point.is_steady:
        yield "No steady state was found for these values: the model drifts from this point."
    for name, value in point.signals.items():
        low, high = point.ranges.get(name, (value, value))
        if not low - 0.02 * (high - low) <= value <= high + 0.02 * (high - low):
            yield f"'{name}' is {value:.4g} here, outside its training range of {low:.4g} to {high:.4g}."
    if any(column.role == "calendar" for column in point.system.columns):
        yield "The calendar regressors are held at their means."


def _listed(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in values.items())
