import numpy as np
import pytest
from support import fit, rows_of, run_row_model

from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record

RAMP = Record(np.arange(100.0))
WEEKLY = {"kind": "seasonal_naive", "period": 7}


def rows_for(settings, ahead=1):
    return rows_of(RAMP, SystemIdentifier.model_validate(settings).regressors(Regressors(y=[2, 3], ahead=ahead)))


@pytest.mark.parametrize(
    ("settings", "ahead", "age"),
    [("persistence", 1, 1), ("persistence", 5, 5), (WEEKLY, 1, 7), (WEEKLY, 7, 7), (WEEKLY, 8, 14)],
)
def test_a_baseline_repeats_the_latest_value_that_it_may_know(settings, ahead, age):
    rows = rows_for(settings, ahead)
    np.testing.assert_array_equal(rows.y - fit(settings, rows).predict(rows.x), age)


def test_in_free_run_the_last_season_repeats():
    rows = rows_for(WEEKLY)
    y = run_row_model(fit(WEEKLY, rows), RAMP, rows.columns, range(50, 71)).y
    np.testing.assert_array_equal(y[50:71], np.tile(RAMP.y[43:50, 0], 3))
