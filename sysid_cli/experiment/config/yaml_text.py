"""YAML as plain data, with the line of every key.

PyYAML's own rules are those of YAML 1.1, where `1e-3` is text, `010` is 8 and `no` is false. So it only
parses here, and values are read by the rules of YAML 1.2. Keys are always text.
"""

import re
from typing import Any

import yaml

from sysid_cli.core.errors import InputError

Key = tuple[str | int, ...]

MAX_BYTES = 250_000
MAX_DEPTH = 32
# These two are counted with aliases expanded.
MAX_VALUES = 200_000
MAX_CHARACTERS = 2_000_000

WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
WORDS_FOR_NUMBERS = {".nan": "nan", ".inf": "inf", "+.inf": "inf", "-.inf": "-inf"}
HINTS = {"'\\t'": " Indent with spaces, not tabs.", "'`'": " Remove the ``` lines around the config."}
NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")


def parse(text: str, source: str) -> tuple[Any, dict[Key, int]]:
    """The data, and the line on which each key or list item stands. `source` names the text in errors."""
    text = text.replace("\xa0", " ")  # what is copied from a web page has no-break spaces
    reader = _NodeReader(source)
    try:
        node = yaml.compose(text, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = f" (in what starts on line {error.context_mark.line + 1})" if error.context_mark else ""
        hint = "".join(hint for sign, hint in HINTS.items() if sign in str(error.problem))
        raise InputError(f"{source}, line {line}: not valid YAML: {error.problem}{begun}.{hint}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}.") from error
    except (ValueError, OverflowError) as error:  # PyYAML lets these through, from an escape such as "\UFFFFFFFF"
        raise InputError(f"{source}: not valid YAML: {error}.") from error
    return (None if node is None else reader.read(node, ())), reader.lines


def _scalar(text: str) -> Any:
    word = text.lower()
    if word in WORDS:
        return WORDS[word]
    if word not in WORDS_FOR_NUMBERS and not NUMBER.fullmatch(text):
        return text
    number: int | float = float(WORDS_FOR_NUMBERS.get(word, text))
    if text.isdigit() and len(text) < 100:
        number = int(text)  # a long seed would not survive a float
    elif float(number).is_integer() and abs(number) < 2**53:
        number = int(number)
    if str(number) == text:
        return number
    spelt = _SpeltInt(number) if isinstance(number, int) else _SpeltFloat(number)
    spelt.text = text
    return spelt


class _SpeltInt(int):
    """Where an option wants text, such as a title, a number gives it as it was written: 007, and not 7."""

    text: str

    def __str__(self) -> str:
        return self.text


class _SpeltFloat(float):
    """The same for 1.10 or 12e34567."""

    text: str

    def __str__(self) -> str:
        return self.text


class _Loader(yaml.BaseLoader):
    """Stops at deep nesting while it scans, which would otherwise take seconds and overflow the stack."""

    def fetch_more_tokens(self) -> None:
        if self.flow_level + len(self.indents) > MAX_DEPTH:
            problem = f"nested more than {MAX_DEPTH} levels deep. Use fewer"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        super().fetch_more_tokens()


class _NodeReader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.lines: dict[Key, int] = {}
        self.values = self.characters = 0

    def read(self, node: yaml.Node, path: Key) -> Any:
        self.values += 1
        if len(path) > MAX_DEPTH:
            raise self._error(node, f"nested more than {MAX_DEPTH} levels deep, or an alias holds itself.")
        if self.values > MAX_VALUES:
            raise self._error(node, f"more than {MAX_VALUES:,} values once aliases are expanded. Use fewer.")
        if isinstance(node, yaml.ScalarNode):
            return self._text(node) if node.style else _scalar(self._text(node))
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        self.lines.update({(*path, index): item.start_mark.line + 1 for index, item in enumerate(node.value)})
        return [self.read(item, (*path, index)) for index, item in enumerate(node.value)]

    def _mapping(self, node: yaml.MappingNode, path: Key) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be a word, not a list or a mapping.")
            if self._text(key) in mapping:
                raise self._error(key, f"'{key.value}' is given twice, first on line {self.lines[*path, key.value]}.")
            if key.value == "<<":
                parents = self.read(value, (*path, "<<"))
                for parent in parents if isinstance(parents, list) else [parents]:
                    if not isinstance(parent, dict):
                        raise self._error(key, "<< takes a mapping, such as an alias of one.")
                    inherited = parent | inherited
            else:
                self.lines[*path, key.value] = key.start_mark.line + 1
                mapping[key.value] = self.read(value, (*path, key.value))
        return inherited | mapping

    def _text(self, node: yaml.ScalarNode) -> str:
        self.characters += len(node.value)
        if self.characters > MAX_CHARACTERS:
            raise self._error(node, f"more than {MAX_CHARACTERS:,} characters once aliases are expanded. Use fewer.")
        if UNWRITABLE.search(node.value):
            raise self._error(node, "holds a control character. For a backslash, use 'single quotes'.")
        return str(node.value)

    def _error(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self.source}, line {node.start_mark.line + 1}: {message}")
