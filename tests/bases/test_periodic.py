import numpy as np
import pytest
from support import fit, rows_of

from sysid_cli.core.basis import Basis
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record

TIME = np.datetime64("2024-01-01", "ns") + np.arange(3000) * np.timedelta64(1, "h")


def test_it_finds_a_weight_that_follows_the_hour():
    y = np.random.default_rng(0).standard_normal(3000)
    for k in range(1, 3000):
        y[k] += 0.8 * np.sin(2 * np.pi * k / 24) * y[k - 1]
    rows = rows_of(Record(y, time=TIME), Regressors(y=[1, 2], calendar={"hour": 1}))
    first, *others = fit({"kind": "least_squares", "basis": "periodic"}, rows).equation().terms
    assert (first.name, first.weight) == ("y[k-1]*hour_sin1[k]", pytest.approx(0.8, abs=0.05))
    assert len(others) == 8
    assert max(abs(term.weight) for term in others) < 0.1


@pytest.mark.parametrize("lags", [1, 6, 20])
def test_its_count_is_never_too_low(lags):
    calendar = {"hour": 3, "weekday": 3, "yearday": 3}
    rows = rows_of(Record(np.arange(3000.0), time=TIME), Regressors(y=list(range(1, lags + 1)), calendar=calendar))
    basis = Basis.model_validate("periodic")
    assert len(basis.build(rows.columns, rows.x)) <= basis.count(len(rows.columns), len(rows))
