"""NARMAX terms in the sparse selectors."""

import numpy as np
import pandas as pd
import pytest
from linear_plants import identified, values_of
from scipy.signal import lfilter

from sysid_cli import FittedModel, load
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.fitted.saved import Member

LAGS = Regressors(y=[1, 2], u=[1, 2])
PLANT = {"y[k-1]": 0.5, "u[k-2]": 0.8, "y[k-1]*u[k-1]": 0.3, "constant": 0.0}


def noisy(in_equation):
    rng = np.random.default_rng(0)
    u, e, y = rng.uniform(-1, 1, 4000), 0.2 * rng.standard_normal(4000), np.zeros(4000)
    coloured = in_equation * lfilter([1, 0.8], [1], e)
    for k in range(2, 4000):
        y[k] = 0.5 * y[k - 1] + 0.8 * u[k - 2] + 0.3 * u[k - 1] * y[k - 1] + coloured[k]
    return Record(y if in_equation else y + e, {"u": u})


@pytest.mark.parametrize(
    ("in_equation", "noise"), [(True, {"e_y[k-1]": 0.8}), (False, {"e_y[k-1]": -0.5, "u[k-1]*e_y[k-1]": -0.3})]
)
def test_noise_terms_remove_the_bias_of_coloured_noise(in_equation, noise):
    record = noisy(in_equation)
    assert abs(values_of(identified(record, "frols", LAGS))["y[k-1]"] - 0.5) > 0.05
    found = identified(record, "frols", LAGS, noise_lags=2).parameters()
    assert {name for name, *_ in found} == {*PLANT, *noise}
    assert all(abs(value - (PLANT | noise)[name]) < 3.5 * error for name, value, error in found)


def test_a_model_with_noise_terms_is_saved_written_and_exported(tmp_path):
    record, identifier = noisy(True), SystemIdentifier.model_validate({"kind": "frols", "noise_lags": 1})
    system = identified(record, "frols", LAGS, noise_lags=1)
    model, table = FittedModel.of([Member(identifier, system)], record), pd.DataFrame(record.head(50).signals)
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict(table), model.predict(table))
    exec(model.export("python"), exported := {})
    np.testing.assert_allclose(exported["simulate"](table[["u"]], record.y[:2]), model.simulate(table))
    assert r"e_{y}[k-1]" in system.models[0].equation().latex()
