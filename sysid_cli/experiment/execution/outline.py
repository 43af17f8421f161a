"""A plan as plain data: the manifest, before any trial is counted in it."""

import platform
from typing import Any

from sysid_cli.experiment.config.plan import Plan
from sysid_cli.experiment.execution.tuning import TuningResult
from sysid_cli.results.format import FORMAT_VERSION, STATUSES
from sysid_cli.runtime.fingerprints import fingerprint, numerical_environment, package_version


def outline(plan: Plan, choices: list[TuningResult]) -> dict[str, Any]:
    index = {id(point): number for number, point in enumerate(plan.points)}
    others = {"python": platform.python_version(), "pyarrow": package_version("pyarrow")}
    return {
        "format": FORMAT_VERSION,
        "name": plan.name,
        "title": plan.title,
        "fingerprint": fingerprint([(c.point.values, c.label, c.key, c.point.study.runs) for c in choices]),
        "versions": numerical_environment() | others,
        "config_text": plan.document.text,
        "overrides": list(dict.fromkeys(origin for _, origin in plan.document.edits if isinstance(origin, str))),
        "sweep": plan.sweep,
        "claims": [claim.plain() for claim in plan.claims],
        "figures": plan.document.get(("figures",)) or {},
        "tables": {},
        "points": [
            {"values": point.values, "runs": point.study.runs, **point.study.scenario.facts()}
            | {"tuning": {"metric": point.tuning_metric, "runs": point.tuning.runs}}
            | {"config": point.study.scenario.plain()}
            for point in plan.points
        ],
        "cells": [
            {"point": index[id(choice.point)], "identifier": choice.label, "key": choice.key}
            | {"settings": choice.candidate.method.plain(), "tuned": choice.candidate.tuned}
            | {"tuning": [score._asdict() for score in choice.scores], "edges": choice.edges}
            | dict.fromkeys(STATUSES, 0)
            | {"failures": {}, "remarks": {}, "means": {}}
            for choice in choices
        ],
    }
