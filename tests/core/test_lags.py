import numpy as np
import pytest
from support import rows_of

from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record


@pytest.mark.parametrize("missing", ["y", "u"])
def test_lags_that_skip_a_missing_value_do_not_join_two_recordings(missing):
    rng, parts = np.random.default_rng(0), []
    for level in (0, 50):
        y, u = rng.standard_normal((2, 60)) + level
        for k in range(4, 60):
            y[k] = 0.9 * y[k - 1] + 0.25 * u[k - 4]
        parts.append({"y": y, "u": u})
    parts[0][missing][-1] = np.nan
    y, u = (np.concatenate([part[name] for part in parts]) for name in "yu")
    rows = rows_of(Record(y, {"u": u, "unused": np.full(120, np.nan)}), Regressors(y=[1], u={"u": [4]}))
    assert rows.rows.tolist() == [*range(4, 59 + (missing == "u")), *range(64, 120)]
    np.testing.assert_allclose(np.linalg.lstsq(rows.x, rows.y)[0], [0.9, 0.25])


def test_lags_take_ranges():
    lags = Regressors(y=["1:3", 24, "48:53:2"], u={"a": "0:3"})
    assert (lags.y, lags.u) == ([1, 2, 24, 48, 50, 52], {"a": [0, 1, 2]})
    for bad, cause in [("3:3", "not a range"), ("0:999999999", "longest lag"), (["0:3", 2], "twice")]:
        with pytest.raises(ValueError, match=cause):
            Regressors(u=bad)
