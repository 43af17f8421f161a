"""A linearisation in words and numbers."""

import itertools
import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sysid_cli.core.record import Array
from sysid_cli.fitted.control.linearization import MAX_SAMPLES, NOISE, Z95, Linearization
from sysid_cli.fitted.control.roots import ON_CIRCLE
from sysid_cli.fitted.saved import SavedModel
from sysid_cli.identifiers.physical._model import PhysicalModel

MOST_ROOTS, MOST_PARAMETERS, MOST_CORRELATED = 6, 40, 8  # that are listed
UNITS = {"ms": ("ms",), "s": ("s", "sec", "seconds"), "min": ("min", "minutes"), "h": ("h", "hours")}
WIDTH = 110  # of a line of prose in a terminal
RISEN, SETTLED = 1 - math.exp(-1), 0.02  # as shares of the gain
TWINS = 0.02  # the share by which two time constants differ at most


def time_unit(model: SavedModel) -> str:
    """A column of plain numbers may end its name with one, as `Time (min)` does."""
    if not model.step or model.dated:
        return "s" if model.step else "samples"
    word = ["", *re.findall("[a-z]+", (model.time or "").lower())][-1]
    return next((unit for unit, words in UNITS.items() if word in words), "time units")


def singular(unit: str) -> str:
    return unit if unit in UNITS else unit.removesuffix("s")


def summary(model: SavedModel, linear: Linearization) -> str:
    given, steady = (", ".join(f"{n} = {linear.at[n]:.6g}" for n in names) for names in (model.inputs, model.outputs))
    unit, lines = time_unit(model), [f"Linearised at {given + ', where ' * bool(given)}{steady}.", *linear.notes]
    if not model.inputs:
        lines.append(
            "The model has no input, so this is its response to its innovations: the surprises in each sample."
        )
    if unit == "time units":
        lines.append(f"A time unit is that of the column '{model.time}'" + _if_dates(model) + ".")
    lines = [textwrap.fill(line, WIDTH) for line in lines]
    if linear.is_single:
        rows = [("Gain", _gain(linear, unit)), *_dynamics(linear, unit)]
        if model.inputs:
            rows += [("Dead time", _dead_time(linear, unit)), ("Step response", _step(linear, unit))]
        rows += [("Poles", _roots(linear.modes)), ("Zeros", _roots(linear.roots[1]) + _inverse(linear.roots[1]))]
        lines += ["", f"From {linear.inputs[0]} to {linear.outputs[0]}"]
    else:
        header = ("From", "To", "Gain", f"Dead time ({unit})", f"63% after ({unit})")
        lines += ["", *_aligned([header, *_channels(linear)]), ""]
        rows = [*_dynamics(linear, unit), ("Poles", _roots(linear.modes)), ("Zeros", _roots(linear.roots[1]))]
    lines += [*_aligned([row for row in rows if row[1]]), ""]
    if linear.nudged:
        return "\n".join([*lines, "± gives a 95% interval, if the model's structure is right."])
    return "\n".join([*lines, "The model holds no covariance of its parameters, so these figures have no intervals."])


def parameter_table(model: SavedModel) -> str:
    """Empty if it has no named parameters."""
    if model.physical:
        return _physical_table(model.physical)
    owner, parameters = model.named_parameters()
    if not parameters:
        return ""
    own = len(model.members) == 1 and owner is model.members[0]
    rows = [(name, f"{value:.6g}", "" if math.isnan(error) else f"{error:.2g}") for name, value, error in parameters]
    lines = _aligned([("Name", "Value", "Standard error"), *rows[:MOST_PARAMETERS]])
    if len(rows) > MOST_PARAMETERS:
        lines.append(f"  and {len(rows) - MOST_PARAMETERS} more, which `model.parameters` gives in Python")
    return "\n".join(["Parameters" if own else "Parameters of the equation that is saved beside the model", *lines])


