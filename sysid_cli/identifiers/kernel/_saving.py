"""A rule base as JSON data. The large matrices are left out: they are learnt again if learning goes on."""

from typing import Any

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array
from sysid_cli.identifiers.kernel._rules import RuleBase

_HEAD = ("name", "terms", "width", "ridge")


def save(rules: RuleBase) -> dict[str, Any]:
    return {
        "status": _numbers(rules.status[0], rules.status.dtype.names),
        **_lists(_shared(rules)),
        "rules": [_numbers(rules.models.head[rule], _HEAD) | _lists(_own(rules, rule)) for rule in range(len(rules))],
    }


def load(rules: RuleBase, state: dict[str, Any]) -> None:
    # The kernels check no index, so the counts must fit the arrays.
    first = rules.inputs + 1
    counts_fit = all(first <= saved["terms"] <= first + rules.policy.budget for saved in state["rules"])
    if not (counts_fit and state["status"]["rules"] == len(state["rules"]) <= rules.structure.max_rules):
        raise InputError("the saved rules do not fit the model's settings. Fit the model again.")
    _fill({name: rules.status[name] for name in rules.status.dtype.names or ()}, state["status"])
    _fill(_shared(rules), state)
    for rule, saved in enumerate(state["rules"]):
        _fill({name: rules.models.head[name][rule : rule + 1] for name in _HEAD}, saved)
        _fill(_own(rules, rule), saved)


def _shared(rules: RuleBase) -> dict[str, Array]:
    return {"shift": rules.shift, "gain": rules.gain, "moments": rules.moments}


def _own(rules: RuleBase, rule: int) -> dict[str, Array]:
    """Views of one rule's part of the arrays."""
    models = rules.models
    terms = models.head["terms"][rule]
    gaussians = slice(rules.inputs + 1, terms)
    cluster = {f"cluster_{name}": array[rule : rule + 1] for name, array in rules.clusters._asdict().items()}
    return cluster | {
        "coefficients": models.coefficients[rule, :terms],
        "centres": models.centres[rule, :, gaussians],
        "masses": models.masses[rule, gaussians],
    }


def _numbers(record: Any, names: Any) -> dict[str, Any]:
    return {name: record[name].item() for name in names}


def _lists(arrays: dict[str, Array]) -> dict[str, Any]:
    return {name: array.tolist() for name, array in arrays.items()}


def _fill(arrays: dict[str, Array], saved: dict[str, Any]) -> None:
    for name, array in arrays.items():
        array[:] = saved[name]
