import numpy as np
from scipy.integrate import solve_ivp

from sysid_cli.core.interfaces import Plant


def response(settings, samples, **inputs):
    return Plant.model_validate(settings).simulate(inputs, samples, np.random.default_rng(0)).output


def test_mackey_glass_decays_until_its_delay_has_passed():
    y, decay = response("mackey_glass", 19), 1.2 * np.exp(-0.1 * np.arange(19))
    np.testing.assert_allclose(y[:18], decay[:18], rtol=1e-9)
    assert y[18] > decay[18] + 0.01


def test_mackey_glass_agrees_with_an_adaptive_solver():
    expected, past, last = [], lambda t: 0.0, [1.2]
    for _ in range(8):  # one delay at a time, each driven by the one before

        def slope(t, y, past=past):
            return 0.2 * past(t) / (1 + past(t) ** 10) - 0.1 * y

        solved = solve_ivp(slope, (0, 17), last, "DOP853", dense_output=True, max_step=0.25, rtol=1e-11, atol=1e-12)
        past, last = solved.sol, solved.y[:, -1]
        expected.extend(past(np.arange(17))[0])
    np.testing.assert_allclose(response("mackey_glass", len(expected)), expected, atol=1e-6)


def test_the_time_varying_plant_has_its_offset_from_1001_to_2000():
    t = np.arange(3000)
    u = np.sin(2 * np.pi * t / 100)
    y = response("time_varying", 3000, u=u)
    offset = y[1:] - (y / (1 + y**2) + u**3)[:-1]
    np.testing.assert_allclose(offset, ((t >= 1001) & (t <= 2000))[:-1], atol=1e-12)


def test_mackey_glass_draws_its_start_from_a_range():
    plant = Plant.model_validate({"kind": "mackey_glass", "initial": [0.4, 0.5]})
    starts = {plant.simulate({}, 5, np.random.default_rng(seed)).output[0] for seed in range(5)}
    assert plant.is_random() and len(starts) == 5 and all(0.4 <= start <= 0.5 for start in starts)


def test_each_regime_follows_its_own_equation():
    u = np.array([-2.5, 0.5, 3.0, 0.0])
    y = np.ravel(Plant.model_validate("regimes").simulate({"u": u}, 4, np.random.default_rng(0)).output)
    expected = [0.6 * y[0] + 0.25, y[1] / (1 + y[1] ** 2) + 0.125, 0.5 * np.cos(4 * y[2]) + 0.5 * np.sin(24)]
    np.testing.assert_allclose(y[1:], expected)
