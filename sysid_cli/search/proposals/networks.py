"""The networks that the search tries. They are small and as unlike as can be: one is a gamble, their median is not."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sysid_cli.core.lags import Regressors
from sysid_cli.identifiers.state.state_space import SHORT, StateSpace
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
# States, whether the last output is one more, units, their rounding, and the delay beyond each input's dead time.
STATE_SPACES = [
    (2, True, 4, 0.2, 1),
    (4, False, 4, 0.2, 0),
    (1, True, 4, 0.2, 1),
    (2, False, 5, 0.1, 0),
    (3, True, 5, 0.3, 0),
    (1, True, 6, 0.3, 0),
    (3, False, 6, 0.5, 1),
    (5, False, 3, 0.2, 1),
    (2, True, 6, 0.1, 0),
    (4, True, 6, 0.3, 1),
]
BEHIND = 1.6  # times the leader's error: such a model is not worth varying


def networks(known: Context) -> Iterator[Trial]:
    best = known.best_lags(Family.SPARSE, Family.SPARSE_LINEAR, Family.PERIODIC)
    # How polynomials fare is a weak guide to the lags that a network needs, so plain windows get a turn too.
    windows = [window(known.record, order, first_lags(best[0])) for order in (2, 3, 5, 7)]
    plain = [] if best[0].calendar else [lags for lags in windows if lags in known.lags]
    mixed = [*known.used_lags(1), *itertools.chain(*itertools.zip_longest(best[:2], plain))]
    choices = unique([lags for lags in mixed if lags])
    shapes = NETWORKS if known.rows < MANY_ROWS else LARGER_NETWORKS
    for turn in range(len(shapes)):
        for rank, lags in enumerate(choices):
            yield from _network(known, lags, *shapes[(turn + rank) % len(shapes)])


def more_networks(known: Context) -> Iterator[Trial]:
    """The neighbours of the best networks."""
    for entry in _promising(known, Family.NETWORK):
        network: Any = entry.candidate.method.identifier
        [units], decay, lags = network.hidden, network.decay, entry.candidate.method.regressors
        yield from _network(known, lags, 2 * units, decay)
        yield from _network(known, lags, units + 1, decay)


def state_spaces(known: Context) -> Iterator[Trial]:
    """For a record that is too short to grow one on. A search without inputs does not come here."""
    if known.rows >= SHORT and not known.survey.periods:
        return
    starts = first_lags(known.best_lags(Family.SPARSE, Family.SPARSE_LINEAR)[0])
    windows = (window(known.record, order, each) for each in (starts, {}) for order in (10, 7, 5, 3, 2, 1))
    lags = next(lags for lags in windows if lags in known.lags)
    for states, feedback, units, rounding, delay in STATE_SPACES:
        inputs = {
            name: list(range(first + delay, first + len(lags.output_lags) + 1))
            for name, first in first_lags(lags).items()
        }
        model = StateSpace(
            states=states, feedback=feedback, units=units, rounding=rounding, margin=known.survey.margins
        )
        yield from _state_space(known, Regressors(y=lags.y, u=inputs), model)


def more_state_spaces(known: Context) -> Iterator[Trial]:
    """The neighbours of the best, the nearest first."""
    steps = [(1, 0.5, "auto"), (0, 1.0, 15), (2, 1.0, "auto"), (-1, 0.7, "auto"), (1, 2.0, 5), (4, 1.5, "auto")]
    pairs = itertools.product(enumerate(_promising(known, Family.STATE_SPACE)), enumerate(steps))
    for (_, entry), (_, (more, softer, decay)) in sorted(pairs, key=lambda pair: pair[0][0] + pair[1][0]):
        model: Any = entry.candidate.method.identifier
        change = {"units": model.units + more, "rounding": round(model.rounding * softer, 3), "decay": decay}
        yield from _state_space(known, entry.candidate.method.regressors, model.model_copy(update=change))


def _promising(known: Context, family: Family) -> list[Entry]:
    """The best first. One poor fold says more of its random start than of the settings, so the median decides."""
    best = known.race.finishers()[0].errors
    ratios = {e: np.median(np.divide(e.errors, np.add(best, 1e-300))) for e in known.race.finishers(family)}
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
        work = (TRAINING / 2 + 2.2 * (size + 40) ** 2 * known.trained_rows) * known.outputs
        yield single(Family.NETWORK, f"network, {units} units{_decay(decay)}", lags, size, work, **settings, **stop)


def _state_space(known: Context, lags: Regressors, model: StateSpace) -> Iterator[Trial]:
    size = (shape := model.shape(lags.columns(known.record))).size
    if size <= known.rows / 2:
        label = f"state space, order {shape.states + model.feedback}, {model.units} units{_decay(model.decay)}"
        work = TRAINING + 2.2 * (size + 50) ** 2 * known.trained_rows * known.outputs
        trial = single(Family.STATE_SPACE, label, lags, size, work, **model.plain() | {"starts": 1, "epochs": 15})
        # A fold's score is only a guide, but the final fit must not end in a poor minimum.
        yield trial._replace(candidates=(replace(trial.candidates[0], finally_with={"starts": 3, "epochs": 20}),))


def _decay(decay: float | str) -> str:
    return "" if decay == "auto" else f", decay {decay:g}"
