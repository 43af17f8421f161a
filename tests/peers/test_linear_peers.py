"""Linear models against statsmodels and SIPPY."""

import numpy as np
import pytest
from linear_plants import NOISES, ORDERS, distance, identified, poles_of, several, single
from scipy.signal import lfilter

from sysid_cli.core.record import Record

pytestmark = pytest.mark.peers


@pytest.mark.parametrize("seed", range(3))
def test_armax_has_the_estimates_and_standard_errors_of_statsmodels(seed):
    """Its regression with moving-average errors is ARMAX if the past outputs are among the regressors."""
    from statsmodels.tsa.arima.model import ARIMA

    record = single(2000, seed, NOISES["armax"])
    y, u = record.y[:, 0], record.inputs["u"]
    x = np.column_stack([-y[2:-1], -y[1:-2], u[1:-2], u[:-3]])
    theirs = ARIMA(y[3:], x, order=(0, 0, 1), trend="c").fit(method_kwargs={"maxiter": 300})
    agree(identified(record, "armax", **ORDERS["armax"]), theirs, [1, 2, 3, 4, 5, 0])


def test_armax_of_a_series_is_its_arma():
    from statsmodels.tsa.arima.model import ARIMA

    y = lfilter([1, 0.4], [1, -1.2, 0.5], np.random.default_rng(0).standard_normal(3000))
    agree(identified(Record(y), "armax", na=2, nc=1), ARIMA(y, order=(2, 0, 1)).fit(), [1, 2, 3], [-1, -1, 1])


def agree(system, theirs, places, signs=1):
    """Their likelihood is exact and ours starts from errors of 0, so they differ by a part of a standard error."""
    values, errors = np.array([each[1:] for each in system.parameters()])[: len(places)].T
    assert (np.abs(values - signs * theirs.params[places]) < 0.3 * errors).all()
    np.testing.assert_allclose(errors, theirs.bse[places], rtol=0.15)


@pytest.mark.parametrize("method", ["N4SID", "PARSIM-K"])
def test_subspace_has_the_poles_of_sippy(method):
    from sippy_unipi import system_identification

    record, _ = several(2000, 0)
    theirs = system_identification(record.y.T, np.array(list(record.inputs.values())), method, SS_fixed_order=6)
    for refine in ("none", "prediction"):
        assert distance(np.linalg.eigvals(theirs.A), poles_of(identified(record, "subspace", refine=refine))) < 0.005
