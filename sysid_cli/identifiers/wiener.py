"""A Wiener model: a linear filter of the inputs, followed by a static curve.

It suits a plant whose sensor saturates or rectifies. Past outputs then say little of the state, so models that feed
them back do badly. The filter is trained as a transfer function, and kept as its impulse response.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from sysid_cli.core.compilation import inlined
from sysid_cli.core.elementary import tanh
from sysid_cli.core.errors import InputError
from sysid_cli.core.expressions import standardised
from sysid_cli.core.interfaces import Identifier, Model
from sysid_cli.core.lags import Column, Regression, checked_rows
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
    input_curve: bool = Field(default=False, description="Also bend each input first: a Hammerstein-Wiener model.")
    starts: int = Field(default=8, ge=1, description="Random filters to start from. The best is trained to the end.")
    epochs: int = Field(default=40, ge=1, description="The most passes over the rows in that training.")

    def check(self, columns: tuple[Column, ...], rows: int) -> None:
        if not any(column.role == "input" for column in columns):
            raise InputError("a Wiener model needs lags of an input, such as regressors: {u: [0, 1, 2, 3]}.")

    def memory(self, columns: tuple[Column, ...], rows: int) -> int:
        return 32 * rows * (len(columns) + 4 * self.corners)

    def fit(self, train: Regression, rng: np.random.Generator) -> Model:
        self.check(train.columns, len(train))
        scaling = Scaling.of(train)
        error = _Error.of(train, scaling, self.order)
        some = rng.permutation(len(train))[:START_ROWS]
        brief = replace(error, x=error.x[some], y=error.y[some])
        with np.errstate(all="ignore"):
            tries = [_descend(brief, brief.start(self.corners, rng), START_EPOCHS) for _ in range(self.starts)]
            weights = min(tries, key=brief.mse)
            if self.input_curve:
                names = dict.fromkeys(column.signal for column in train.columns if column.role == "input")
                owners = np.array([[column.signal == name for name in names] for column in train.columns], float)
                error, weights = replace(error, owners=owners), np.append(weights, np.zeros(2 * len(names)))
            weights = _descend(error, weights, self.epochs)
        gains, ((level, slope), bends, knots) = error.response(weights)[0], error.curve(weights)
        inputs = np.array([scaling.x_shift, scaling.x_scale, gains, *(gains * error.bending(weights))])
        line = np.array([scaling.y_shift + scaling.y_scale * level, scaling.y_scale * slope])
        return WienerModel(inputs, line, scaling.y_scale * bends, knots.copy())

    def restore(self, columns: tuple[Column, ...], state: dict[str, Any]) -> Model:
        inputs, line, bends, knots = (np.array(state[name], float) for name in ("inputs", "line", "bends", "knots"))
        if (inputs.shape, line.shape, bends.shape, knots.shape) != ((5, len(columns)), (2,), *[(self.corners,)] * 2):
            raise InputError("the stored weights do not fit the model's corners and regressors.")
        return WienerModel(inputs, line, bends, knots)


@dataclass(frozen=True)
class WienerModel(Model):
    """y = level + slope·v + Σ bend·(v − knot)·tanh(SHARPNESS·(v − knot)).

    v = Σ a·z + b·tanh(z) + c·tanh²(z) over the regressors, where z = (x − shift)/scale.
    """

    inputs: Array  # rows of shift, scale, a, b and c
    line: Array  # level and slope
    bends: Array
    knots: Array

    def predict(self, x: Array) -> Array:
        return predict_rows(self.compiled(), checked_rows(x, self.inputs.shape[1]))

    def state(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    def compiled(self) -> tuple[Callable[[Any, Array], float], Any]:
        return _predict, (self.inputs, self.line, self.bends, self.knots)

    def code(self, x: list[str], prefix: str) -> list[tuple[str, str]]:
        level, slope = self.line.tolist()
        lines = [(f"{prefix}v", "0.0")]
        for j, (name, (shift, scale, a, b, c)) in enumerate(zip(x, self.inputs.T.tolist(), strict=True)):
            z = standardised(name, shift, scale)
            bent = f" + tanh({z}) * (({b!r}) + ({c!r}) * tanh({z}))" if b or c else ""
            lines.append((f"{prefix}v{j}", f"{lines[-1][0]} + ({a!r}) * {z}{bent}"))
        v = lines[-1][0]
        parts = [f"({level!r}) + ({slope!r}) * {v}"]
        for bend, knot in zip(self.bends.tolist(), self.knots.tolist(), strict=True):
            parts.append(f"({bend!r}) * ({v} - ({knot!r})) * tanh({SHARPNESS} * ({v} - ({knot!r})))")
        return [*lines, (f"{prefix}y", " + ".join(parts))]


@inlined
def _predict(parameters: Any, row: Array) -> float:
    inputs, line, bends, knots = parameters
    v = 0.0
    for j in range(len(row)):
        z = (row[j] - inputs[0, j]) / inputs[1, j]
        bent = tanh(z)
        v += inputs[2, j] * z + bent * (inputs[3, j] + inputs[4, j] * bent)
    y = line[0] + line[1] * v
    for j in range(len(knots)):
        y += bends[j] * (v - knots[j]) * tanh(SHARPNESS * (v - knots[j]))
    return y


@dataclass(frozen=True)
class _Error:
    """Of scaled rows. Weights: denominator, numerators, level and slope, bends, knots, the inputs' curves."""

    x: Array
    y: Array
    order: int
    # For each regressor and numerator weight: which sample of the poles' impulse response joins them, or -1.
    delays: Indices
    owners: Array  # for each regressor and each input that is bent: 1 if it is a lag of that input

    @classmethod
    def of(cls, train: Regression, scaling: Scaling, order: int) -> "_Error":
        inputs = [column for column in train.columns if column.role == "input"]
        firsts = {column.signal: min(c.lag for c in inputs if c.signal == column.signal) for column in inputs}
        taps = [(name, first + shift) for name, first in firsts.items() for shift in range(order + 1)]
        delays = [[c.lag - lag if c.role == "input" and c.signal == name else -1 for name, lag in taps]
                  for c in train.columns]  # fmt: skip
        return cls(scaling.x(train.x), scaling.y(train.y), order, np.maximum(delays, -1), np.zeros((len(delays), 0)))

    def response(self, weights: Array) -> tuple[Array, Array]:
        """The gain of each regressor, and its derivatives by the denominator and the numerators."""
        denominator, numerators = weights[: self.order].tolist(), weights[self.order :][: self.delays.shape[1]]
        once = _through(denominator, [1.0] + [0.0] * int(self.delays.max()))
        twice = np.array(_through(denominator, once) + [0.0] * (self.order + 1))  # negative delays find the zeros
        by_numerator = np.array([*once, 0.0])[self.delays]
        by_denominator = [-twice[self.delays - 1 - index] @ numerators for index in range(self.order)]
        return by_numerator @ numerators, np.column_stack([*by_denominator, by_numerator])

    def curve(self, weights: Array) -> tuple[Array, Array, Array]:
        rest = weights[self.order + self.delays.shape[1] : len(weights) - 2 * self.owners.shape[1]]
        corners = len(rest) // 2 - 1
        return rest[:2], rest[2 : 2 + corners], rest[2 + corners :]

    def bending(self, weights: Array) -> Array:
        """How much of tanh, and of its square, is added to each regressor."""
        count = self.owners.shape[1]
        return weights[len(weights) - 2 * count :].reshape(2, count) @ self.owners.T

    @cached_property
    def shapes(self) -> tuple[Array, ...]:
        return ((bent := np.tanh(self.x)), bent**2) if self.owners.size else ()

    def filtered(self, weights: Array, gains: Array) -> Array:
        """The bent regressors times a vector of gains, or a matrix of them."""
        pairs = zip(self.shapes, self.bending(weights), strict=False)
        return sum((shape @ (share * gains.T).T for shape, share in pairs), self.x @ gains)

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
        v = self.filtered(weights, self.response(weights)[0])
        errors = self.y - level - slope * v - ((d := v[:, None] - knots) * np.tanh(SHARPNESS * d)) @ bends
        return float(errors @ errors) / len(errors)

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        (level, slope), bends, knots = self.curve(weights)
        gains, by_filter = self.response(weights)
        v = self.filtered(weights, gains)
        sides = np.tanh(SHARPNESS * (d := v[:, None] - knots))
        turns = (sides + SHARPNESS * d * (1 - sides**2)) * bends
        steepness = slope + turns.sum(axis=1)
        by_poles = steepness[:, None] * self.filtered(weights, by_filter)
        by_curves = [steepness[:, None] * (shape @ (gains[:, None] * self.owners)) for shape in self.shapes]
        jacobian = np.column_stack([by_poles, np.ones(len(v)), v, d * sides, -turns, *by_curves])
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
