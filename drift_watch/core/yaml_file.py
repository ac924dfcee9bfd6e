"""Read a YAML file as it was written: scalars stay text, and every key remembers its line.

YAML 1.1 would read the column `no` as false and `16:00` as 960. The schema knows better.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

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
    """A file's name and the line of each key, for errors that point at a setting."""

    name: str = "drift-watch config"
    lines: Mapping[KeyPath, int] = field(default_factory=dict)

    def error(self, place: KeyPath, problem: str) -> DriftWatchError:
        """An error that names the file, the nearest known line and the key."""
        prefixes = (place[:length] for length in range(len(place), 0, -1))
        line = next((f", line {self.lines[p]}" for p in prefixes if p in self.lines), "")
        key = ".".join(map(str, place))
        return DriftWatchError(f"{self.name}{line}: {f'{key}: ' if key else ''}{problem}")


class PlainScalar(str):
    """A scalar without quotes, which may stand for a number or a boolean."""


def read_yaml(path: Path) -> YamlDocument:
    """Parse a YAML file, or raise an error that names the file and the line."""
    return parse_yaml(read_text(path, MAX_BYTES), str(path))


def parse_yaml(text: str, path: str, *, marks_plain: bool = False) -> YamlDocument:
    """Parse YAML within the limits. With `marks_plain`, unquoted values are `PlainScalar`."""
    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)  # the syntax that dbt and Dagster read
    yaml.max_depth = MAX_DEPTH + 1  # it counts the innermost scalar as a level
    yaml.composer.warn_double_anchors = False  # the warning would quote the file
    try:
        root = yaml.compose(text)  # `load` would convert scalars, and put no limit on aliases
    except MaxDepthExceededError:
        raise DriftWatchError(f"{path}: nested more than {MAX_DEPTH} levels deep.") from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = error.problem or ""
        if "'\\t'" in problem:
            problem = "YAML is indented with spaces, not tabs"
        elif "alias" in f"{error.context} {problem}":
            problem = "a value that starts with * needs quotes"
        raise DriftWatchError(f"{path}, line {line}: this is not valid YAML: {problem}.") from None
    except YAMLError:
        raise DriftWatchError(f"{path}: this is not a text file. Save it as UTF-8.") from None
    except AssertionError:  # how ruamel refuses a directive such as %YAML 1.3
        raise DriftWatchError(f"{path}: this is not valid YAML: unknown %YAML version.") from None
    builder = _Builder(path, PlainScalar if marks_plain else str)
    return YamlDocument(builder.build(root, ()) if root else {}, builder.lines)


class _Builder:
    def __init__(self, path: str, unquoted: type[str]) -> None:
        self._unquoted = unquoted
        self._path = path
        self._values = 0
        self.lines: dict[KeyPath, int] = {}

    def build(self, node: Node, place: KeyPath) -> object:
        self._values += 1
        if self._values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise self._error(node, "its aliases expand too far")
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, SequenceNode):
            return [self.build(item, (*place, n)) for n, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        if node.tag == "tag:yaml.org,2002:null":
            return None
        return node.value if getattr(node, "style", None) else self._unquoted(node.value)

    def _mapping(self, node: MappingNode, place: KeyPath) -> dict[str, object]:
        inherited: dict[str, object] = {}
        own: dict[str, object] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self._error(key, "a key must be plain text")
            is_bare = node.flow_style and not key.style and not value.value
            name = key.value.removesuffix(":") if is_bare else key.value  # ruamel keeps it in {a:}
            if key.tag == "tag:yaml.org,2002:merge":
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    merged = self.build(base, (*place, "<<"))
                    if not isinstance(merged, dict):
                        raise self._error(key, "`<<` takes a mapping")
                    inherited = merged | inherited
            elif name in own:
                raise self._error(key, f"the key {name!r} is given twice")
            else:
                self.lines[*place, name] = key.start_mark.line + 1
                own[name] = self.build(value, (*place, name))
        return inherited | own

    def _error(self, node: Node, problem: str) -> DriftWatchError:
        return DriftWatchError(f"{self._path}, line {node.start_mark.line + 1}: {problem}.")
