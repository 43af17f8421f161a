"""The text of `sysid list`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.interfaces import Plant
from sysid_cli.core.lags import Regressors
from sysid_cli.core.options import Kind, Options, plain
from sysid_cli.data.datasets import DATASETS
from sysid_cli.data.noise import Noise
from sysid_cli.data.source import Data
from sysid_cli.evaluation.settings import Evaluation
from sysid_cli.experiment.config.keys import Extras, Setup, Tuning
from sysid_cli.experiment.config.shipped import shipped_configs
from sysid_cli.experiment.config.tune import Range
from sysid_cli.experiment.config.yaml_text import parse
from sysid_cli.results.claims import Claim
from sysid_cli.results.naming import as_text
from sysid_cli.results.presentation import Figures, Inset

HEADINGS = {
    "Plant": "Plants",
    "SystemIdentifier": "Identifiers",
    "Basis": "Bases",
    "Signal": "Inputs",
    "Noise": "Kinds of noise",
    "Drift": "Drifts",
}


class Option(NamedTuple):
    name: str
    default: str
    description: str


def families() -> dict[str, dict[str, type[Options]]]:
    """Every kind by its name, under the heading of its family."""
    # Some families, such as drifts, are defined beside the plant or identifier that uses them.
    for family in Kind.__subclasses__():
        if family.package:
            for kind in family.kinds():
                family.find(kind)
    found = sorted(Kind.__subclasses__(), key=lambda family: (family is not Plant, family.package is None))
    return {
        HEADINGS.get(family.__name__, f"{family.__name__}s"): {kind: family.find(kind) for kind in family.kinds()}
        for family in found
    }


def blocks() -> dict[str, type[Options]]:
    """The blocks of a config that have no kind, by their key."""
    return {
        "data": Data,
        "noise": Noise,
        "regressors": Regressors,
        "evaluate": Evaluation,
        "tuning": Tuning,
        "range": Range,
        "claims": Claim,
        "figures": Figures,
        "inset": Inset,
    }


def options_of(kind: type[Options]) -> Iterator[Option]:
    # What all kinds of noise share is listed once, with the block.
    shared = Noise.model_fields if issubclass(kind, Noise) and kind is not Noise else {}
    for name, field in kind.model_fields.items():
        if name in shared:
            continue
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        shown = "" if default is None or isinstance(default, tuple(blocks().values())) else as_text(plain(default))
        yield Option(name, "required" if field.is_required() else shown, field.description or "")


def summary_of(kind: type[Options]) -> str:
    return inspect.cleandoc(kind.__doc__ or "").partition("\n")[0]


def describe_all() -> str:
    sections = {
        heading: {name: summary_of(kind) for name, kind in kinds.items()} for heading, kinds in families().items()
    }
    sections["Data sets"] = {name: dataset.summary for name, dataset in DATASETS.items()}
    sections["Config blocks"] = {"config": "The top-level keys."} | {n: summary_of(k) for n, k in blocks().items()}
    sections["Configs"] = {name: _title(file) for name, file in shipped_configs().items()}
    texts = [
        "\n".join([heading, *(f"  {name:<21} {summary}" for name, summary in entries.items())])
        for heading, entries in sections.items()
    ]
    return "\n\n".join([*texts, "Next: sysid list NAME"])


def _title(config: Path) -> str:
    """Parsing each whole config would take a quarter of the command's time."""
    entry = re.search(r"^title:.*(\n .*)*", config.read_text(encoding="utf-8"), re.MULTILINE)
    return str(parse(entry[0], str(config))[0]["title"]) if entry else ""


def describe_one(name: str) -> str:
    if name in shipped_configs():
        return shipped_configs()[name].read_text(encoding="utf-8").rstrip()
    if name in DATASETS:
        return _describe_dataset(name)
    entries: dict[str, list[type[Options]]] = {"config": [Setup, Extras]}
    for kinds in [*families().values(), blocks()]:
        for key, kind in kinds.items():
            entries.setdefault(key, []).append(kind)
    if name not in entries:
        raise InputError(f"nothing is called '{name}'. {suggest(name, [*entries, *DATASETS, *shipped_configs()])}")
    return "\n\n".join(_describe(name, kind) for kind in entries[name])


def _describe_dataset(name: str) -> str:
    dataset = DATASETS[name]
    facts = {
        "use": f"data: {{dataset: {name}}}",
        "output": ", ".join(dataset.names[: dataset.outputs]),
        "inputs": ", ".join(dataset.names[dataset.outputs :]) or "none",
        **dataset.split(),
        "regressors": as_text(dataset.lags),
        "credit": dataset.credit,
        "licence": dataset.licence,
    }
    lines = [f"{name}: {dataset.summary}", *(f"  {key}: {value}" for key, value in facts.items())]
    for file in dataset.files:
        lines += [f"  source: {file.url}", f"  copy: {file.local() or 'not on this machine yet'}"]
    return "\n".join(lines)


def _describe(name: str, kind: type[Options]) -> str:
    lines = [f"{name}: {inspect.cleandoc(kind.__doc__ or '')}"]
    for option in options_of(kind):
        lines.append(f"  {option.name}" + (f": {option.default}" if option.default else ""))
        lines.append(textwrap.fill(option.description, 100, initial_indent=" " * 6, subsequent_indent=" " * 6))
    return "\n".join(lines)
