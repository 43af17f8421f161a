import math

import numpy as np
import pytest
from scipy.signal import lfilter
from support import fit, rows_of

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.estimation.scaling import Scaling
from sysid_cli.identifiers.block_oriented._wiener_filter import WienerStructure

LAGS = Regressors(u=list(range(41)))


def rows(curve, gain=1.0, offset=0.0):
    u, w = np.random.default_rng(0).standard_normal((2, 800))
    y = curve(lfilter([0, 0.3, 0.2], [1, -1.2, 0.5], u) + lfilter([0.2], [1, -1.2, 0.5], w))
    return rows_of(Record(gain * y + offset, {"u": u / gain + offset, "w": w}), LAGS)


@pytest.mark.parametrize("curve", [np.abs, lambda v: np.clip(v, -0.8, 1.0)], ids=["rectifier", "saturation"])
@pytest.mark.parametrize(("gain", "offset"), [(1.0, 0.0), (1e-4, 1e3)])
def test_it_learns_a_filter_behind_a_sensor_that_hides_it(curve, gain, offset):
    data = rows(curve, gain, offset)
    model = fit({"kind": "wiener"}, data[:500])
    assert np.std(model.predict(data.x[500:]) - data.y[500:]) < 0.03 * np.std(data.y)


def test_the_derivatives_of_its_impulse_response_match_finite_differences():
    data = rows(np.abs)
    structure = WienerStructure.of(data.columns, Scaling.of(data), 3, 2)
    structure, weights = structure.with_input_curves(structure.start(data, np.random.default_rng(1)))
    weights[-4:] = 0.1, -0.2, 0.3, 0.2
    steps = 1e-7 * np.eye(len(weights))
    numeric = [(structure.theta(weights + step) - structure.theta(weights - step)) / 2e-7 for step in steps]
    np.testing.assert_allclose(structure.jacobian(weights).T, numeric, rtol=1e-4, atol=1e-6)


def test_its_code_predicts_the_same():
    data = rows(np.abs)
    model = fit({"kind": "wiener", "starts": 1, "input_curve": True}, data)
    values = {f"x{j}": value for j, value in enumerate(data.x[7])}
    for name, expression in model.code(list(values), "m_"):
        values[name] = eval(expression, {"tanh": math.tanh}, values)
    assert values[name] == pytest.approx(model.predict(data.x)[7], abs=1e-12)


def test_an_input_curve_learns_a_bent_actuator():
    u = np.random.default_rng(0).standard_normal(600)
    data = rows_of(Record(np.abs(lfilter([0, 0.3, 0.2], [1, -1.2, 0.5], np.tanh(u))), {"u": u}), LAGS)
    plain, bent = (fit({"kind": "wiener", "input_curve": on}, data).predict(data.x) for on in (False, True))
    assert np.std(bent - data.y) < 0.2 * np.std(plain - data.y)


def test_it_needs_an_input():
    with pytest.raises(InputError, match="needs lags of an input"):
        fit({"kind": "wiener"}, rows_of(Record(np.arange(50.0)), Regressors(y=[1])))
