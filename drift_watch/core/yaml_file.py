"""Read a YAML file as it was written: scalars stay text, and every key remembers its line.

YAML 1.1 would read the column `no` as false and `16:00` as 960. The schema knows better.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from drift_watch.core.decoding import read_text
from drift_watch.core.errors import DriftWatchError

MAX_BYTES = 2_000_000
MAX_DEPTH = 20
MAX_VALUES = 500_000  # once aliases are expanded
NUMBER = re.compile(r"[-+]?(\d+(_\d+)*(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class YamlDocument:
    data: object
    lines: dict[KeyPath, int]


@dataclass(frozen=True)
class YamlOrigin:
    name: str = "drift-watch config"
    lines: Mapping[KeyPath, int] = field(default_factory=dict)

    def error(self, place: KeyPath, problem: str) -> DriftWatchError:
        prefixes = (place[:length] for length in range(len(place), 0, -1))
        line = next((f", line {self.lines[p]}" for p in prefixes if p in self.lines), "")
        key = ".".join(map(str, place))
        return DriftWatchError(f"{self.name}{line}: {f'{key}: ' if key else ''}{problem}")


class PlainScalar(str):
    """A scalar without quotes, which may stand for a number or a boolean."""


def read_yaml(path: Path) -> YamlDocument:
    return parse_yaml(read_text(path, MAX_BYTES), str(path))


def parse_yaml(text: str, path: str, *, marks_plain: bool = False) -> YamlDocument:
    try:
        _refuse_deep_nesting(path, text)
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = error.problem or ""
        if "'\\t'" in problem:
            problem = "YAML is indented with spaces, not tabs"
        elif "alias" in f"{error.context} {problem}":
            problem = "a value that starts with * needs quotes"
        raise DriftWatchError(f"{path}, line {line}: this is not valid YAML: {problem}.") from None
    except yaml.YAMLError:
        raise DriftWatchError(f"{path}: this is not a text file. Save it as UTF-8.") from None
    builder = _Builder(path, PlainScalar if marks_plain else str)
    return YamlDocument(builder.build(root, ()) if root else {}, builder.lines)


def _refuse_deep_nesting(path: str, text: str) -> None:
    depth = 0
    for event in yaml.parse(text, Loader=yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise DriftWatchError(f"{path}: nested more than {MAX_DEPTH} levels deep.")


class _Builder:
    def __init__(self, path: str, unquoted: type[str]) -> None:
        self._unquoted = unquoted
        self._path = path
        self._values = 0
        self.lines: dict[KeyPath, int] = {}

    def build(self, node: yaml.Node, place: KeyPath) -> object:
        self._values += 1
        if self._values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise self._error(node, "its aliases expand too far")
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*place, n)) for n, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if node.tag.endswith(":null"):
            return None
        return node.value if getattr(node, "style", None) else self._unquoted(node.value)

    def _mapping(self, node: yaml.MappingNode, place: KeyPath) -> dict[str, object]:
        inherited: dict[str, object] = {}
        own: dict[str, object] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text")
            if key.tag.endswith(":merge"):
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self.build(base, (*place, "<<"))
                    if not isinstance(merged, dict):
                        raise self._error(key, "`<<` takes a mapping")
                    inherited = merged | inherited
            elif key.value in own:
                raise self._error(key, f"the key {key.value!r} is given twice")
            else:
                self.lines[*place, key.value] = key.start_mark.line + 1
                own[key.value] = self.build(value, (*place, key.value))
        return inherited | own

    def _error(self, node: yaml.Node, problem: str) -> DriftWatchError:
        return DriftWatchError(f"{self._path}, line {node.start_mark.line + 1}: {problem}.")
