"""Folds, racing and choice, each by itself."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from support import P_LAGS, plant_p

from sysid_cli.core.lags import Regressors
from sysid_cli.search import choice
from sysid_cli.search.folds import Folds, excerpt
from sysid_cli.search.proposals.context import single
from sysid_cli.search.racing import Race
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
