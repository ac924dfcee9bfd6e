"""JSON Lines, or a JSON array of objects."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from drift_watch.errors import DriftWatchError
from drift_watch.files.options import (
    MAX_COLUMNS,
    MAX_FIELD_CHARACTERS,
    MAX_NESTING,
    MAX_WHOLE_FILE_BYTES,
    TOO_LARGE,
    TOO_LONG,
    ReadOptions,
)
from drift_watch.files.text import encoding_of, lines_of, unpacked

SUFFIXES = {".json", ".jsonl", ".ndjson"}


class JsonColumns:
    """Copies objects to a file under plain keys, and learns each column's type on the way."""

    def __init__(self, output: IO[str]) -> None:
        self._output = output
        self.keys: dict[str, str] = {}
        self.rows = 0
        self._types: dict[str, set[type]] = defaultdict(set)

    def copy(self, path: Path, options: ReadOptions) -> None:
        for place, record in _records(path, options):
            if not isinstance(record, dict):
                raise DriftWatchError(f"{place}: each record must be a JSON object.")
            row = {
                self.keys.setdefault(k, f"c{len(self.keys)}"): self._cell(place, k, v)
                for k, v in record.items()
            }
            if len(self.keys) > MAX_COLUMNS:
                raise DriftWatchError(
                    f"{place}: more than the limit of {MAX_COLUMNS:,} different keys."
                )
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
        self._types[name].add(float if type(value) is int and abs(value) >= 10**38 else type(value))
        if isinstance(value, dict | list) and _is_too_deep(value):
            raise DriftWatchError(
                f"{place}: {name!r} is nested more than {MAX_NESTING} levels deep."
            )
        text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        if len(text) > MAX_FIELD_CHARACTERS:
            raise DriftWatchError(f"{place}: {name!r} is {TOO_LONG}.")
        return text


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        children = (
            item for each in level for item in (each.values() if isinstance(each, dict) else each)
        )
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return False
    return True


def _records(path: Path, options: ReadOptions) -> Iterator[tuple[str, object]]:
    encoding = encoding_of(path, options)
    with unpacked(path) as stream:
        raw = stream.read(64)
        if raw.decode(encoding, errors="ignore").lstrip().startswith("["):
            raw += stream.read(MAX_WHOLE_FILE_BYTES)
            if len(raw) > MAX_WHOLE_FILE_BYTES:
                raise DriftWatchError(f"{path}: an array is {TOO_LARGE}. Save it as JSON Lines.")
            array = _parsed(path, 1, raw.decode(encoding, errors="replace"))
            yield from ((f"{path}, record {n}", record) for n, record in enumerate(array, start=1))
            return
    for number, line in enumerate(lines_of(path, encoding), start=1):
        if line.strip():
            yield f"{path}, line {number}", _parsed(path, number, line.rstrip())


def _parsed(path: Path, line: int, text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"this is not one whole JSON value ({error.msg}). Each line must hold one object"
        line += error.lineno - 1
    except RecursionError:
        problem = f"nested more than {MAX_NESTING} levels deep"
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
