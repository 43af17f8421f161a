"""State-space networks for a short record, where even growth is cheap enough to run on every fold."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sysid_cli.core.lags import Regressors
from sysid_cli.identifiers.state._equations import Activation
from sysid_cli.identifiers.state.state_space import BILLION, SHORT, StateSpace
from sysid_cli.search.proposals.context import TRAINING, Context, single
from sysid_cli.search.survey.structure import first_lags, window
from sysid_cli.search.trials import Family, Trial

WORK = 0.035  # of each growth on a thousand rows or fewer, over the root of the work for a long record's
UNITS = 5  # of the networks that start at random
# Their orders, and whether the last output is one of those states. A small budget ends the list early.
ORDERS = [(4, False), (2, True), (4, True), (5, False), (3, True), (5, True)]


def grown_networks(known: Context) -> Iterator[Trial]:
    """Growth finds the sizes. Polynomial units are left out: on few rows they can go wild where no probe looks."""
    if _is_short(known):
        yield grown(known, "corner")
        yield grown(known, "tanh", delay=1)


def random_networks(known: Context) -> Iterator[Trial]:
    """Growth starts from the best linear model, which says next to nothing of a rectifier or of an overflow."""
    for order, feedback in ORDERS if _is_short(known) else ():
        lags, margin = _lags(known, delay=feedback), known.survey.margins
        model = StateSpace(states=order - feedback, feedback=feedback, units=UNITS, margin=margin, starts=1, epochs=15)
        if (size := model.shape(lags.columns(known.record)).size) <= known.rows / 2:
            label = f"state space, order {order}" + ", feedback" * feedback
            work = TRAINING + 2.2 * (size + 50) ** 2 * known.trained_rows * known.outputs
            trial = single(Family.STATE_SPACE, label, lags, size, work, **model.plain())
            # A fold's score is only a guide, but the final fit must not end in a poor minimum.
            yield trial._replace(candidates=(replace(trial.candidates[0], finally_with={"starts": 3, "epochs": 20}),))


def grown(known: Context, activation: Activation | None, delay: int = 0) -> Trial:
    """Without an `activation` it stays linear."""
    work = round(WORK * (known.budget.growth * max(known.rows * known.outputs / 1000, 1)) ** 0.5, 2)
    units: Any = {"units": "auto", "activation": activation} if activation else {"units": 0}
    model = StateSpace(states="auto", work=work, margin=known.survey.margins, **units)
    label = f"grown state space, {activation} units"
    return single(Family.STATE_SPACE, label, _lags(known, delay), 0, work * BILLION, **model.plain())


def _is_short(known: Context) -> bool:
    return known.rows < SHORT or bool(known.survey.periods)


def _lags(known: Context, delay: int) -> Regressors:
    """The longest window, for the first state's estimate. Inputs act so much later than in the best equation."""
    starts = first_lags(known.best_lags(Family.SPARSE, Family.SPARSE_LINEAR, Family.ARX)[0])
    windows = (window(known.record, order, each) for each in (starts, {}) for order in (10, 7, 5, 3, 2, 1))
    plain = next(lags for lags in windows if lags in known.lags)
    reach = len(plain.output_lags) + 1
    inputs = {name: list(range(first + delay, first + reach)) for name, first in first_lags(plain).items()}
    return Regressors(y=plain.y, u=inputs)
