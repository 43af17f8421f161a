"""The price of forms that few plants have, in weights of Schwarz's criterion.

No real plant is quite of any form, and no real drift is quite ARMA. A rare form can imitate that misfit, and then
predicts absurdly. So it must be plain to see. The prices are our own, and were set on simulated thermal rigs.
"""

import math

from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import Draft

CALM, RESONANT = 0.6, 0.2  # dampings
SHORT_DELAY = 20  # rows
UNUSUAL, RARE = 2, 6
# First states that move, and yet add up to an output that stands still, must lower the error by this share.
COINCIDENCE = 0.2


def rarity(draft: Draft, data: ProcessData) -> float:
    rows, forms = len(data.record), draft.forms
    unsettled = [draft.lag(index) > rows for index in forms]
    price: float = UNUSUAL * (sum(unsettled) + sum(form.zero + (form.order > 2) for form in forms.values()))
    price += RARE * sum(ringing(draft, index) for index in forms)
    if len(forms) > 1:
        # An output seldom integrates one input and settles for another. A late path can pass for any later event.
        price += RARE * (len(set(unsettled)) > 1) + UNUSUAL * sum(is_late(draft, index) for index in forms)
    return price + (COINCIDENCE * rows / math.log(rows) if not draft.at_rest and data.starts_still else 0.0)


def ringing(draft: Draft, index: int) -> float:
    """From 0, for a path that hardly overshoots or was asked to ring, to 1 for a resonance."""
    if draft.forms[index].poles != "any":
        return 0.0
    return min(max((math.log(CALM) - draft.weights.get(("zeta", index), 0.0)) / math.log(CALM / RESONANT), 0.0), 1.0)


def is_late(draft: Draft, index: int) -> bool:
    return draft.delay(index) > max(draft.lag(index), SHORT_DELAY)
