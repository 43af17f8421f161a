import numpy as np
import pytest
from scipy.signal import lfilter

from sysid_cli.core.record import Record
from sysid_cli.identifiers.process._data import ProcessData
from sysid_cli.identifiers.process._draft import Form
from sysid_cli.identifiers.process._scan import scan


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("delay", [0, 7, 90])
def test_a_start_has_the_least_squares_gain_of_its_lag_and_dead_time(delay, missing):
    rng = np.random.default_rng(0)
    u = np.r_[0, np.repeat(rng.standard_normal(100), 4)]
    y = 5 + lfilter([0] * (delay + 1) + [-0.8], [1, -0.6], u) + 0.05 * rng.standard_normal(len(u))
    y[rng.random(len(u)) < missing] = np.nan
    data, known = ProcessData.of(Record(y, {"u": u})), ~np.isnan(y)
    form, weights = scan(Form(1), 0, data, y, np.inf)[-1]
    found, pole = int(weights["delay"] * form.unit), np.exp(-np.exp(-weights["tau"]))
    assert abs(found - delay) <= 1
    # The last start is of the high-passed signals, with the gaps bridged by lines.
    bridged = np.interp(np.arange(len(y)), np.flatnonzero(known), y[known] - y[known][0])
    response = lfilter([0] * (found + 1) + [1 - pole], [1, -pole], u)
    cause, effect = (lfilter([1, -1], [1, -0.8], each)[known] for each in (response, bridged))
    gain = weights["gain"] * data.ranges.half[1] / data.ranges.half[0]
    assert gain == pytest.approx(np.polyfit(cause, effect, 1)[0], rel=1e-4)
