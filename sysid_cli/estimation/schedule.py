"""The stages of training. A long run's error has many local minima, so each horizon starts from the fit to the last."""

import math
from typing import NamedTuple

from sysid_cli.core.runs import Runs

HORIZONS = (1, 16, 256)
# A hidden state is only estimated at the start of a run, and a short run would mostly show the error of that.
SHORT_RUN, LONG_RUN = 64, 500
# The way to the minimum is found on this many rows for each weight. All the rows only finish the fit.
ROWS_PER_WEIGHT, FEWEST_ROWS = 10, 2000
FINISHING, FINISHING_WITH_STATE = 0.2, 0.35  # the share of the epochs that they may take for that


class Stage(NamedTuple):
    runs: Runs
    epochs: int


def stages(target: Runs, weights: int, epochs: int) -> list[Stage]:
    """From short runs on few rows to the `target`, which is last."""
    enough = max(ROWS_PER_WEIGHT * weights, FEWEST_ROWS)
    if target.has_memory:
        return _with_state(target, enough, epochs)
    horizons = [horizon for horizon in HORIZONS if 2 * horizon <= target.horizon]
    if len(target) < 3 * enough:
        return [Stage(target.restarted(horizon), epochs) for horizon in [*horizons, None]]
    horizons += [target.horizon] * (target.horizon < 2 * HORIZONS[-1])
    thinned = [Stage(target.restarted(horizon).thinned(max(enough, 16 * horizon)), epochs) for horizon in horizons]
    return [*thinned, Stage(target, math.ceil(epochs * FINISHING))]


def _with_state(target: Runs, enough: int, epochs: int) -> list[Stage]:
    """The longest horizon comes twice, since the map to the first states is fitted again after each stage."""
    if len(target) < 2 * enough:
        return [Stage(target.restarted(horizon), epochs) for horizon in (SHORT_RUN, None, None)]
    thinned = [Stage(target.restarted(horizon).thinned(enough), epochs) for horizon in (SHORT_RUN, LONG_RUN, LONG_RUN)]
    return [*thinned, Stage(target, math.ceil(epochs * FINISHING_WITH_STATE))]
