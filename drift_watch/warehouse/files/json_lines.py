"""JSON Lines, or a JSON array of objects, which may be wrapped in an object."""

import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.records import Json
from drift_watch.warehouse.files import options as limits
from drift_watch.warehouse.files.options import MAX_NESTING, ReadOptions
from drift_watch.warehouse.files.text import lines_of

SUFFIXES = {".json", ".jsonl", ".ndjson"}
_SPACE = re.compile(r"\s*")
# The JSON types that fit each of a contract's types, other than string.
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("integer", "number"), (int, float)),
    **dict.fromkeys(("date", "timestamp", "time"), (str,)),
    **dict.fromkeys(("object", "map"), (dict,)),
    **dict.fromkeys(("array", "vector"), (list,)),
    "boolean": (bool,),
}


class JsonColumns:
    """Copies objects to a file under plain keys, and learns each column's type on the way."""

    def __init__(self, output: IO[str], options: ReadOptions) -> None:
        self._output, self._options = output, options
        self.keys: dict[str, str] = {}
        self.rows = 0
        self._types: dict[str, set[type]] = defaultdict(set)

    def copy(self, path: Path) -> None:
        for place, record in _records(path, self._options):
            if not isinstance(record, dict):
                raise DriftWatchError(f"{place}: each record must be a JSON object.")
            row = {
                self.keys.setdefault(k, f"c{len(self.keys)}"): self._cell(place, k, v)
                for k, v in record.items()
            }
            if len(self.keys) > limits.MAX_COLUMNS:
                problem = f"more than the limit of {limits.MAX_COLUMNS:,} different keys"
                raise DriftWatchError(f"{place}: {problem}.")
            self.rows += 1
            self._output.write(json.dumps(row, ensure_ascii=False) + "\n")

    def type_of(self, name: str) -> str:
        types = self._types[name]
        if types and types <= {dict, list}:
            return "JSON"
        if types == {int, float}:
            return "DOUBLE"
        only = {int: "HUGEINT", float: "DOUBLE", bool: "BOOLEAN"}
        return only.get(next(iter(types)), "VARCHAR") if len(types) == 1 else "VARCHAR"

    def has_numbers(self, name: str) -> bool:
        return not self._types[name].isdisjoint({int, float})

    def _cell(self, place: str, name: str, value: Any) -> str | None:
        if value is None:
            return None
        if isinstance(value, dict | list) and _is_too_deep(value):
            raise DriftWatchError(f"{place}: {name!r} is {limits.TOO_DEEP}.")
        text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        kind = self._options.declared.get(name)
        if kind in _JSON_TYPES and (type(value) not in _JSON_TYPES[kind] or not text.strip()):
            value = text = f'"{text}"'  # so that the gate cannot take the string "5" for a number
        elif kind == "string" and not isinstance(value, str):
            self._options.count_not_text(name)
            value = text
        self._types[name].add(float if type(value) is int and abs(value) >= 10**38 else type(value))
        if len(text) > limits.MAX_FIELD_CHARACTERS:
            raise DriftWatchError(f"{place}: {name!r} is {limits.TOO_LONG}.")
        return text


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        children = chain.from_iterable(v.values() if isinstance(v, dict) else v for v in level)
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return False
    return True


def _records(path: Path, options: ReadOptions) -> Iterator[tuple[str, object]]:
    lines = enumerate(lines_of(path, options, limits.MAX_WHOLE_FILE_BYTES), start=1)
    filled = ((number, line) for number, line in lines if line.strip())
    start = list(islice(filled, 2))
    is_named_lines = not {".jsonl", ".ndjson"}.isdisjoint(map(str.lower, path.suffixes))
    first, *second = [line.strip() for _, line in start] or [""]
    has_more = second[0].startswith("{") if second else is_named_lines
    is_lines = first[:1] + first[-1:] == "{}" and has_more
    if is_lines and not options.table:
        for number, line in chain(start, filled):
            for record in _parsed(path, number, line.rstrip()):
                yield f"{path}, line {number}", record
        return
    values = list(_parsed(path, 1, _joined(path, chain(start, filled))))
    if len(values) == 1 and isinstance(values[0], dict):
        values = _unwrapped(path, values[0], options)
    elif options.table:
        raise DriftWatchError(f"{path}: --table needs a file that is a single JSON object.")
    else:
        values = [item for each in values for item in (each if isinstance(each, list) else [each])]
    yield from ((f"{path}, record {n}", record) for n, record in enumerate(values, start=1))


def _joined(path: Path, lines: Iterable[tuple[int, str]]) -> str:
    """Join the lines, keeping their numbers right for the parser's errors."""
    text, last = io.StringIO(), 0
    for number, line in lines:
        text.write("\n" * (number - last - 1) + line)
        last = number
        if text.tell() > limits.MAX_WHOLE_FILE_BYTES:
            raise DriftWatchError(f"{path}: it is {limits.TOO_LARGE}. Save it as JSON Lines.")
    return text.getvalue()


def _unwrapped(path: Path, document: dict[str, Any], options: ReadOptions) -> list[Any]:
    """The rows of a file that is one object, as an API's response is."""
    lists = dict(_lists_of_objects(document, "", MAX_NESTING))
    if options.table:
        if options.table not in lists:
            raise DriftWatchError(f"{path}: {unknown('list', options.table, lists)}")
        names = [options.table]
    else:
        is_a_row = any(name.partition(".")[0] in options.declared for name in lists)
        names = [] if is_a_row else [name for name, rows in lists.items() if rows]
    if len(names) > 1:
        listed = ", ".join(map(repr, names[:30]))
        raise DriftWatchError(
            f"{path}: it is one nested object, with the lists {listed}. Name one with --table."
        )
    if not (names or options.declared) and (key := _key_of_arrays(document)):
        raise DriftWatchError(
            f"{path}: it is one nested object, and {key!r} holds arrays. Save it with an object"
            " for each row."
        )
    if not names:
        options.notify(f"{path}: it is one object with no list of rows, so it is read as one row.")
        return [document]
    options.notify(f"{path}: the rows are read from {names[0]!r}; what is around it is left out.")
    return lists[names[0]]


def _key_of_arrays(document: dict[str, Any]) -> str | None:
    lists = ((key, value) for key, value in document.items() if isinstance(value, list))
    return next((key for key, value in lists if value[1:] and isinstance(value[0], list)), None)


def _lists_of_objects(document: Json, prefix: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, dict) and depth:
            yield from _lists_of_objects(value, f"{prefix}{key}.", depth - 1)
        elif isinstance(value, list) and (not value or any(isinstance(v, dict) for v in value)):
            yield f"{prefix}{key}", value


def _parsed(path: Path, line: int, text: str) -> Iterator[Any]:
    """The values that follow one another in the text, which starts on that line."""
    position = 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            value, position = _DECODER.raw_decode(text, space.end())
            yield value
        return
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON ({error.msg})"
        line += error.lineno - 1
    except RecursionError:
        problem = limits.TOO_DEEP
    except ValueError as error:
        problem = str(error).partition(";")[0]
    raise DriftWatchError(f"{path}, line {line}: {problem}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {repeated!r} is given twice")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
