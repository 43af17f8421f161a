"""Fitted models made by hand, for the tests of saving, predicting and exporting."""

import pandas as pd
from support import identify

from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import Regressors
from sysid_cli.fitted.model import FittedModel
from sysid_cli.fitted.saved import Member

SPARSE = {"kind": "frols", "basis": {"kind": "polynomial", "degree": 2}, "terms": 3}
NETWORK = {"kind": "mlp", "hidden": [3], "epochs": 5, "margin": 0.1}
LINEAR = {"kind": "least_squares", "basis": "linear"}


def member(settings, record, **lags):
    system = identify(settings, record, Regressors(**(lags or {"y": [1, 2], "u": [1, 2]})))
    return Member(SystemIdentifier.model_validate(settings), system, settings["kind"])


def sparse_model(record):
    only = member(SPARSE, record)
    return FittedModel.of([only], record, only)


def median_model(record):
    members = [member(SPARSE, record), member(NETWORK, record), member(LINEAR, record, y=[1], u=[0, 2, 4])]
    return FittedModel.of(members, record, members[0])


def frame(record):
    return pd.DataFrame(record.inputs | record.signals)
