"""A Wiener model: a linear filter of the inputs, followed by a static curve.

It suits a plant whose sensor saturates or rectifies. Past outputs then say little of the state, so models that feed
them back do badly. The filter is trained as a transfer function, and kept as its impulse response.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.core.compilation import inlined
from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import Identifier, Model
from sysid_cli.core.lags import Column, Regression
from sysid_cli.core.marquardt import LevenbergMarquardt
from sysid_cli.core.record import Array, Indices
from sysid_cli.core.scaling import Scaling
from sysid_cli.core.simulation import predict_rows

SHARPNESS = 8.0  # of the curve's corners, for a filtered input of unit spread
START_ROWS, START_EPOCHS = 1000, 12  # what each starting point is given
DECAY = 0.1


class Wiener(Identifier):
    """A linear filter and then a curve of rounded corners. It uses only input lags, which must span its memory."""

    order: int = Field(default=2, ge=1, le=8, description="Poles of the filter. All inputs share them.")
    corners: int = Field(default=2, ge=1, le=20, description="Corners of the curve. A saturation has one at each end.")
    starts: int = Field(default=8, ge=1, description="Random filters to start from. The best is trained to the end.")
    epochs: int = Field(default=40, ge=1, description="The most passes over the rows in that training.")

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if not any(column.role == "input" for column in columns):
            raise InputError("a Wiener model needs lags of an input, such as regressors: {u: [0, 1, 2, 3]}.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        return 16 * rows * (len(columns) + 4 * self.corners)

    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        self.check(train.columns, len(train))
        scaling = Scaling.of(train)
        error = _Error.of(train, scaling, self.order)
        some = rng.permutation(len(train))[:START_ROWS]
        brief = replace(error, x=error.x[some], y=error.y[some])
        with np.errstate(all="ignore"):
            tries = [_descend(brief, brief.start(self.corners, rng), START_EPOCHS) for _ in range(self.starts)]
            weights = _descend(error, min(tries, key=brief.mse), self.epochs)
        gains = error.response(weights)[0] / scaling.x_scale
        offset, (level, slope), bends, knots = -gains @ scaling.x_shift, *error.curve(weights)
        line = np.array([offset, scaling.y_shift + scaling.y_scale * level, scaling.y_scale * slope])
        return WienerModel(gains, line, scaling.y_scale * bends, knots.copy())

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Model:
        gains, line, bends, knots = (np.array(state[name], float) for name in ("gains", "line", "bends", "knots"))
        if (gains.shape, line.shape, bends.shape, knots.shape) != ((len(columns),), (3,), *[(self.corners,)] * 2):
            raise InputError("the stored weights do not fit the model's corners and regressors.")
        return WienerModel(gains, line, bends, knots)


@dataclass(frozen=True)
class WienerModel(Model):
    """With v = gains·x + offset, y = level + slope·v + Σ bend·(v − knot)·tanh(SHARPNESS·(v − knot))."""

    gains: Array
    line: Array  # offset, level and slope
    bends: Array
    knots: Array

    def predict(self, x: Array) -> Array:
        return predict_rows(self.compiled(), x)

    def state(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any]:
        return _predict, (self.gains, self.line, self.bends, self.knots)

    def code(self, x: list[str], prefix: str) -> list[tuple[str, str]]:
        offset, level, slope = self.line.tolist()
        lines = [(f"{prefix}v", repr(offset))]
        for index, (name, gain) in enumerate(zip(x, self.gains.tolist(), strict=True)):
            lines.append((f"{prefix}v{index}", f"{lines[-1][0]} + ({gain!r}) * {name}"))
        v = lines[-1][0]
        parts = [f"({level!r}) + ({slope!r}) * {v}"]
        for bend, knot in zip(self.bends.tolist(), self.knots.tolist(), strict=True):
            parts.append(f"({bend!r}) * ({v} - ({knot!r})) * tanh({SHARPNESS} * ({v} - ({knot!r})))")
        return [*lines, (f"{prefix}y", " + ".join(parts))]


@inlined
def _predict(parameters: Any, row: Array) -> float:
    gains, line, bends, knots = parameters
    v = line[0]
    for j in range(len(gains)):
        v += gains[j] * row[j]
    y = line[1] + line[2] * v
    for j in range(len(knots)):
        y += bends[j] * (v - knots[j]) * math.tanh(SHARPNESS * (v - knots[j]))
    return y


@dataclass(frozen=True)
class _Error:
    """Of scaled rows. The weights are the denominator, the numerators, level and slope, the bends and the knots."""

    x: Array
    y: Array
    order: int
    # For each regressor and numerator weight: which sample of the poles' impulse response joins them, or -1.
    delays: Indices

    @classmethod
    def of(cls, train: Regression, scaling: Scaling, order: int) -> "_Error":
        inputs = [column for column in train.columns if column.role == "input"]
        firsts = {column.signal: min(c.lag for c in inputs if c.signal == column.signal) for column in inputs}
        taps = [(name, first + shift) for name, first in firsts.items() for shift in range(order + 1)]
        delays = [[c.lag - lag if c.role == "input" and c.signal == name else -1 for name, lag in taps]
                  for c in train.columns]  # fmt: skip
        return cls(scaling.x(train.x), scaling.y(train.y), order, np.maximum(delays, -1))

    def response(self, weights: Array) -> tuple[Array, Array]:
        """The gain of each regressor, and its derivatives by the denominator and the numerators."""
        denominator, numerators = weights[: self.order].tolist(), weights[self.order :][: self.delays.shape[1]]
        once = _through(denominator, [1.0] + [0.0] * int(self.delays.max()))
        twice = np.array(_through(denominator, once) + [0.0] * (self.order + 1))  # negative delays find the zeros
        by_numerator = np.array([*once, 0.0])[self.delays]
        by_denominator = [-twice[self.delays - 1 - index] @ numerators for index in range(self.order)]
        return by_numerator @ numerators, np.column_stack([*by_denominator, by_numerator])

    def curve(self, weights: Array) -> tuple[Array, Array, Array]:
        rest = weights[self.order + self.delays.shape[1] :]
        corners = len(rest) // 2 - 1
        return rest[:2], rest[2 : 2 + corners], rest[2 + corners :]

    def start(self, corners: int, rng: np.random.Generator) -> Array:
        """Random poles that die out within the lags, with the curve that suits them best."""
        radii = np.exp(-rng.uniform(3, 12, self.order) / (self.delays.max() + 1))
        angles = np.pi * rng.uniform(0, 1, self.order // 2) ** 2 / 2
        pairs = radii[: len(angles)] * np.exp(1j * angles)
        denominator = np.poly([*pairs, *pairs.conj(), *radii[2 * len(angles) :]]).real[1:]
        numerators: Any = rng.uniform(0, 1, self.delays.shape[1]) ** 4
        basis = self.x @ self.response(np.append(denominator, numerators))[1][:, self.order :]
        if rng.uniform() < 0.5:  # a linear fit is the better start, unless the curve folds back
            numerators = np.linalg.lstsq(basis, self.y, rcond=1e-4)[0]
        numerators = numerators / (float(np.std(basis @ numerators)) or 1.0)
        v = basis @ numerators
        knots = np.quantile(v, (np.arange(corners) + rng.uniform(0.2, 0.8, corners)) / corners)
        shapes = np.column_stack([np.ones(len(v)), v, (d := v[:, None] - knots) * np.tanh(SHARPNESS * d)])
        return np.concatenate([denominator, numerators, np.linalg.lstsq(shapes, self.y, rcond=1e-4)[0], knots])

    def mse(self, weights: Array) -> float:
        (level, slope), bends, knots = self.curve(weights)
        v = self.x @ self.response(weights)[0]
        errors = self.y - level - slope * v - ((d := v[:, None] - knots) * np.tanh(SHARPNESS * d)) @ bends
        return float(errors @ errors) / len(errors)

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        (level, slope), bends, knots = self.curve(weights)
        gains, by_filter = self.response(weights)
        v = self.x @ gains
        sides = np.tanh(SHARPNESS * (d := v[:, None] - knots))
        turns = (sides + SHARPNESS * d * (1 - sides**2)) * bends
        steepness = slope + turns.sum(axis=1)
        jacobian = np.column_stack([steepness[:, None] * (self.x @ by_filter), np.ones(len(v)), v, d * sides, -turns])
        errors = self.y - level - slope * v - (d * sides) @ bends
        return jacobian.T @ jacobian / len(v), errors @ jacobian / len(v)


def _through(denominator: list[float], signal: list[float]) -> list[float]:
    result: list[float] = []
    for value in signal:
        for weight, earlier in zip(denominator, reversed(result), strict=False):
            value -= weight * earlier
        result.append(value)
    return result


def _descend(error: Any, weights: Array, epochs: int) -> Array:
    last = np.inf
    steps = LevenbergMarquardt()(error, weights, np.full(len(weights), DECAY / len(error.y)))
    for weights, mse in itertools.islice(steps, epochs):  # noqa: B007
        if abs(last - mse) < 1e-4 * mse:
            break
        last = mse
    return weights
