"""Setting a value by its dotted key, as `--set`, `sweep` and `tune` do."""

from collections.abc import Sequence
from typing import Any

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.interfaces import Identifier
from sysid_cli.experiment.document import Document
from sysid_cli.experiment.yaml_text import Key, parse

EVERY_IDENTIFIER = "identifiers.*."


def overridden(document: Document, overrides: Sequence[str]) -> Document:
    """The document after each `key.path=value`. Setting a swept key leaves it that one value."""
    listed = document.get(("identifiers",))
    if isinstance(listed, list) and all(isinstance(kind, str) for kind in listed):
        document = document.with_value(("identifiers",), {kind: kind for kind in listed}, ("identifiers",))
    for override in overrides:
        key, equals, text = override.partition("=")
        key, origin = key.strip(), f"--set {override[:80]}"
        if not equals or not key:
            raise InputError(f"{origin}: write it as key.path=value, such as --set noise.snr_db=20.")
        value, _ = parse(text, origin)
        if key.startswith("sweep."):
            document = document.with_value(("sweep", key.removeprefix("sweep.")), value, origin)
        elif document.get(("sweep", key)) is not None:
            document = document.with_value(("sweep", key), [value], origin)
        else:
            document = edited(document, key, value, origin)
    return document


def edited(document: Document, key: str, value: Any, origin: Key | str, under: Key = ()) -> Document:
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
            options[label] = ["regressors", *Identifier.find(str(kind), document.file.parent).model_fields]
    return options
