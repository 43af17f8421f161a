"""Folds, racing and choice, each by itself."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from support import P_LAGS, identify, plant_p

from sysid_cli.core.lags import Regressors
from sysid_cli.core.record import Record
from sysid_cli.search import choice
from sysid_cli.search.continuation import fault_of
from sysid_cli.search.folds import Folds, excerpt
from sysid_cli.search.proposals.context import Context, single
from sysid_cli.search.racing import Race
from sysid_cli.search.scouting import Scout
from sysid_cli.search.settings import Settings
from sysid_cli.search.survey.survey import surveyed
from sysid_cli.search.trials import Family, validate

ARX = single(Family.ARX, "ARX", P_LAGS, 4, 1.0, kind="least_squares")
EXACT = single(Family.SPARSE, "three terms", P_LAGS, 3, 1.0, kind="frols", terms=3)


def folds_of(record):
    return Folds.of(record, np.arange(10, len(record)), 4, None)


@pytest.mark.parametrize("fold", range(4))
@pytest.mark.parametrize("kind", ["least_squares", "state_space"])
def test_nothing_of_a_folds_outputs_reaches_the_model_that_predicts_it(fold, kind):
    record, trial = plant_p(400), single(Family.ARX, kind, P_LAGS, 4, 1.0, kind=kind)
    folds, spoilt = folds_of(record), replace(record, y=record.y.copy())
    spoilt.y[folds.scored[fold]] *= -0.7
    assert not np.isin(folds.measured(fold), folds.training(fold).y).any()
    [[clean], [dirty]] = (validate(trial, folds_of(each), fold, 1) for each in (record, spoilt))
    np.testing.assert_array_equal(clean.predictions, dirty.predictions)


def test_an_excerpt_keeps_the_lively_rows_and_marks_its_cuts():
    record = plant_p(12_000, u=np.tile(np.r_[np.zeros(900), np.random.default_rng(0).uniform(-1, 1, 100)], 12))
    short = excerpt(record, 1200)
    assert (len(short), len(short.breaks)) == (1200, 11)
    assert np.mean(short.inputs["u"] != 0) > 0.9


def raced(*trials):
    with ThreadPoolExecutor(1) as workers:
        race = Race(folds_of(plant_p(600)), 1, workers, lambda _: None)
        race.run(trials, 1e12, patient=False)
    return race


def test_a_race_drops_what_is_far_behind_and_ranks_the_rest():
    blind = single(Family.ARX, "no input", Regressors(y=[1]), 1, 1.0, kind="least_squares")
    race = raced(blind, ARX, EXACT)
    assert [entry.candidate.label for entry in race.finishers()] == ["three terms", "ARX"]
    assert len(race.entries[0].errors) == 1


def test_of_equally_good_equations_the_shortest_is_saved_alone():
    race = raced(single(Family.SPARSE, "eight terms", P_LAGS, 8, 1.0, kind="frols", terms=8), EXACT, ARX)
    best = choice.equations(race)[0]
    assert best.candidate.label == "three terms"
    assert choice.best_ensemble(race, 5).entries == [best]


def test_a_model_that_settles_after_steps_but_runs_away_at_resonance_is_caught():
    u = 0.02 * np.sin(0.6 * np.arange(600)) + 0.002 * np.random.default_rng(0).standard_normal(600)

    def model_with(cubic):
        y = np.zeros(600)
        for k in range(2, 600):
            y[k] = 1.6 * y[k - 1] - 0.94 * y[k - 2] + cubic * (y[k - 1] - y[k - 2]) ** 3 + u[k - 1]
        record, basis = Record(y, {"u": u}), {"kind": "polynomial", "degree": 3 if cubic else 1}
        return identify({"kind": "least_squares", "basis": basis}, record, Regressors(y=[1, 2], u=[1])), record

    (linear, _), (damped, calm), (fragile, record) = model_with(0), model_with(-0.04), model_with(0.04)
    assert fault_of(damped, linear, calm) is None
    assert fault_of(fragile, linear, record) == "it runs away when an input passes its range"


@pytest.mark.parametrize("is_curved", [False, True])
def test_the_scout_sees_curves_in_slow_errors_and_none_in_a_drift(is_curved):
    u, e, drift = np.random.default_rng(0).standard_normal((3, 800))
    u = lfilter([0.3], [1, -0.95], u)
    y = lfilter([0, 0.1], [1, -0.9], np.abs(u) + u if is_curved else u) + 0.01 * e + 0.003 * drift.cumsum()
    survey = surveyed(Record(y, {"u": u}), settings := Settings())
    with ThreadPoolExecutor(1) as workers:
        race = Race(Folds.of(survey.seen, survey.structure.rows, 5, None), 1, workers, lambda _: None)
        assert Scout(Context(race, survey, settings.budget)).outdoes(ARX.candidates[0]) == is_curved
