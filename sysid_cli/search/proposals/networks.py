"""The NARX networks to try. They are small and as unlike as can be: one is a gamble, their median is not."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from sysid_cli.core.lags import Regressors
from sysid_cli.search.proposals.context import TRAINING, Context, single, unique
from sysid_cli.search.racing import Entry
from sysid_cli.search.survey.structure import first_lags, window
from sysid_cli.search.trials import Family, Trial

# Units and weight decay. Short, noisy records need more decay than an estimate from their errors gives.
NETWORKS: list[tuple[int, float | str]] = [
    (4, "auto"),
    (2, 2),
    (4, 30),
    (3, "auto"),
    (5, 10),
    (2, 10),
    (3, 5),
    (6, "auto"),
]
LARGER_NETWORKS: list[tuple[int, float | str]] = [(8, 30), (8, 25), (4, "auto"), (10, "auto"), (3, 10), (12, 30)]
MANY_ROWS = 3000  # can support those
BEHIND = 1.6  # times the leader's error: such a model is not worth varying


def networks(known: Context) -> Iterator[Trial]:
    best = known.best_lags(Family.SPARSE, Family.SPARSE_LINEAR, Family.PERIODIC)
    # How polynomials fare is a weak guide to the lags that a network needs, so plain windows get a turn too.
    windows = [window(known.record, order, first_lags(best[0])) for order in (2, 3, 5, 7)]
    plain = [] if best[0].calendar else [lags for lags in windows if lags in known.lags]
    mixed = [*known.used_lags(1), *itertools.chain(*itertools.zip_longest(best[:2], plain))]
    choices = unique([lags for lags in mixed if lags])
    shapes = NETWORKS if known.rows < MANY_ROWS else LARGER_NETWORKS
    for turn in range(1 if _is_served(known) else len(shapes)):
        for rank, lags in enumerate(choices):
            yield from _network(known, lags, *shapes[(turn + rank) % len(shapes)])


def more_networks(known: Context) -> Iterator[Trial]:
    """The neighbours of the best networks."""
    for entry in [] if _is_served(known) else _promising(known):
        network: Any = entry.candidate.method.identifier
        for units in network.hidden[:1]:
            for more in (2 * units, units + 1):
                yield from _network(known, entry.candidate.method.regressors, more, network.decay)


def _is_served(known: Context) -> bool:
    """Beside a state-space network that does well, a few of these add all the variety that a median needs."""
    race = known.race
    return any(entry.error <= BEHIND * race.finishers()[0].error for entry in race.finishers(Family.STATE_SPACE))


def _promising(known: Context) -> list[Entry]:
    """The best first. One poor fold says more of its random start than of the settings, so the median decides."""
    best = known.race.finishers()[0].errors
    ratios = {e: np.median(np.divide(e.errors, np.add(best, 1e-300))) for e in known.race.finishers(Family.NETWORK)}
    return sorted((entry for entry in ratios if ratios[entry] <= BEHIND), key=ratios.__getitem__)


def _network(known: Context, lags: Regressors, units: int, decay: float | str) -> Iterator[Trial]:
    width = known.width(lags)
    size = (width + 2) * units + width + 1
    if size <= known.rows / 2:
        settings = {
            "kind": "mlp",
            "hidden": [units],
            "decay": decay,
            "horizon": known.horizon,
            "margin": known.survey.margins,
        }
        # One step ahead, training has a single stage, which needs more epochs.
        stop = {"epochs": 45, "tolerance": 2e-4} if known.horizon == 1 else {"epochs": 15, "tolerance": 1e-3}
        work = (TRAINING / 2 + 2.2 * (size * known.outputs + 40) ** 2 * known.trained_rows) * known.outputs
        yield single(Family.NETWORK, f"network, {units} units{_decay(decay)}", lags, size, work, **settings, **stop)


def _decay(decay: float | str) -> str:
    return "" if decay == "auto" else f", decay {decay:g}"
