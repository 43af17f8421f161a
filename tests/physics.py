"""Three plants with known physics, simulated without sysid, and a fit to each from a poor guess."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.integrate import odeint

from sysid_cli import FittedModel
from sysid_cli.core.record import Record
from sysid_cli.fitted.saved import Member
from sysid_cli.identifiers.physical.ode import Ode


class Case(NamedTuple):
    states: dict
    outputs: dict
    truth: dict
    step: float
    inputs: dict
    y: np.ndarray  # without noise

    @property
    def block(self):
        return {"states": self.states, "outputs": self.outputs, "parameters": self.truth}

    def record(self, rng, noise=0.02):
        """The noise is a share of each output's spread."""
        y = self.y + noise * self.y.std(axis=0) * rng.standard_normal(self.y.shape)
        return Record(y, self.inputs, tuple(self.outputs), time_name="time", step=self.step)

    def guess(self, rng):
        """Each parameter is three times too large or too small."""
        return {name: value * 3.0 ** rng.choice([-1, 1]) for name, value in self.truth.items()}

    def fit(self, record, parameters=None, **options):
        identifier = Ode(**self.block | {"parameters": parameters or self.truth}, **options)
        return identifier.identify(record, (), np.random.default_rng(0))

    def saved(self, noise=0.02):
        record = self.record(np.random.default_rng(0), noise)
        return FittedModel.of([Member(Ode(**self.block), self.fit(record, starts=1))], record)

    def misses(self, model):
        """In standard errors."""
        return np.array([(value - self.truth[name]) / error for name, value, error in model.parameters() if error])


def levels(low, high, rows, seed):
    return np.repeat(np.random.default_rng(seed).uniform(low, high, rows // 25), 25)


def integrated(slopes, first, u, step):
    """The states at each row, for an input that is held for 25 rows."""
    states = [np.array(first, float)]
    for level in u[::25]:
        states += [*odeint(slopes, states[-1], step * np.arange(26), (level,), rtol=1e-10, atol=1e-12)[1:]]
    return np.array(states[:-1])


@functools.cache
def motor(rows=500, seed=0):
    """It reverses, and sticks while the drive is below the friction. Between stops the speed has a closed form."""
    gain, viscous, coulomb, step = 40.0, 2.0, 12.0, 0.05
    u, speeds = levels(-1, 1, rows, seed), [3.0]
    for drive in gain * u[:-1]:
        speed, left = speeds[-1], step
        while left and (speed or abs(drive) > coulomb):
            final = (drive - coulomb * np.sign(speed or drive)) / viscous
            stop = np.log(1 - speed / final) / viscous if speed * final < 0 else np.inf
            speed, left = (0.0, left - stop) if stop < left else (final + (speed - final) * np.exp(-viscous * left), 0)
        speeds.append(speed)
    states = {"w": "gain*volts - viscous*w - coulomb*sign(w)"}
    truth = {"gain": gain, "viscous": viscous, "coulomb": coulomb}
    return Case(states, {"speed": "w"}, truth, step, {"volts": u}, np.c_[speeds])


@functools.cache
def tanks(rows=500, seed=0, first=(2.0, 4.0)):
    """Only the lower level is measured."""

    def slopes(x, time, pump):
        return [0.04 * pump - 0.06 * x[0] ** 0.5, 0.06 * x[0] ** 0.5 - 0.045 * x[1] ** 0.5]

    u = levels(0.5, 5, rows, seed)
    states = {"upper": "gain*pump - a*sqrt(upper)", "lower": "a*sqrt(upper) - b*sqrt(lower)"}
    truth = {"gain": 0.04, "a": 0.06, "b": 0.045}
    return Case(states, {"level": "lower"}, truth, 4.0, {"pump": u}, integrated(slopes, first, u, 4.0)[:, 1:])


@functools.cache
def reactor(rows=500, seed=0):
    """Van de Vusse's reactions, with a second one that takes a two-hundredth of a sample."""

    def slopes(x, time, flow):
        return [flow * (10 - x[0]) - 0.8 * x[0] - 0.15 * x[0] ** 2, 0.8 * x[0] - (flow + 2000) * x[1]]

    u = levels(0.1, 2, rows, seed)
    states = {"a": "flow*(10 - a) - k1*a - k3*a^2", "b": "k1*a - (flow + k2)*b"}
    truth = {"k1": 0.8, "k2": 2000.0, "k3": 0.15}
    return Case(states, {"ca": "a", "cb": "b"}, truth, 0.1, {"flow": u}, integrated(slopes, (3, 0.0012), u, 0.1))
