import numpy as np
import pytest
from electric_load import ridge_for_each_hour, simulated_load
from support import fit, identify, rows_of

from sysid_cli.core.basis import Basis
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.core.rollout import simulate

MODEL = {"kind": "least_squares", "basis": "hammerstein"}


def test_it_recovers_a_curve_and_gives_a_switch_no_powers():
    rng = np.random.default_rng(0)
    u, switch, y = rng.uniform(-1, 1, 300), rng.integers(2, size=300) * 1.0, np.zeros(300)
    for k in range(1, 300):
        y[k] = 0.5 * y[k - 1] + u[k - 1] - 0.4 * u[k - 1] ** 3 + 0.2 * switch[k - 1]
    model = fit(MODEL, rows_of(Record(y, {"u": u, "switch": switch}), Regressors(y=[1], u=[1])))
    weights = dict(zip(model.terms.names(["y", "u", "switch"]), model.weights, strict=False))
    assert weights == pytest.approx({"y": 0.5, "switch": 0.2, "u": 1, "u^2": 0, "u^3": -0.4}, abs=1e-8)


def load_record(table):
    inputs = {name: table[name].to_numpy() for name in ("temperature", "holiday")}
    return Record(table["load"].to_numpy(), inputs, time=table["time"].to_numpy(), step=3600.0)


@pytest.mark.parametrize("terms", [60, 2000])
def test_the_pool_is_within_its_count_and_loses_high_harmonics_first(terms):
    rows = rows_of(load_record(simulated_load(20)), Regressors(y=[1, 24], u=[0, 1], calendar={"hour": 8}))
    basis = Basis.model_validate({"kind": "hammerstein", "terms": terms})
    names = basis.build(rows.columns, rows.x).names([column.name for column in rows.columns])
    assert len(names) <= basis.count(len(rows.columns), len(rows))
    assert "temperature[k]^3*hour_sin1[k]" in names
    assert ("y[k-1]*hour_sin8[k]" in names) == (terms == 2000)


def test_a_day_ahead_it_beats_a_ridge_regression_for_each_hour():
    table, first = simulated_load(500), 24 * 400
    record, inputs = load_record(table), {"temperature": [0, 1, 2, 6, 24, 25], "holiday": [0, 1, 2, 24, 25]}
    lags = Regressors(y=[1, 2, 3, 24, 25], u=inputs, calendar={"hour": 5, "weekday": 3})
    system = identify(MODEL | {"ridge": 1e-5}, record.head(first), lags)
    ours = simulate(system, record, range(first, len(record)), 24).y[first:, 0]
    errors = [np.square(each - record.y[first:, 0]).mean() for each in (ours, ridge_for_each_hour(table, first))]
    assert errors[0] < 0.9 * errors[1]
