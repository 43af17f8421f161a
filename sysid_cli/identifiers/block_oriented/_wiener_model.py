"""A Wiener model as it is saved: an impulse response and a curve."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sysid_cli.core.compilation import inlined
from sysid_cli.core.lags import checked_rows
from sysid_cli.core.model import Assignment, Compiled, Gradient, Model, predict_rows
from sysid_cli.core.notation.expressions import standardised
from sysid_cli.core.record import Array
from sysid_cli.runtime.elementary import tanh

SHARPNESS = 8.0  # of the curve's corners, for a filtered input of unit spread


@dataclass(frozen=True)
class WienerModel(Model):
    """y = level + slope·v + Σ bend·(v − knot)·tanh(SHARPNESS·(v − knot)).

    v = Σ a·z + b·tanh(z) + c·tanh²(z) over the regressors, where z = (x − shift)/scale.
    """

    shift: Array
    scale: Array
    corners: int
    weights: Array  # every a; every b and c, if the inputs are bent; level and slope; the bends; the knots

    @property
    def theta(self) -> Array:
        return self.weights

    def with_theta(self, theta: Array) -> Self:
        return replace(self, weights=theta)

    def predict(self, x: Array) -> Array:
        return predict_rows(self.compiled(), checked_rows(x, len(self.shift)))

    def state(self) -> dict[str, Any]:
        gains, line, bends, knots = self._parts()
        inputs = np.vstack([self.shift, self.scale, gains, np.zeros((3 - len(gains), len(self.shift)))])
        return {"inputs": inputs.tolist(), "line": line.tolist(), "bends": bends.tolist(), "knots": knots.tolist()}

    def compiled(self) -> Compiled:
        gains, *curve = self._parts()
        return _predict, (self.shift, 1 / self.scale, gains, *curve, np.empty(gains.shape), np.empty(1))

    def gradient(self) -> Gradient:
        return _gradient

    def code(self, x: list[str], prefix: str) -> list[Assignment]:
        state, lines = self.state(), [(f"{prefix}v", "0.0")]
        for j, (name, shift, scale, a, b, c) in enumerate(zip(x, *state["inputs"], strict=True)):
            z = standardised(name, shift, scale)
            bent = f" + tanh({z}) * (({b!r}) + ({c!r}) * tanh({z}))" if b or c else ""
            lines.append((f"{prefix}v{j}", f"{lines[-1][0]} + ({a!r}) * {z}{bent}"))
        v, (level, slope) = lines[-1][0], state["line"]
        parts = [f"({level!r}) + ({slope!r}) * {v}"]
        for bend, knot in zip(state["bends"], state["knots"], strict=True):
            parts.append(f"({bend!r}) * ({v} - ({knot!r})) * tanh({SHARPNESS} * ({v} - ({knot!r})))")
        return [*lines, (f"{prefix}y", " + ".join(parts))]

    def _parts(self) -> tuple[Array, Array, Array, Array]:
        cut = -2 - 2 * self.corners
        gains, curve = self.weights[:cut], self.weights[cut:]
        line, bends, knots = curve[:2], curve[2 : -self.corners], curve[-self.corners :]
        return gains.reshape(-1, len(self.shift)), line, bends, knots


@inlined
def _predict(parameters: Any, row: Array) -> float:
    shift, inverse_scale, gains, line, bends, knots, shapes, filtered = parameters
    for j in range(len(row)):
        shapes[0, j] = (row[j] - shift[j]) * inverse_scale[j]
    if len(gains) > 1:
        for j in range(len(row)):
            bent = tanh(shapes[0, j])
            shapes[1, j], shapes[2, j] = bent, bent * bent
    # A loop that also stores is vectorised or not by where its arrays lie, so its sum would round differently each run.
    v = 0.0
    for i in range(len(gains)):
        for j in range(len(row)):
            v += gains[i, j] * shapes[i, j]
    filtered[0], y = v, line[0] + line[1] * v
    for j in range(len(knots)):
        y += bends[j] * (v - knots[j]) * tanh(SHARPNESS * (v - knots[j]))
    return y


@inlined
def _gradient(parameters: Any, row: Array, by_weight: Array, by_row: Array) -> None:
    _, inverse_scale, gains, line, bends, knots, shapes, filtered = parameters
    v, steepness, curve = filtered[0], line[1], by_weight[gains.size :]
    curve[0], curve[1] = 1.0, v
    for j in range(len(knots)):
        side = tanh(SHARPNESS * (v - knots[j]))
        turn = bends[j] * (side + SHARPNESS * (v - knots[j]) * (1.0 - side * side))
        curve[2 + j], curve[2 + len(knots) + j] = (v - knots[j]) * side, -turn
        steepness += turn
    for i in range(len(gains)):
        own = by_weight[i * len(row) :]
        for j in range(len(row)):
            own[j] = steepness * shapes[i, j]
    for j in range(len(row)):
        by_row[j] = steepness * inverse_scale[j] * gains[0, j]
    if len(gains) > 1:
        for j in range(len(row)):
            by_bent = gains[1, j] + 2.0 * gains[2, j] * shapes[1, j]
            by_row[j] += steepness * inverse_scale[j] * by_bent * (1.0 - shapes[2, j])
