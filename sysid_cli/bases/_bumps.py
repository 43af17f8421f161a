"""Radial terms: (1 − hollow·r²)·exp(−r²/2), where r is the distance from a centre, counted in widths."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sysid_cli.core.basis import Formula, Terms
from sysid_cli.core.compilation import inlined
from sysid_cli.core.notation.equation import number
from sysid_cli.core.notation.expressions import standardised
from sysid_cli.core.record import Array, Indices
from sysid_cli.runtime.elementary import exp
from sysid_cli.runtime.simd import Real, like

TINY = 1e-300  # keeps 0/0 out of the memberships far from all the data


@dataclass(frozen=True)
class Bumps(Terms):
    centres: Array  # a row for each term
    levels: Indices  # each halves the term's widths
    widths: Array  # for each regressor
    hollow: float = 0.0
    # For fuzzy rules: a row of centres for each regressor, over which its memberships sum to one.
    grid: Array | None = None

    # A bump that the data only graze would get a huge weight, and explode where new data come nearer.
    faint = 0.01

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        widths, levels = np.array(state["widths"], float), np.array(state["levels"], np.int64)
        centres = np.array(state["centres"], float).reshape(len(levels), len(widths))
        grid = None if state["grid"] is None else np.array(state["grid"], float).reshape(len(widths), -1)
        return cls(centres, levels, widths, float(state["hollow"]), grid)

    def state(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    def __len__(self) -> int:
        return len(self.levels)

    def regressors(self) -> int:
        return len(self.widths)

    def take(self, indices: Indices) -> Self:
        return replace(self, centres=self.centres[indices], levels=self.levels[indices])

    def formula(self) -> Formula:
        grid = np.zeros((0, 0)) if self.grid is None else self.grid
        parameters = (self.centres, 4.0**self.levels, 1 / self.widths, self.hollow, grid)
        return Formula(parameters, _bump, _add_gradient, _normaliser, _add_normaliser_gradient)

    def names(self, x: list[str], latex: bool = False) -> list[str]:
        pairs = zip(self.levels.tolist(), self.centres, strict=True)
        return [f"{self._function(str(level), latex)}({self._point(centre, latex)})" for level, centre in pairs]

    def legend(self, x: list[str], latex: bool = False) -> str:
        n, widths = len(x), ", ".join(number(width, 7, latex) for width in self.widths)
        if latex:
            shape = (rf"(1 - r^2/{n})\," if self.hollow else "") + "e^{-r^2/2}"
            distance, gap = "4^l " * bool(self.hollow) + r"\sum_i (x_i - c_i)^2/w_i^2", r",\\ &\quad "
            total = r"\big/ \sum_{c \in \mathrm{grid}} e^{-r^2/2}"
        else:
            shape = (f"(1 - r^2/{n})*" if self.hollow else "") + "exp(-r^2/2)"
            distance, gap = "4^l*" * bool(self.hollow) + "sum(((x - c)/w)^2)", ", "
            total = " over its sum for all c on the grid"
        parts = [f"{self._function('l', latex)}(c) = {shape}{total * (self.grid is not None)}", f"r^2 = {distance}"]
        parts += [f"x = ({', '.join(x)})", f"w = ({widths})"]
        if self.grid is not None:
            ends = [f"({self._point(self.grid[:, end], latex)})" for end in (0, -1)]
            words = [f"the grid has {self.grid.shape[1]} points a side, from ", " to "]
            halves = [(rf"\text{{{a}}}" if latex else a) + b for a, b in zip(words, ends, strict=True)]
            parts.append(gap[1:].join(halves) if latex else "".join(halves))
        return gap.join(parts)

    def code(self, x: list[str], prefix: str) -> tuple[list[tuple[str, str]], list[str]]:
        def square(i: int, centre: float) -> str:
            distance = f"(({x[i]} - ({centre!r})) * {1 / self.widths.item(i)!r})"
            return f"{distance} * {distance}"

        lines, terms, divisor = [], [], ""
        if self.grid is not None:
            rows = enumerate(self.grid.tolist())
            sums = [" + ".join(f"exp(-0.5 * {square(i, centre)})" for centre in row) for i, row in rows]
            lines.append((f"{prefix}total", f"({') * ('.join(sums)}) + {TINY!r}"))
            divisor = f" / {prefix}total"
        middle = self.centres.mean(axis=0) if len(self.centres) else np.zeros(len(x))
        lines.append((f"{prefix}z", f"[{', '.join(map(standardised, x, middle, self.widths, strict=True))}]"))
        lines.append((f"{prefix}centres", str(((self.centres - middle) / self.widths).ravel().tolist())))
        for j, level in enumerate(self.levels.tolist()):
            name = f"{prefix}square{j}"
            lines.append((name, f"{4.0**level!r} * distance({prefix}z, {len(x)}, {prefix}centres, {j})"))
            terms.append(f"(1.0 - {self.hollow!r} * {name}) * " * bool(self.hollow) + f"exp(-0.5 * {name}){divisor}")
        return lines, terms

    def _function(self, level: str, latex: bool) -> str:
        if self.hollow:
            return rf"\psi_{{{level}}}" if latex else f"hat_{level}"
        if self.grid is None:
            return r"\phi" if latex else "rbf"
        return r"\mu" if latex else "rule"

    def _point(self, centre: Array, latex: bool) -> str:
        """To a ten-thousandth of a width."""
        places = [4 - math.floor(math.log10(width)) for width in self.widths]
        rounded = (round(value, place) + 0.0 for value, place in zip(centre.tolist(), places, strict=True))
        return ", ".join(number(value, 15, latex) for value in rounded)


def axes_over(x: Array, points: int) -> tuple[Array, Array]:
    """For each regressor: so many values evenly over its range, and their spacing."""
    low, high = x.min(axis=0), x.max(axis=0)
    spans = np.where(high > low, high - low, np.where(high != 0, np.abs(high), 1.0))
    return np.linspace(low, low + spans, points, axis=1).copy(), spans / (points - 1)


def grid_points(axes: Array) -> Array:
    return np.array(list(itertools.product(*axes.tolist())))


@inlined
def _square_distance(parameters: Any, row: Any, j: int) -> Real:
    centres, sharpness, inverse_widths, _, _ = parameters
    total = like(row[0], 0.0)
    for i in range(len(row)):
        distance = (row[i] - centres[j, i]) * inverse_widths[i]
        total += distance * distance
    return total * sharpness[j]


@inlined
def _bump(parameters: Any, row: Any, j: int) -> Real:
    square = _square_distance(parameters, row, j)
    return (1.0 - parameters[3] * square) * exp(-0.5 * square)


@inlined
def _add_gradient(parameters: Any, row: Array, j: int, weight: float, gradient: Array) -> None:
    centres, sharpness, inverse_widths, hollow, _ = parameters
    square = _square_distance(parameters, row, j)
    gain = weight * sharpness[j] * (1.0 + hollow * (2.0 - square)) * exp(-0.5 * square)
    for i in range(len(row)):
        gradient[i] -= gain * (row[i] - centres[j, i]) * inverse_widths[i] * inverse_widths[i]


@inlined
def _memberships(parameters: Any, row: Any, i: int) -> tuple[Real, Real]:
    """The sum of one regressor's Gaussians, and minus its derivative."""
    _, _, inverse_widths, _, grid = parameters
    total = moment = like(row[0], 0.0)
    for k in range(grid.shape[1]):
        distance = (row[i] - grid[i, k]) * inverse_widths[i]
        membership = exp(-0.5 * distance * distance)
        total, moment = total + membership, moment + membership * distance
    return total, moment * inverse_widths[i]


@inlined
def _normaliser(parameters: Any, row: Any) -> Real:
    total = like(row[0], 1.0)
    for i in range(len(parameters[4])):
        total *= _memberships(parameters, row, i)[0]
    return 1.0 / (total + TINY)


@inlined
def _add_normaliser_gradient(parameters: Any, row: Array, weight: float, gradient: Array) -> None:
    for i in range(len(parameters[4])):
        total, moment = _memberships(parameters, row, i)
        gradient[i] += weight * moment / (total + TINY)
