from dataclasses import replace

import numpy as np
import pytest
from support import P_LAGS, fit, plant_p, rows_of, run_row_model

from sysid_cli.core.interfaces import Model
from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record


class Formula(Model):
    def __init__(self, formula):
        self.formula = formula

    def predict(self, x):
        return self.formula(*x.T)

    def state(self):
        return {}


TRUE_P = Formula(lambda y1, y2, u1, u2: 0.5 * y1 + 0.8 * u2 + 0.3 * u1 * y1)


def test_the_true_model_follows_a_noise_free_record():
    record = plant_p(noise=0)
    y, diverged_at = run_row_model(TRUE_P, record, P_LAGS.columns(record), range(len(record)))
    assert diverged_at is None
    assert np.isnan(y[:2]).all()
    np.testing.assert_allclose(y[2:], record.y[2:, 0], atol=1e-14)


def test_compiled_and_python_models_run_alike():
    record = plant_p()
    compiled, columns = fit("rls", rows_of(record)), P_LAGS.columns(record)
    python = Formula(lambda *x: compiled.weights @ x)
    runs = [run_row_model(model, record, columns, range(500, 1000), 7).y for model in (compiled, python)]
    np.testing.assert_allclose(*runs, atol=1e-13)


def test_free_run_ignores_outputs_after_the_initial_lags():
    record = plant_p()
    model, columns = fit("rls", rows_of(record)), P_LAGS.columns(record)
    changed = replace(record, y=np.where(np.arange(1000) < 500, record.y[:, 0], 7.0))
    np.testing.assert_array_equal(
        *(run_row_model(model, each, columns, range(500, 1000)).y for each in (record, changed))
    )


@pytest.mark.parametrize("horizon", [1, 3, 50])
def test_k_step_restarts_from_measurements(horizon):
    record = Record(np.random.default_rng(1).normal(size=101))
    y = run_row_model(Formula(lambda y1: 0.5 * y1), record, Regressors(y=[1]).columns(record), range(1, 101), horizon).y
    lead = np.arange(100) % horizon + 1
    np.testing.assert_allclose(y[1:], record.y[np.arange(1, 101) - lead, 0] * 0.5**lead)


def test_blowing_up_is_reported_with_its_sample():
    record = Record(np.array([1.0, 0.0] * 50))
    y, diverged_at = run_row_model(Formula(lambda y1: 2 * y1), record, Regressors(y=[1]).columns(record), range(100))
    assert diverged_at == 10  # 2¹⁰ is the first power beyond a thousand spans
    assert np.isnan(y[10:]).all()


def test_no_row_spans_a_break_or_a_missing_value():
    record = plant_p(20, noise=0)
    record.inputs["u"][15] = np.nan
    record = replace(record, breaks=(10,))
    complete = [*range(2, 10), 12, 13, 14, 15, 18, 19]
    assert rows_of(record).rows.tolist() == complete
    y = run_row_model(TRUE_P, record, P_LAGS.columns(record), range(20)).y
    assert np.flatnonzero(~np.isnan(y)).tolist() == complete
