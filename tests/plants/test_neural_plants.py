"""The plants of the neural examples, against their recursions as the sources write them."""

import numpy as np
import pytest

from sysid_cli.core.interfaces import Plant

# y(k+1) from y(k), y(k−1), y(k−2), u(k) and u(k−1).
RECURSIONS = [
    ("textbook", lambda y, y1, y2, u, u1: y * (y1 + 2) * (y + 2.5) / (8.5 + y**2 + y1**2) + u),
    ({"example": 1}, lambda y, y1, y2, u, u1: 0.3 * y + 0.6 * y1 + u**3 + 0.3 * u**2 - 0.4 * u),
    ({"example": 2}, lambda y, y1, y2, u, u1: y * y1 * (y + 2.5) / (1 + y**2 + y1**2) + u),
    ({"example": 3}, lambda y, y1, y2, u, u1: y / (1 + y**2) + u**3),
    ({"example": 4}, lambda y, y1, y2, u, u1: (y * y1 * y2 * u1 * (y2 - 1) + u) / (1 + y1**2 + y2**2)),
]


@pytest.mark.parametrize(("settings", "recursion"), RECURSIONS)
def test_a_plant_follows_its_recursion_from_rest(settings, recursion):
    plant = Plant.model_validate(settings if settings == "textbook" else {"kind": "narendra", **settings})
    u = np.random.default_rng(0).uniform(-1, 1, 100) * plant.default_input()["high"]
    y = [0.0, 0.0, 0.0]
    for now, before in zip(u[:-1], [0.0, *u], strict=False):
        y.append(recursion(y[-1], y[-2], y[-3], now, before))
    np.testing.assert_allclose(plant.simulate({"u": u}, 100, None).output, y[2:], atol=1e-9)
