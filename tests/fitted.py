"""Fitted models made by hand, for the tests of saving, predicting and exporting."""

import pandas as pd
from support import fit, rows_of

from sysid_cli.autofit.model import FittedModel, Member
from sysid_cli.core.interfaces import Identifier
from sysid_cli.core.lags import Regressors

SPARSE = {"kind": "frols", "basis": {"kind": "polynomial", "degree": 2}, "terms": 3}
NETWORK = {"kind": "mlp", "hidden": [3], "epochs": 5, "margin": 0.1}
LINEAR = {"kind": "least_squares", "basis": "linear"}


def member(settings, record, **lags):
    rows = rows_of(record, Regressors(**(lags or {"y": [1, 2], "u": [1, 2]})))
    return Member(Identifier.model_validate(settings), rows.columns, fit(settings, rows), settings["kind"])


def sparse_model(record):
    only = member(SPARSE, record)
    return FittedModel.of([only], record, only)


def median_model(record):
    members = [member(SPARSE, record), member(NETWORK, record), member(LINEAR, record, y=[1], u=[0, 2, 4])]
    return FittedModel.of(members, record, members[0])


def frame(record):
    return pd.DataFrame({**record.inputs, record.output_name: record.y})
