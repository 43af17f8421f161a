"""Plants that advance a row at a time, so that a controller can close the loop. None uses the product's code.

Time is in rows. Signals are deviations from a steady state, inputs span about ±1, and gains are about 1.
"""

import copy
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm
from scipy.signal import tf2ss

Block = Callable[[float], float]


class Linear:
    """A strictly proper transfer function in s. It takes a held input, and gives the exact output one row later."""

    def __init__(self, numerator: Sequence[float], denominator: Sequence[float], dead_time: float = 0.0) -> None:
        a, b, c, _ = tf2ss(numerator, denominator)
        whole, fraction = divmod(dead_time, 1)
        held = np.block([[a, b], [np.zeros((1, len(a) + 1))]])
        self.early, self.late, self.c = expm(held * fraction)[:-1], expm(held * (1 - fraction))[:-1], c[0]
        self.state, self.queue = np.zeros(len(a)), deque([0.0] * (int(whole) + 2), int(whole) + 2)

    def __call__(self, u: float) -> float:
        self.queue.append(u)
        self.state = self.late @ np.append(self.early @ np.append(self.state, self.queue[0]), self.queue[1])
        return float(self.c @ self.state)


def lags(*time_constants: float, dead_time: float = 0.0) -> Linear:
    return Linear([1], np.poly(-1 / np.array(time_constants)) * math.prod(time_constants), dead_time)


@dataclass
class Backlash:
    width: float
    position: float = 0.0

    def __call__(self, u: float) -> float:
        self.position = min(max(self.position, u - self.width / 2), u + self.width / 2)
        return self.position


@dataclass
class RateLimit:
    rate: float
    position: float = 0.0

    def __call__(self, u: float) -> float:
        self.position += min(max(u - self.position, -self.rate), self.rate)
        return self.position


@dataclass
class Tank:
    """The outflow is the square root of the level. At rest both are 1, and the inflow is 1 + u / 2."""

    time_constant: float
    level: float = 1.0

    def __call__(self, u: float) -> float:
        for _ in range(10):
            self.level += 0.2 * (1 + u / 2 - math.sqrt(self.level)) / self.time_constant
        return self.level - 1


@dataclass
class Plant:
    """The output is the sum over the inputs, each through its chain of blocks."""

    chains: list[list[Block]]
    lag: float  # with `delay`, a rough first-order model, by which tests are planned and controllers tuned
    delay: float
    linear: bool = True
    integrates: bool = False  # at a rate of 1 / lag

    @property
    def settling(self) -> int:
        return round(4 * self.lag + self.delay)

    def at_rest(self) -> Callable[[np.ndarray], float]:
        """A new copy of the plant, which takes a row's inputs and gives the next row's output."""
        chains = copy.deepcopy(self.chains)

        def advance(inputs: np.ndarray) -> float:
            total = 0.0
            for chain, value in zip(chains, inputs, strict=True):
                for block in chain:
                    value = block(value)
                total += value
            return total

        return advance

    def response(self, u: np.ndarray) -> np.ndarray:
        return np.array([0.0, *map(self.at_rest(), u[:-1])])


def draw_plant(name: str, rng: np.random.Generator) -> Plant:
    t, share = rng.uniform(8, 24), rng.uniform()
    dead = t * rng.uniform(0.05, 0.5)
    match name:
        case "lag":
            return Plant([[lags(t, dead_time=dead)]], t, dead)
        case "fast lag":
            return Plant([[lags(t / 8, dead_time=dead / 4)]], t / 4, dead / 4)
        case "conveyor":
            return Plant([[lags(t / 2, dead_time=(3 + share) * t)]], t / 2, (3 + share) * t)
        case "two lags":
            return Plant([[lags(t, t * (0.2 + 0.4 * share), dead_time=dead)]], 1.2 * t, dead + 0.2 * t)
        case "five lags":
            return Plant([[lags(*t * rng.uniform(0.25, 0.55, 5))]], t, t)
        case "lead-lag":
            return Plant([[Linear([(1.5 + share) * t, 1], [t * t / 4, 1.25 * t, 1], dead)]], t, dead)
        case "slow tail":
            return Plant([[Linear([(1.8 + 0.6 * share) * t, 1], [t * t, 10 * t / 3, 1], dead)]], 2 * t, dead)
        case "inverse response":
            return Plant([[Linear([-(0.4 + 0.6 * share) * t, 1], [t * t / 2, 1.5 * t, 1])]], 1.25 * t, t)
        case "resonance":
            damping, frequency = 0.05 + 0.07 * share, 6 / t
            return Plant([[Linear([1], [frequency**-2, 2 * damping / frequency, 1])]], 1 / (damping * frequency), 0)
        case "lag and mode":
            denominator = np.polymul([t, 1], [(t / 5) ** 2, (0.1 + 0.1 * share) * t / 5, 1])
            return Plant([[Linear([1], denominator.tolist())]], 1.5 * t, t / 5)
        case "integrator":
            return Plant([[Linear([1 / t], [t / 2, 1, 0], dead)]], t, dead + t / 2, integrates=True)
        case "fast and slow":
            return Plant([[lags(t / 6, dead_time=1)], [lags(3 * t, t / 2, dead_time=dead)]], 3 * t, dead)
        case "backlash":
            return Plant([[Backlash(0.15 + 0.15 * share), lags(t, dead_time=dead)]], t, dead, linear=False)
        case "dead band":
            band = 0.15 + 0.15 * share
            chain = [lambda u: u - min(max(u, -band), band), lags(t, dead_time=dead)]
            return Plant([chain], t, dead, linear=False)
        case "rate limit":
            return Plant([[RateLimit((0.5 + 0.5 * share) / t), lags(t / 2, dead_time=dead)]], t, dead, linear=False)
        case "tank":
            return Plant([[Tank(t)]], 1.2 * t, 0, linear=False)
        case "two tanks":
            return Plant([[Tank(t), lambda level: 2 * math.sqrt(1 + level) - 2, Tank(t / 2)]], 1.4 * t, t / 4, False)
        case "pH":
            steep = 8 + 12 * share
            chain = [lags(t, dead_time=dead), lambda excess: math.asinh(steep * excess) / math.asinh(steep)]
            return Plant([chain], t, dead, linear=False)
        case "equal percentage":
            chain = [lambda u: ((3 + 2 * share) ** u - 1) / 2, lags(t, t / 3, dead_time=dead)]
            return Plant([chain], 1.2 * t, dead + t / 6, linear=False)
    raise ValueError(f"There is no plant '{name}'.")
