"""The step, Bode and pole plots of a linearisation, and a nonlinear model's static curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MultipleLocator, NullLocator

from sysid_cli.core.record import Array
from sysid_cli.fitted.control.linearization import Z95, Linearization
from sysid_cli.fitted.control.spectrum import MeasuredResponse
from sysid_cli.fitted.control.static_curve import is_linear, static_curve
from sysid_cli.fitted.control.wording import singular
from sysid_cli.report.drawing import COLOURS, ReportFigure, add_legend, grid, wrapped
from sysid_cli.report.escaping import for_plot

MOST_PANELS = 6  # in a row or a column
MOST_POINTS = 2000  # of a curve
MOST_TURNS = 1.5  # of phase that are shown: a dead time makes hundreds
# Of the strongest input's effect on an output. A panel that was scaled to less would make noise look like an effect.
LEAST_SHOWN = 0.05
Z95_PLANE = 2.4477  # the radius that holds 95% of a standard normal distribution in the plane
MODEL: dict[str, Any] = {"color": COLOURS[0], "zorder": 4, "label": "model"}
BAND: dict[str, Any] = {"color": COLOURS[0], "alpha": 0.22, "linewidth": 0, "label": "95% band"}
EDGE: dict[str, Any] = {"linewidth": 3, "label": "95% regions"}  # a real pole's region is a line
MEMBER: dict[str, Any] = {"color": COLOURS[1], "linewidth": 0.7, "alpha": 0.7, "label": "other members"}
DATA: dict[str, Any] = {"color": "#777777", "linestyle": "", "marker": "o", "markersize": 2.5, "label": "data alone"}


def figures(linear: Linearization, unit: str, measured: MeasuredResponse | None) -> Iterator[ReportFigure]:
    yield _step(linear, unit)
    yield from _bode(linear, unit, measured)
    yield _poles(linear, unit)
    is_curved = not all(is_linear(each.point) for each in linear.members or [linear])
    if linear.point.inputs and is_curved and (curves := _static_curves(linear)):
        yield curves


def _step(linear: Linearization, unit: str) -> ReportFigure:
    count = linear.settling_samples
    time, *arrays = linear.step(count)
    response, errors = (_as_matrices(linear, each) for each in arrays)
    others = [member.equations.steps(count) for member in _others(linear)]
    figure, pairs = _pairs(linear, f"Time ({unit})", "Change in {}", "Unit step in {}", sharex=True)
    shown, held = slice(None, None, count // MOST_POINTS + 1), count <= 60  # a few samples are drawn as they are held
    spans = np.array([np.ptp(linear.point.ranges.get(name, 0.0)) or 1.0 for name in linear.inputs])
    for panel, (i, j) in pairs:
        y, band = response[shown, i, j], Z95 * errors[shown, i, j]
        style = "steps-post" if held else "default"
        panel.plot(time[shown], y, drawstyle=style, **MODEL)
        _band(panel, time[shown], y - band, y + band, step="post" if held else None)
        _members(panel, time[shown], [each[shown, i, j] for each in others], drawstyle=style)
        panel.margins(x=0)
        if np.ptp(panel.get_ylim()) < 2 * (least := LEAST_SHOWN * (np.abs(response[:, i]) * spans).max() / spans[j]):
            panel.set_ylim(min(panel.get_ylim()[0], -least), max(panel.get_ylim()[1], least))
    return _finished("step", "The response to a unit step at time 0, from the operating point.", figure, linear)


def _bode(linear: Linearization, unit: str, measured: MeasuredResponse | None) -> Iterator[ReportFigure]:
    omega, *arrays = linear.frequency_response()
    response, magnitude_error, phase_error = (_as_matrices(linear, each) for each in arrays)
    z, x_label = np.exp(1j * omega * linear.dt), f"Frequency (rad/{singular(unit)})"
    others = [(member.equations.response(z), member.dead_time) for member in _others(linear)]
    if linear.is_single:
        figure, axes = grid(2, 1, 2.1, sharex=True)
        axes[0, 0].set(title=for_plot(f"From {linear.inputs[0]} to {linear.outputs[0]}", 90), ylabel="Magnitude (dB)")
        axes[1, 0].set(xlabel=x_label, ylabel="Phase (degrees)")
        plots, upper, lower = {"bode": figure}, [(axes[0, 0], (0, 0))], [(axes[1, 0], (0, 0))]
    else:
        figure, upper = _pairs(linear, x_label, "To {}", "From {}", sharex=True, sharey="row")
        second, lower = _pairs(linear, x_label, "To {}", "From {}", sharex=True)
        figure.supylabel("Magnitude (dB)", fontsize="medium")  # a signal's name may end in a unit of its own
        second.supylabel("Phase (degrees)", fontsize="medium")
        plots = {"bode": figure, "bode_phase": second}
    for first in (each.axes[0] for each in plots.values()):  # the other panels share its x-axis
        first.set(xscale="log", xlim=(omega[0], omega[-1]))
        if len(linear.inputs) > 3:
            first.xaxis.set(major_locator=LogLocator(numticks=3), minor_locator=NullLocator())
    for (top, pair), (bottom, _) in zip(upper, lower, strict=True):
        at = (slice(None), *pair)
        magnitude, band = np.abs(response[at]), Z95 * magnitude_error[at]
        top.plot(omega, _decibels(magnitude), **MODEL)
        _band(top, omega, _decibels(np.maximum(magnitude - band, 0.03 * magnitude)), _decibels(magnitude + band))
        phase = _phase(response[at], omega, np.atleast_2d(linear.dead_time)[pair])
        bottom.plot(omega, phase, **MODEL)
        band = np.minimum(np.degrees(Z95 * phase_error[at]), 180)
        _band(bottom, omega, phase - band, phase + band)
        if measured:
            frequency = measured.frequency / linear.dt
            angles = _nearest_turn(np.degrees(measured.phase[at]), np.interp(frequency, omega, phase))
            for panel, values in ((top, _decibels(measured.magnitude[at])), (bottom, angles)):
                panel.plot(frequency[np.isfinite(values)], values[np.isfinite(values)], **DATA)
        _members(top, omega, [_decibels(np.abs(each[at])) for each, _ in others])
        phases = [_phase(each[at], omega, np.atleast_2d(delay)[pair]) for each, delay in others]
        _members(bottom, omega, [each + _nearest_turn(each[0], phase[0]) - each[0] for each in phases])
        if phase[-1] < phase[0] - 360 * MOST_TURNS:
            bottom.set_ylim(phase[0] - 360 * MOST_TURNS, phase.max() + 30)
        if (span := np.ptp(bottom.get_ylim())) > 90:
            most = 7 if len(linear.outputs) < 3 else 4
            bottom.yaxis.set_major_locator(MultipleLocator(45 * 2 ** np.ceil(np.log2(span / 45 / most)).clip(0)))
        for panel in () if magnitude.any() else (top, bottom):
            panel.text(0.5, 0.5, "no effect", transform=panel.transAxes, ha="center", color="#777777")
    dots = " Dots are the estimate from the data alone, where that is certain enough." * bool(measured)
    for name, each in plots.items():
        part = "" if linear.is_single else "magnitude of the " if name == "bode" else "phase of the "
        yield _finished(name, f"The {part}frequency response at the operating point.{dots}", each, linear)


def _poles(linear: Linearization, unit: str) -> ReportFigure:
    figure, ((disc, plane),) = grid(1, 2, 3.1)
    (poles, zeros), circle, moves = linear.roots, np.exp(1j * np.linspace(0, 2 * np.pi, 200)), linear.pole_moves
    others = np.concatenate([np.zeros(0, complex), *(member.modes for member in _others(linear))])
    reach = 1.12 * max(1.0, np.abs(poles).max(initial=0), np.abs(zeros[np.abs(zeros) < 2]).max(initial=0))
    regions = [] if moves is None else [pole + _region(each, circle) for pole, each in zip(poles, moves.T, strict=True)]
    marks = [
        (poles, {**MODEL, "marker": "x", "markersize": 6, "label": "poles"}),
        (zeros[np.abs(zeros) < reach], {"color": COLOURS[2], "marker": "o", "fillstyle": "none", "label": "zeros"}),
        (others, {"color": COLOURS[1], "marker": "+", "label": "poles of other members"}),
    ]
    for roots, style in marks:
        if len(roots):
            disc.plot(roots.real, roots.imag, linestyle="", **style)
            s = np.log(roots[(roots.imag != 0) | (roots.real > 0)]) / linear.dt
            plane.plot(s.real, s.imag, linestyle="", **style)
    shade = BAND | EDGE | {"alpha": min(BAND["alpha"], 1.5 / max(len(regions), 1))}  # many overlap, and hide the poles
    for region in regions:
        disc.fill(region.real, region.imag, **shade)
        if region.real.min() > 0:
            plane.fill(np.log(region).real / linear.dt, np.log(region).imag / linear.dt, **shade)
    disc.plot(circle.real, circle.imag, color="#555555", linewidth=0.7)
    disc.set(aspect="equal", xlim=(-reach, reach), ylim=(-reach, reach), xlabel="Re z", ylabel="Im z")
    plane.axvline(0, color="#555555", linewidth=0.7)
    plane.axhline(0, color="#555555", linewidth=0.4)
    per = singular(unit)
    plane.set(xlabel=f"Re s (1/{per})", ylabel=f"Im s (rad/{per})")
    plane.margins(x=0.08)
    height = max(1.15 * np.abs(plane.dataLim.intervaly).max(), 0.2 * np.ptp(plane.get_xlim()))
    plane.set_ylim(-height, height)
    plane.locator_params(nbins=5)
    add_legend(figure)
    caption = (
        "Poles and zeros, without those at the origin, which only delay. On the right they are in continuous time, "
        "s = ln(z)/dt, which leaves out any on the negative real axis."
    )
    far = int((np.abs(zeros) >= reach).sum())
    return ReportFigure("poles", caption + f" Zeros beyond the frame: {far}." * (far > 0), figure)


def _static_curves(linear: Linearization) -> ReportFigure | None:
    curves = {name: static_curve(linear, name) for name in linear.inputs[:MOST_PANELS]}
    if all(np.isnan(curve.outputs).all() for curve in curves.values()):
        return None
    others = {name: [static_curve(member, name, False).outputs for member in _others(linear)] for name in curves}
    figure, pairs = _pairs(linear, "", "Steady {}", "", sharex="col", sharey="row")
    for panel, (i, j) in pairs:
        name, output = linear.inputs[j], linear.outputs[i]
        x, y, errors = curves[name]
        panel.plot(x, y[:, i], **MODEL)
        _band(panel, x, y[:, i] - Z95 * errors[:, i], y[:, i] + Z95 * errors[:, i])
        panel.plot(linear.at[name], linear.at[output], "ko", zorder=5, label="operating point")
        _members(panel, x, [each[:, i] for each in others[name]])
        if linear.members:
            panel.plot(x, np.median([y, *others[name]], axis=0)[:, i], "k--", zorder=5, label="model: their median")
        if i == pairs[-1][1][0]:
            panel.set_xlabel(wrapped(name, 90 // len(curves)))
    caption = "The steady output over each input's training range, with any other inputs at the operating point. "
    return _finished("static_curve", caption + "A gap has no stable steady state.", figure, linear)


def _pairs(
    linear: Linearization, x_label: str, y_label: str, title: str, **sharing: Any
) -> tuple[Figure, list[tuple[Axes, tuple[int, int]]]]:
    """A row of panels for each output and a column for each input, whose names fill `y_label` and `title`."""
    outputs, inputs = linear.outputs[:MOST_PANELS], linear.inputs[:MOST_PANELS]
    figure, axes = grid(len(outputs), len(inputs), max(3.0 / len(outputs) ** 0.6, 1.15), **sharing)
    for panel, name in zip(axes[:, 0], outputs, strict=True):
        panel.set_ylabel(wrapped(y_label.format(name), 44 if len(outputs) == 1 else 28 if len(outputs) == 2 else 15))
    for panel, name in zip(axes[0], inputs, strict=True):
        panel.set_title(wrapped(title.format(name), 90 // len(inputs)), fontsize=7 if len(inputs) > 3 else None)
    if len(inputs) > 2:
        for panel in axes.flat:
            panel.tick_params(labelsize=7)
    if len(inputs) > 3:  # one label in the middle serves a crowded row
        axes[-1, len(inputs) // 2].set_xlabel(x_label, x=0.5 if len(inputs) % 2 else -0.1)
    else:
        for panel in axes[-1]:
            panel.set_xlabel(x_label)
    return figure, [(axes[pair], (pair[0], pair[1])) for pair in np.ndindex(axes.shape)]


def _finished(name: str, caption: str, figure: Figure, linear: Linearization) -> ReportFigure:
    if linear.members:
        for line in (line for panel in figure.axes for line in panel.lines if line.get_label() == MODEL["label"]):
            line.set_label("central member")
    add_legend(figure)
    if max(len(linear.outputs), len(linear.inputs)) > MOST_PANELS:
        caption += f" At most the first {MOST_PANELS} outputs and inputs are shown."
    return ReportFigure(name, caption, figure)


def _band(panel: Axes, x: Array, low: Array, high: Array, **style: Any) -> None:
    if np.isfinite(high).any():
        panel.fill_between(x, low, high, **BAND, **style)


def _members(panel: Axes, x: Array, curves: list[Array], **style: Any) -> None:
    """They may widen the frame by half on each side, so that a wild one cannot flatten the rest."""
    if curves:
        low, high = panel.dataLim.intervaly
        for y in curves:
            margin = 0.5 * (high - low) if high > low else np.inf
            panel.plot(x, np.where((low - margin <= y) & (y <= high + margin), y, np.nan), **MEMBER, **style)


def _others(linear: Linearization) -> list[Linearization]:
    return [member for member in linear.members if member.point is not linear.point]


def _as_matrices(linear: Linearization, values: Any) -> Any:
    return values.reshape(len(values), len(linear.outputs), len(linear.inputs))


def _decibels(magnitude: Array) -> Array:
    return 20 * np.log10(np.where(magnitude > 0, magnitude, np.nan))


def _phase(response: Any, omega: Array, dead_time: float) -> Array:
    """In degrees. The dead time is taken out for unwrapping, since it can turn faster than the grid can follow."""
    phase = np.degrees(np.unwrap(np.angle(response * np.exp(1j * omega * dead_time))) - omega * dead_time)
    return np.where(response != 0, phase, np.nan)


def _nearest_turn(angles: Array, to: Array) -> Array:
    return angles + 360 * np.round((to - angles) / 360)


def _region(moves: Any, circle: Any) -> Any:
    """The outline of a pole's 95% region, around 0: an ellipse, or for a real pole a line."""
    variances, axes = np.linalg.eigh(np.array([moves.real, moves.imag]) @ np.array([moves.real, moves.imag]).T)
    radius = Z95_PLANE if moves.imag.any() else Z95
    return [1, 1j] @ (axes * np.sqrt(np.abs(variances))) @ np.array([circle.real, circle.imag]) * radius
