"""Setting a value by its dotted key, as `--set`, `sweep` and `tune` do."""

from collections.abc import Sequence
from typing import Any

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.interfaces import SystemIdentifier
from sysid_cli.experiment.config.document import Document
from sysid_cli.experiment.config.keys import Extras
from sysid_cli.experiment.config.yaml_text import Key, parse

EVERY_IDENTIFIER = "identifiers.*."
CASE = "case"  # the sweep key whose values are named sets of edits


def overridden(document: Document, overrides: Sequence[str]) -> Document:
    """The document after each `key.path=value`. Setting a swept key leaves it that one value."""
    if isinstance(listed := document.get(("identifiers",)), list):
        document = edited(document, "identifiers", listed, ("identifiers",))
    for override in overrides:
        key, equals, text = override.partition("=")
        key, origin = key.strip(), f"--set {override[:80]}"
        if not equals or not key:
            raise InputError(f"{origin}: write it as key.path=value, such as --set noise.snr_db=20.")
        value, _ = parse(text, origin)
        cases = document.get(("sweep", CASE))
        has_cases = isinstance(cases, list) and all(isinstance(case, dict) for case in cases)
        if key.startswith("sweep."):
            document = document.with_value(("sweep", key.removeprefix("sweep.")), value, origin)
        elif key == CASE and has_cases:
            named = {str(case.get("name")): index for index, case in enumerate(cases)}
            if (index := named.get(str(value))) is None:
                raise InputError(f"{origin}: there is no such case. {suggest(str(value), named)}")
            document = document.with_value(("sweep", CASE), [cases[index]], origin)
            document = document.with_value(("sweep", CASE, 0), cases[index], ("sweep", CASE, index))
        elif document.get(("sweep", key)) is not None:
            document = document.with_value(("sweep", key), [value], origin)
        elif has_cases and key.partition(".")[0] not in (*Extras.model_fields, "name"):
            # As the last edit of every case, it wins over the others.
            for index, case in enumerate(cases):
                at: Key = ("sweep", CASE, index)
                document = document.with_value(at, {name: each for name, each in case.items() if name != key}, at)
                document = document.with_value((*at, key), value, origin)
        else:
            document = edited(document, key, value, origin)
    return document


def in_case(document: Document, case: dict[str, Any], origin: Key) -> Document:
    for key, value in case.items():
        if key.partition(".")[0] in Extras.model_fields:
            raise document.error((*origin, key), "a case cannot set this key.")
        if key != "name":
            document = edited(document, key, value, (*origin, key))
    return document


def edited(document: Document, key: str, value: Any, origin: Key | str, under: Key = ()) -> Document:
    if key == "identifiers" and isinstance(value, list) and all(isinstance(kind, str) for kind in value):
        value = {kind: kind for kind in value}
    if under or not key.startswith(EVERY_IDENTIFIER):
        path = document.key(key, under)
        known = document.get(("identifiers",))
        if path[0] == "identifiers" and len(path) > 2 and isinstance(known, dict) and path[1] not in known:
            blamed = document.with_value(path, value, origin)
            raise blamed.error(path, f"there is no identifier '{path[1]}'. {suggest(str(path[1]), known)}")
        return document.with_value(path, value, origin)
    rest = key.removeprefix(EVERY_IDENTIFIER)
    option, options = rest.partition(".")[0], _options_by_label(document)
    labels = [label for label in options if option in options[label]]
    if not labels:
        path, offered = ("identifiers", "*", rest), [name for names in options.values() for name in names]
        raise document.with_value(path, value, origin).error(path, f"no identifier has it. {suggest(option, offered)}")
    for label in labels:
        document = document.with_value(document.key(rest, ("identifiers", label)), value, origin)
    return document


def _options_by_label(document: Document) -> dict[str, list[str]]:
    entries, options = document.get(("identifiers",)), {}
    for label, entry in entries.items() if isinstance(entries, dict) else ():
        kind = entry.get("kind") if isinstance(entry, dict) else entry
        with document.blaming(("identifiers", label)):
            options[label] = ["regressors", *SystemIdentifier.find(str(kind), document.file.parent).model_fields]
    return options