def _physical_table(model: PhysicalModel) -> str:
    """With the first states of the training record, and the correlations: all of them if few, or else the strongest."""
    names, correlations = model.dynamics.unknown, model.correlations()
    words = {0.0: "fixed", math.inf: "cannot be separated"}
    estimates = [*model.parameters(), *model.diagnostics.first_states]
    rows = [(name, f"{value:.6g}", words.get(error, f"{error:.2g}")) for name, value, error in estimates]
    lines = ["Parameters and first states", *_aligned([("Name", "Value", "Standard error"), *rows])]
    known = np.flatnonzero(np.isfinite(correlations.diagonal()))
    if len(known) > MOST_CORRELATED:
        pairs = sorted(itertools.combinations(known, 2), key=lambda pair: -abs(correlations[pair]))[:MOST_CORRELATED]
        strongest = [(names[i], names[j], f"{correlations[i, j]: .3f}") for i, j in pairs]
        lines += ["", "The strongest correlations of the estimates", *_aligned(strongest)]
    elif len(known) > 1:
        matrix = [(names[i], *(f"{correlations[i, j]: .3f}" * int(j < i) for j in known[:-1])) for i in known[1:]]
        lines += [
            "",
            "Correlations of the estimates",
            *_aligned([("", *(f" {names[j]}" for j in known[:-1])), *matrix]),
        ]
    return "\n".join(lines)


def _if_dates(model: SavedModel) -> str:
    """Format 1, which has no means, does not record what kind of column it was."""
    return "" if model.means else ", or a second if that held dates"


def _gain(linear: Linearization, unit: str) -> str:
    if not len(linear.equations.between([0], [0]).weights):
        return "0: the input has no effect here"
    per = f"{linear.outputs[0]} per unit of {linear.inputs[0]}"
    if linear.integrators:
        slope = _with_interval(linear.integral_gain, linear.standard_error(lambda each: each.integral_gain))
        power = f"^{linear.integrators}" * (linear.integrators > 1)
        return f"infinite: it integrates, at {slope} {per} and per {singular(unit)}{power}"
    text = f"{_with_interval(linear.gain, linear.gain_error)} {per}"
    text += "" if linear.is_stable else ", between steady states that it does not settle at"
    gains = [member.gain for member in linear.members]
    return text + (f"; the members have {min(gains):.4g} to {max(gains):.4g}" if gains else "")


def _dynamics(linear: Linearization, unit: str) -> Iterator[tuple[str, str]]:
    poles = linear.visible_modes
    stable = poles[(np.abs(poles) < 1 - ON_CIRCLE) & (poles.imag >= 0)]
    shown, errors = stable[:MOST_ROOTS], np.full(min(len(stable), MOST_ROOTS), np.nan)
    if (moves := linear.pole_moves) is not None and len(shown):
        errors = np.linalg.norm((moves[:, [list(linear.modes).index(pole) for pole in shown]] / shown).real, axis=0)
    constants = -linear.dt / np.log(np.abs(shown))
    # Poles that nearly coincide move by the root of a change in the weights, so a linearised error means nothing.
    errors[(np.abs(shown[:, None] / shown - 1) < TWINS * np.abs(np.log(shown))).sum(axis=1) > 1] = np.nan
    listed = ", ".join(map(_with_interval, constants, errors * constants**2 / linear.dt, strict=True))
    more = f", and {len(stable) - len(shown)} shorter" * (len(stable) > len(shown))
    more += "; other poles barely show in the step response" * (len(poles) < len(linear.modes))
    yield "Time constants" if len(stable) > 1 else "Time constant", listed and f"{listed} {unit}{more}"
    # A pair that dies out within a fraction of its period is no oscillation that anyone would see.
    pairs = [s for s in np.log(poles[:MOST_ROOTS][poles[:MOST_ROOTS].imag > 0]) if -s.real < 0.7 * abs(s)]
    if pairs:
        period, damping = 2 * math.pi * linear.dt / pairs[0].imag, -pairs[0].real / abs(pairs[0])
        yield "Oscillation", f"period {period:.4g} {unit}, damping ratio {round(damping, 9) + 0:.2g}"
    if (largest := np.abs(poles).max(initial=0)) > 1 + ON_CIRCLE:
        yield "Unstable", f"a deviation doubles every {linear.dt * math.log(2) / math.log(largest):.4g} {unit}"


