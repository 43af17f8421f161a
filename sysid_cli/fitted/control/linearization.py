"""A model near an operating point, as a linear system in the user's units."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.record import Array
from sysid_cli.fitted.control.difference import DifferenceEquations
from sysid_cli.fitted.control.operating_point import OperatingPoint
from sysid_cli.fitted.control.roots import ON_CIRCLE, eigenvalues, invariant_zeros, step_shares, without_common
from sysid_cli.fitted.control.stepping import Jacobians
from sysid_cli.fitted.control.uncertainty import NUDGE, principal_axes, uncertain_response

MAX_SAMPLES = 1_000_000  # of a step response
MOST_TRACKED = 60  # poles whose uncertainty is worked out, at one eigenvalue problem for each parameter
VISIBLE = 0.01  # of the gain
NOISE, SMALL = 4.0, 0.05  # standard errors, and a share of the early step response
Z95 = 1.959964  # standard errors on each side of a 95% interval


class StepResponse(NamedTuple):
    time: Array
    response: Array  # samples × outputs × inputs, or a vector for one of each
    standard_error: Array  # NaN if the model has no covariance


class FrequencyResponse(NamedTuple):
    frequency: Array  # in radians per unit of time
    response: Any  # complex: frequencies × outputs × inputs, or a vector for one of each
    magnitude_error: Array  # the standard error of the magnitude; NaN if the model has no covariance
    phase_error: Array  # in radians


@dataclass(frozen=True, repr=False, eq=False)
class Linearization:
    """x[k+1] = A·x[k] + B·u[k] and y[k] = C·x[k] + D·u[k], where u and y are deviations from `at`.

    The states include the dead time. Times are in the unit of `dt`. The inputs of a time series are its innovations.
    With several outputs or inputs, `gain` and `dead_time` are outputs × inputs, and `channel` picks one pair.
    """

    equations: DifferenceEquations
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    dt: float
    point: OperatingPoint
    held: tuple[str, ...] = ()  # the signals whose values were asked for
    notes: tuple[str, ...] = ()  # what the user should know about it
    members: tuple[Linearization, ...] = ()  # of an ensemble, this one among them
    whole: Linearization | None = None  # of which this is a channel

    @classmethod
    def of(cls, point: OperatingPoint, dt: float, held: tuple[str, ...] = ()) -> Self:
        outputs = point.system.outputs
        inputs = point.inputs or tuple(f"e_{name}" for name in outputs)
        return cls(DifferenceEquations.at(point), outputs, inputs, dt, point, held)

    def __repr__(self) -> str:
        return f"<Linearization of {list(self.outputs)} from {list(self.inputs)} at {self.at}, dt {self.dt:g}>"

    @property
    def at(self) -> dict[str, float]:
        """The value of each output and input at the operating point."""
        return self.point.signals

    @property
    def A(self) -> Array:
        return self._matrices.A

    @property
    def B(self) -> Array:
        return self._matrices.B

    @property
    def C(self) -> Array:
        return self._matrices.C

    @property
    def D(self) -> Array:
        return self._matrices.D

    @cached_property
    def poles(self) -> Any:
        """The eigenvalues of A, slowest first. Those of the dead time are exactly 0."""
        return np.pad(self._modes, (0, len(self.A) - len(self._modes)))

    @cached_property
    def zeros(self) -> Any:
        """The invariant zeros of A, B, C and D, largest first."""
        return invariant_zeros(self._matrices)

    @cached_property
    def roots(self) -> tuple[Any, Any]:
        """The poles and the zeros that shape the response: without those at the origin, and those that cancel."""
        zeros = invariant_zeros(self._connected.undelayed().realised())
        return without_common(self._modes, zeros) if self.is_single else (self._modes, zeros[zeros != 0])

    @property
    def modes(self) -> Any:
        """The poles among `roots`."""
        return self.roots[0] if self.is_single else self._modes

    @property
    def visible_modes(self) -> Any:
        """Without stable poles that barely show in the step response, as one beside a zero does."""
        if not self.is_single:
            return self.modes
        return self.modes[(step_shares(*self.roots) >= VISIBLE) | (np.abs(self.modes) > 1 - ON_CIRCLE)]

    @cached_property
    def pole_moves(self) -> Any:
        """How far each of the `modes` moves for a standard error along each axis of `nudged`, as axes × modes."""
        if not self.nudged or not 0 < len(self._modes) <= MOST_TRACKED:
            return None
        moves = [np.subtract.outer(np.append(each._modes, 0), self.modes) for each in self.nudged]
        return np.array([each[np.abs(each).argmin(axis=0), np.arange(len(self.modes))] for each in moves]) / NUDGE

    @property
    def is_stable(self) -> bool:
        """Zeros are sought only if they might cancel an unstable pole."""
        return bool((np.abs(self._modes) < 1 - ON_CIRCLE).all() or (np.abs(self.modes) < 1 - ON_CIRCLE).all())

    @property
    def time_constants(self) -> Array:
        """−dt/ln|p| for each stable one of the `visible_modes`, slowest first. A complex pair counts once."""
        poles = self.visible_modes
        return np.asarray(-self.dt / np.log(np.abs(poles[(np.abs(poles) < 1 - ON_CIRCLE) & (poles.imag >= 0)])))

    @cached_property
    def gain(self) -> Any:
        """The change in the steady output for a unit change in the input. It is infinite behind an integrator."""
        if not (self._modes == 1).any():
            return self._shaped(self._connected.response(np.ones(1, complex)).real)[0]
        if not self.is_single:
            return self._by_channel(lambda channel: channel.gain)
        return math.copysign(math.inf, self.integral_gain) if self.integrators else self.integral_gain

    @property
    def gain_error(self) -> Any:
        """The standard error of the gain."""
        if (self._modes == 1).any():
            return self.standard_error(lambda each: each.gain)
        return self.frequency_response([0.0]).magnitude_error[0]

    @property
    def integrators(self) -> Any:
        return self._by_channel(lambda channel: int((channel.roots[0] == 1).sum()))

    @property
    def integral_gain(self) -> Any:
        """K, where the response at low frequencies is K/sⁿ with n integrators."""

        def limit(channel: Linearization) -> float:
            # The mean over a small circle is the value at its centre, where the formula itself would divide by 0.
            others = np.abs(channel._modes[channel._modes != 1] - 1)
            radius = min(0.1 * others.min(initial=1.0), 1 / (1 + channel.equations.lags.max(initial=0)))
            z = 1 + radius * np.exp(2j * np.pi * (np.arange(16) + 0.5) / 16)
            return float(
                np.mean(channel._connected.response(z).ravel() * ((z - 1) / self.dt) ** channel.integrators).real
            )

        return self._by_channel(limit)

    @cached_property
    def dead_time(self) -> Any:
        """In whole samples, beyond the one that a held input takes to show. A fraction shows as a zero.

        It includes any start of the step response that is both small and within its noise, as spare lags give.
        """
        _, response, errors = self.step(min(self.equations.reach, MAX_SAMPLES))
        sizes = np.abs(response)
        moved = sizes > np.minimum(np.nan_to_num(NOISE * errors), SMALL * sizes.max(axis=0))
        return self.dt * np.maximum(moved.argmax(axis=0) - 1.0, 0.0)

    def channel(self, output: str, input: str) -> Self:
        """From one input to one output."""
        for name, names, role in ((output, self.outputs, "output"), (input, self.inputs, "input")):
            if name not in names:
                raise InputError(f"there is no {role} '{name}'. {suggest(name, names)}")
        equations = self.equations.between([self.outputs.index(output)], [self.inputs.index(input)])
        members = tuple(member.channel(output, input) for member in self.members)
        return replace(self, equations=equations, outputs=(output,), inputs=(input,), members=members, whole=self)

    def step(self, samples: int | None = None) -> StepResponse:
        """The response to a unit step in each input at time 0, by default until it has settled."""
        count = self.settling_samples if samples is None else samples
        if not 1 <= count <= MAX_SAMPLES:
            raise InputError(f"a step response can have 1 to {MAX_SAMPLES:,} samples, not {samples}.")
        errors = self.standard_error(lambda linear: linear.equations.steps(count))
        time = np.arange(count, dtype=float) * self.dt
        return StepResponse(time, self._shaped(self.equations.steps(count)), self._shaped(errors))

    def frequency_response(self, frequency: ArrayLike | None = None) -> FrequencyResponse:
        """At these radians per unit of time. By default, from below the slowest pole to half the sample rate."""
        if frequency is None:
            frequency = np.geomspace(min(0.25 / self.settling_samples, 0.01), np.pi, 400) / self.dt
        omega = np.asarray(frequency, float).ravel()
        z = np.exp(1j * omega * self.dt)
        try:
            response, *errors = uncertain_response(self._connected, self._with_nudged, z)
        except np.linalg.LinAlgError as error:
            raise InputError(
                "the response is infinite at one of these frequencies, as an integrator's is at 0."
            ) from error
        return FrequencyResponse(omega, *map(self._shaped, (response, *errors)))

    def standard_error(self, quantity: Callable[[Linearization], Any]) -> Any:
        """Of any smooth function of the linearisation, by the delta method. NaN if the model has no covariance."""
        with np.errstate(all="ignore"):
            value = np.asarray(quantity(self), float)
            if self.nudged is None:
                return np.full(value.shape, np.nan)[()]
            return np.sqrt(sum((np.square(quantity(each) - value) for each in self.nudged), 0 * value)) / NUDGE

    @cached_property
    def nudged(self) -> list[Linearization] | None:
        """With θ moved by NUDGE standard errors along each principal axis of its covariance, if that is known."""
        if self.whole is not None:
            return self.whole.nudged and [each.channel(*self.outputs, *self.inputs) for each in self.whole.nudged]
        system = self.point.system
        if (covariance := system.covariance) is None or not np.isfinite(covariance).all():
            return None
        moved = (system.with_theta(system.theta + NUDGE * axis) for axis in principal_axes(covariance))
        points = (replace(self.point, system=each) for each in moved)
        return [self.of(each.settled(self.held) if self.point.is_steady else each, self.dt) for each in points]

    def to_control(self) -> Any:
        """A `StateSpace` of python-control."""
        try:
            import control
        except ImportError as error:
            raise InputError("this needs python-control: pip install 'sysid-cli[control]'.") from error
        # python-control keeps the dot for its own use.
        inputs, outputs = ([name.replace(".", "_") for name in names] for names in (self.inputs, self.outputs))
        return control.ss(*self._matrices, self.dt, inputs=inputs, outputs=outputs)

    def to_scipy(self) -> Any:
        """A discrete `scipy.signal.StateSpace`."""
        import scipy.signal

        return scipy.signal.StateSpace(*self._matrices, dt=self.dt)

    @cached_property
    def _connected(self) -> DifferenceEquations:
        return self.equations.between(list(range(len(self.outputs))), list(range(len(self.inputs))))

    @cached_property
    def _with_nudged(self) -> DifferenceEquations | None:
        """Its equations and those of `nudged`, side by side."""
        whole = self.whole or self
        if whole.nudged is None:
            return None
        every = self.whole and self.whole._with_nudged
        every = every or DifferenceEquations.side_by_side([each.equations for each in (whole, *whole.nudged)])
        pairs = ((self.outputs, whole.outputs), (self.inputs, whole.inputs))
        return every.between(*([names.index(name) for name in own] for own, names in pairs))

    @cached_property
    def _matrices(self) -> Jacobians:
        return self._connected.realised()

    @cached_property
    def _modes(self) -> Any:
        """The poles away from the origin. They do not depend on how the inputs enter."""
        equations = self._connected
        lags = np.where(equations.sources < equations.size, equations.lags, 0)
        poles = eigenvalues(replace(equations, lags=lags).realised().A)
        return poles[poles != 0]

    @property
    def is_single(self) -> bool:
        return len(self.outputs) == len(self.inputs) == 1

    @property
    def settling_samples(self) -> int:
        """Samples in which a stable response settles, or an unstable one grows twentyfold."""
        rates = np.log(np.abs(self.modes))
        decaying = 6 / -rates[rates < -ON_CIRCLE].max(initial=-np.inf)
        length = 3 / rates.max() if (rates > ON_CIRCLE).any() else decaying
        return int(min(max(length + 1.2 * self._connected.lags.max(initial=0), 12), MAX_SAMPLES / 10))

    def _shaped(self, values: Any) -> Any:
        return values[:, 0, 0] if self.is_single else values

    def _by_channel(self, quantity: Callable[[Linearization], float]) -> Any:
        if self.is_single:
            return quantity(self)
        return np.array([[quantity(self.channel(output, name)) for name in self.inputs] for output in self.outputs])
