"""Bringing signals to a common size, so that no fit depends on the user's units."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from sysid_cli.core.compilation import inlined
from sysid_cli.core.lags import Column, Regression
from sysid_cli.core.record import Array

# Centring a signal before multiplying changes which products are sparse. So for them it is done only where
# the offset is so large, against the spread, that the products could no longer be told apart.
DWARFING_OFFSET = 20.0

Share = Annotated[float, Field(ge=0)]
Margin = Share | tuple[Share, Share]
FAR_SPANS = 10.0


class Scaling(NamedTuple):
    """(value − shift)/scale for each regressor and for the output. All lags of one signal share theirs."""

    x_shift: Array
    x_scale: Array
    y_shift: float
    y_scale: float

    @classmethod
    def of(cls, train: Regression, keep_origin: bool = False) -> Self:
        """To zero mean and unit variance. With `keep_origin`, only a dwarfing offset is taken out."""
        output = moments_of(train.y, keep_origin)
        return cls(*by_signal(train.columns, train.x, keep_origin, {train.output: output}), *output)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        x_shift, x_scale = (np.array(state[name], float) for name in ("x_shift", "x_scale"))
        return cls(x_shift, x_scale, float(state["y_shift"]), float(state["y_scale"]))

    def state(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in self._asdict().items()}

    def x(self, values: Array) -> Array:
        return (values - self.x_shift) / self.x_scale

    def y(self, values: Array) -> Array:
        return (values - self.y_shift) / self.y_scale


def by_signal(
    columns: tuple[Column, ...],
    x: Array,
    keep_origin: bool = False,
    outputs: dict[str, tuple[float, float]] | None = None,
) -> tuple[Array, Array]:
    """The shift and the scale of each regressor. Lags of any `outputs` take those given for them."""
    moments = {(name, "output"): each for name, each in (outputs or {}).items()}
    for index, column in enumerate(columns):
        if (column.signal, column.role) not in moments:
            moments[column.signal, column.role] = moments_of(x[:, index], keep_origin)
    shifts, scales = zip(*(moments[column.signal, column.role] for column in columns), strict=True)
    return np.array(shifts), np.array(scales)


@inlined
def is_far(value: Any, lowest: Any, highest: Any) -> Any:
    """Whether a regressor is so far outside its range that a stream predicts as if it stood at its mean.

    What was learnt from a signal's jitter is noise, which its first real move would multiply.
    """
    reach = FAR_SPANS * (highest - lowest)
    return (value < lowest - reach) | (value > highest + reach)


def moments_of(values: Array, keep_origin: bool) -> tuple[float, float]:
    mean = float(values.sum() / values.size)  # np.mean and np.std take thrice as long on a short record
    spread = float(np.sqrt(np.square(values - mean).sum() / values.size))
    if spread <= 1e-14 * abs(mean):  # constant, but for rounding
        return mean, abs(mean) or 1.0
    if keep_origin and abs(mean) < DWARFING_OFFSET * spread:
        return 0.0, float(np.hypot(mean, spread))
    return mean, spread


def limits_of(y: Array, margin: Margin | None) -> tuple[float, float] | None:
    """The range of `y`, widened by a share of it: one share for both ends, or one below and one above."""
    if margin is None:
        return None
    below, above = np.broadcast_to(margin, 2) * np.ptp(y)
    return float(y.min() - below), float(y.max() + above)
