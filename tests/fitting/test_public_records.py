"""The default fit on the published splits. Each test is skipped if its record is not at hand."""

import functools

import pandas as pd
import pytest

from sysid_cli import MissingData, fit
from sysid_cli.data.datasets import DATASETS

# For each horizon, the highest test RMSE. None is a free run.
TARGETS = {
    "cascaded_tanks": {None: 0.33},
    "coupled_drives_1": {None: 0.095},
    "coupled_drives_2": {None: 0.095},
    "silverbox": {None: 0.29e-3},
    "iso_ne_load": {1: 165, 24: 780},
}


@functools.cache
def fitted(name):
    """A function that evaluates the model of the training rows on the test rows."""
    dataset = DATASETS[name]
    try:
        record = dataset.record()
    except MissingData as error:
        pytest.skip(str(error))
    time = None if record.time is None else "time"
    table = pd.DataFrame({"y": record.y[:, 0], **record.inputs} | ({time: record.time} if time else {}))
    train, test = dataset.train, dataset.test
    model = fit(table[train.start : train.stop], "y", list(record.inputs), time=time, progress=False)
    first = max(row for row in (0, *record.breaks) if row <= test.start)  # of the recording that holds the test rows
    reading = {"rows": f"{test.start - first}:{test.stop - first}", "init": dataset.init}
    return functools.partial(model.evaluate, table[first:], **reading)


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_the_default_fit_reaches_its_target(name):
    errors = {horizon: fitted(name)(horizon).rmse for horizon in TARGETS[name]}
    print(name, errors)
    assert all(errors[horizon] <= most for horizon, most in TARGETS[name].items()), errors


@pytest.mark.slow
@pytest.mark.parametrize(("name", "lead"), [("iso_ne_load", 1), ("iso_ne_load", 24), ("gas_furnace", 1)])
def test_the_interval_holds_its_share_and_widens_with_the_lead(name, lead):
    by_lead = fitted(name)(lead, interval=0.95).by_lead()
    widths = fitted(name)(24, interval=0.95).by_lead()["half_width"]
    print(name, by_lead.loc[lead].to_dict(), widths[[1, 24]].tolist())
    assert 0.9 <= by_lead.loc[lead, "coverage"] <= 0.98
    assert widths[24] > widths[1]