def _dead_time(linear: Linearization, unit: str) -> str:
    if not linear.dead_time:
        return "none, or less than a sample"
    if unit == "samples":
        return f"{linear.dead_time:.0f} whole sample" + "s" * int(linear.dead_time > 1)
    return f"{linear.dead_time:.6g} {unit}, in whole samples"


def _step(linear: Linearization, unit: str) -> str:
    if (shares := _shares(linear)) is None:
        return ""
    if np.allclose(shares, 1):
        return "follows at once"
    started, risen = (_time_to(shares, share, linear.dt) for share in (0.05, RISEN))
    words = [f"reaches 5% after {started} and 63% after {risen} {unit}"]
    if shares.min() < -SETTLED:
        words.append(f"first goes {-shares.min():.0%} the wrong way" if shares.argmin() < shares.argmax() else "")
    if shares.max() > 1 + SETTLED:
        words.append(f"overshoots by {shares.max() - 1:.0%}")
    if (settled := np.flatnonzero(np.abs(shares - 1) > SETTLED).max(initial=-1) + 1) < len(shares):
        words.append(f"stays within 2% after {linear.dt * settled:.4g} {unit}")
    return ", ".join(filter(None, words))


def _channels(linear: Linearization) -> Iterator[tuple[str, ...]]:
    errors, (_, steps, step_errors) = linear.gain_error, linear.step(min(linear.equations.reach, MAX_SAMPLES))
    is_noise = (np.abs(steps) <= NOISE * step_errors).all(axis=0) & (np.abs(linear.gain) <= NOISE * errors)
    for j, name in enumerate(linear.inputs):
        for i, output in enumerate(linear.outputs):
            channel = linear.channel(output, name)
            if not len(channel.equations.weights):
                yield name, output, "no effect", "", ""
                continue
            gain = "integrates" if math.isinf(channel.gain) else _with_interval(channel.gain, errors[i, j])
            if is_noise[i, j]:
                yield name, output, gain, "within the noise", ""
                continue
            rise = "" if (shares := _shares(channel)) is None else _time_to(shares, RISEN, linear.dt)
            yield name, output, gain, f"{linear.dead_time[i, j]:.6g}", rise


def _shares(linear: Linearization) -> Array | None:
    """The step response over the gain, if it settles at a level of its own."""
    if not linear.is_stable:
        return None
    response = linear.equations.steps(2 * linear.settling_samples).ravel()
    return response / linear.gain if abs(linear.gain) > 1e-6 * np.abs(response).max() else None


def _time_to(shares: Array, share: float, dt: float) -> str:
    return f"{dt * np.argmax(shares >= share):.4g}" if shares.max() >= share else f"over {dt * len(shares):.4g}"


def _roots(roots: Any) -> str:
    upper = roots[roots.imag >= 0]
    words = [f"{z.real:.{_digits(z)}g}" + f" ± {z.imag:.4g}j" * bool(z.imag) for z in upper[:MOST_ROOTS]]
    rest = len(roots) - sum(1 + bool(z.imag) for z in upper[:MOST_ROOTS])
    return ", ".join(words) + f", and {rest} smaller" * (rest > 0) or "none away from the origin"


def _digits(root: complex) -> int:
    """Near 1, the distance from 1 is what matters."""
    return 4 + max(int(-math.log10(abs(1 - root) or 1.0)) - 1, 0)


def _inverse(zeros: Any) -> str:
    outside = int((np.abs(zeros) > 1 + ON_CIRCLE).sum())
    return f"; {outside} outside the unit circle, which a controller must not cancel" * (outside > 0)


def _with_interval(value: float, error: float) -> str:
    if not math.isfinite(error):
        return f"{value:.4g}"
    return f"{value:#.4g}".rstrip(".") + f" ± {float(f'{Z95 * error:.2g}'):g}"


def _aligned(rows: Sequence[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
