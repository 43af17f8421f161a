"""The format of `model.json`. Every release must open what an earlier one wrote."""

import json
from pathlib import Path
from typing import Any

import sysid_cli
from sysid_cli.core.errors import InputError
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.core.lags import MAX_LAG, Column
from sysid_cli.evaluation.intervals import Calibration
from sysid_cli.fitted.migration import migrated
from sysid_cli.fitted.saved import Member, SavedModel
from sysid_cli.runtime.files import replacing

FORMAT_VERSION = 2
FILE_NAME = "model.json"
CALIBRATIONS = ("calibration", "equation_calibration")


def save(model: SavedModel, path: Path) -> None:
    document = {
        "format": FORMAT_VERSION,
        "sysid": sysid_cli.__version__,
        "outputs": model.outputs,
        "inputs": model.inputs,
        "time": model.time,
        "step": model.step,
        "dated": model.dated,
        "ranges": model.ranges,
        "means": model.means,
        # Other programs' JSON readers refuse NaN, which a score in here can be.
        "about": json.loads(json.dumps(model.about), parse_constant=lambda _: None),
        **{key: (each := getattr(model, key)) and each.plain() for key in CALIBRATIONS},
        "equation": model.equation and _plain(model.equation),
        "members": [_plain(member) for member in model.members],
    }
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items()]
    path = path / FILE_NAME if path.is_dir() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def load(path: Path) -> SavedModel:
    path = path / FILE_NAME if path.is_dir() else path
    try:
        document = json.loads(path.read_bytes())
        if document["format"] > FORMAT_VERSION:
            raise InputError(f"it has format {document['format']}, from a newer sysid. Upgrade sysid to read it.")
        return _model(migrated(document))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a model that `sysid fit` saved, or it is damaged.") from error


def _model(document: dict[str, Any]) -> SavedModel:
    outputs, inputs = tuple(map(str, document["outputs"])), tuple(map(str, document["inputs"]))
    ranges = {
        name: (float(document["ranges"][name][0]), float(document["ranges"][name][1])) for name in (*outputs, *inputs)
    }
    members = tuple(_member(each, outputs, inputs) for each in document["members"])
    if not members:
        raise ValueError("no member")
    equation = document["equation"] and _member(document["equation"], outputs, inputs)
    step = document["step"] and float(document["step"])
    calibrations = {key: Calibration.of_plain(document[key], len(outputs)) for key in CALIBRATIONS if document.get(key)}
    about, means = dict(document["about"]), {name: float(mean) for name, mean in document["means"].items()}
    time, dated = document["time"], bool(document["dated"])
    return SavedModel(members, equation, outputs, inputs, ranges, time, step, about, means, dated, **calibrations)


def _plain(member: Member) -> dict[str, Any]:
    return {
        "label": member.label,
        "identifier": _without_code(member.identifier.plain()),
        "columns": [list(column) for column in member.system.columns],
        "state": member.system.state(),
    }


def _member(plain: dict[str, Any], outputs: tuple[str, ...], inputs: tuple[str, ...]) -> Member:
    identifier = SystemIdentifier.model_validate(_without_code(plain["identifier"]))
    columns = tuple(Column(*column) for column in plain["columns"])
    for column in columns:
        fed_back = column.role in ("output", "error")
        is_lag = isinstance(column.lag, int) and fed_back <= column.lag <= 2 * MAX_LAG
        if not is_lag or not (column.role == "calendar" or column.signal in (outputs if fed_back else inputs)):
            raise ValueError(f"bad column {column}")
    return Member(identifier, identifier.load(columns, outputs, plain["state"]), str(plain["label"]))


def _without_code(settings: Any) -> Any:
    """Models get passed around, so opening one must never run a Python file that it names."""
    if isinstance(settings, str) and settings.endswith(".py"):
        raise InputError(f"a saved model holds built-in kinds only, not {settings}.")
    for value in settings.values() if isinstance(settings, dict) else settings if isinstance(settings, list) else ():
        _without_code(value)
    return settings
