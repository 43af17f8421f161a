"""The mean, spread and range of each signal so far, so that scaling never looks ahead."""

import math

import numpy as np

from sysid_cli.core.compilation import helper
from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import checked_rows
from sysid_cli.core.record import Array

COUNT, MEAN, SQUARES, SPREAD, LOWEST, HIGHEST = range(6)


def no_moments(inputs: int) -> Array:
    """A row for each of the names above, and a column for each regressor and then the output."""
    return np.zeros((6, inputs + 1))


def checked(x: Array, y: Array, inputs: int) -> tuple[Array, Array]:
    """The rows as kernels take them. One NaN would spoil the model for good, so it is refused."""
    x, y = (np.require(each, np.float64, ["C", "W"]) for each in (checked_rows(x, inputs), y))
    if y.shape != (len(x),):
        raise InputError(f"expected one value for each of the {len(x)} rows, got an array of shape {y.shape}.")
    if not math.isfinite(x.sum() + y.sum()):
        raise InputError("a regressor or a target is missing or infinite. Leave its row out.")
    return x, y


@helper
def add_sample(moments: Array, x: Array, y: float) -> None:
    """Welford's recursion."""
    for i in range(len(x) + 1):
        value = x[i] if i < len(x) else y
        moments[COUNT, i] += 1.0
        count, step = moments[COUNT, i], value - moments[MEAN, i]
        moments[MEAN, i] += step / count
        moments[SQUARES, i] += step * (value - moments[MEAN, i])
        spread = math.sqrt(moments[SQUARES, i] / count)
        moments[SPREAD, i] = spread if spread > 1e-14 * abs(moments[MEAN, i]) else 0.0  # constant, but for rounding
        if count == 1.0 or value < moments[LOWEST, i]:
            moments[LOWEST, i] = value
        if count == 1.0 or value > moments[HIGHEST, i]:
            moments[HIGHEST, i] = value
