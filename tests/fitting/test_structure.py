from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from support import plant_p

from sysid_cli.core.lags import Regressors, regressions
from sysid_cli.core.record import Record
from sysid_cli.search.folds import excerpt
from sysid_cli.search.survey.structure import LOOSE, find_structure, margins, seasons


def test_each_input_gets_its_own_dead_time():
    noise, a, b = np.random.default_rng(0).standard_normal((3, 2000))
    y = lfilter([1], [1, -0.8], np.roll(a, 37) + np.roll(b, 12) ** 2) + 0.05 * noise
    offered = find_structure(Record(y, {"a": a, "b": b}), []).lags
    assert any(37 in lags.u["a"] and 12 in lags.u["b"] and len(lags.u["a"]) < 10 for lags in offered)


def test_every_offered_set_of_lags_is_known_on_all_the_scored_rows():
    record = replace(plant_p(), breaks=(300, 320))
    record.y[np.random.default_rng(0).integers(1000, size=40)] = np.nan
    structure = find_structure(record, [])
    assert len(structure.rows) > 500
    for lags in structure.lags + structure.memories:
        assert set(structure.rows) <= set(regressions(record, lags.columns(record))[0].rows)


@pytest.mark.parametrize(("hours", "periods"), [(0.5, [48, 336]), (24, [7]), (168, [52]), (744, [12])])
def test_seasons_follow_from_the_time_step(hours, periods):
    time = np.datetime64("1990-01-01", "ns") + np.arange(1100) * np.timedelta64(int(60 * hours), "m")
    assert seasons(Record(np.zeros(1100), time=time, step=3600.0 * hours)) == periods


def test_only_a_saturated_end_gets_a_tight_limit():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 200), 10)
    y, noise = lfilter([0.2], [1, -0.8], u), 0.002 * rng.standard_normal(2000)

    def found(linear, u, top=np.inf):
        measured = np.minimum(linear, top) + noise
        return margins(Record(measured, {"u": u}), (measured - linear)[:, None])

    assert found(y, u, top=0.3) == (LOOSE, 0.0)
    assert found(y, u) is None
    # Settling at the two levels of a switch is no saturation, and nor is the peak of a wave.
    switch, wave = np.repeat(np.arange(10) % 2, 200) * 1.0, np.sin(np.arange(2000) / 20)
    assert found(lfilter([0.2], [1, -0.8], switch), switch) is None
    assert found(wave, np.roll(wave, 30)) is None


def test_an_excerpt_keeps_the_lively_rows_and_no_lag_spans_its_joins():
    count, y = np.arange(120_000.0), np.zeros(120_000)
    y[54_400:54_500] = 1.0
    short = excerpt(Record(y, {"count": count}, breaks=(54_450,)), 12_000)
    assert (len(short), short.y[:, 0].sum()) == (12_000, 100)
    now, before = regressions(short, Regressors(u=[0, 3]).columns(short))[0].x.T
    assert set(now - before) == {3}
    assert not {54_450, 54_452} & set(now)
