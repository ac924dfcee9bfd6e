"""A producer's sample events, as plain mappings."""

import dataclasses
import json
import os
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any
from uuid import UUID

from drift_watch.core.decoding import read_text
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.records import Json

MAX_BYTES = 10_000_000
MAX_DEPTH = 32


def events_of(sample: object) -> list[Json]:
    """Return the events in a dict, pydantic model, dataclass, list of those, or JSON file."""
    is_file = isinstance(sample, str | os.PathLike)
    data = _from_file(Path(sample)) if isinstance(sample, str | os.PathLike) else sample
    events = _plain(data if isinstance(data, list | tuple) else [data], 0)
    if not events or not all(isinstance(event, dict) for event in events):
        name = sample if is_file else "The sample"
        raise DriftWatchError(f"{name} must hold an event with named fields, or a list of them.")
    return list(events)


def _plain(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise DriftWatchError(f"The sample is nested more than {MAX_DEPTH} levels deep.")
    if hasattr(value, "model_dump"):  # as it would be sent
        value = value.model_dump(mode="json", by_alias=True)
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(part, depth + 1) for key, part in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(part, depth + 1) for part in value]
    if isinstance(value, Enum):
        return _plain(value.value, depth + 1)
    return str(value) if isinstance(value, UUID) else value


def _from_file(path: Path) -> list[Any]:
    try:
        documents = list(_documents(read_text(path, MAX_BYTES)))
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}"
        raise DriftWatchError(f"{place}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise DriftWatchError(f"{path}: nested more than {MAX_DEPTH} levels deep.") from None
    except ValueError as error:
        raise DriftWatchError(f"{path}: {error}.") from None
    return [event for each in documents for event in (each if isinstance(each, list) else [each])]


def _documents(text: str) -> Iterator[Any]:
    """Yield each JSON document in the text, which may be JSON Lines."""
    decoder, position = json.JSONDecoder(object_pairs_hook=_without_repeats), 0
    while position < len(text):
        if text[position].isspace():
            position += 1
        else:
            document, position = decoder.raw_decode(text, position)
            yield document


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    event: Json = {}
    for key, value in pairs:
        if key in event:
            raise ValueError(f"the key {key!r} is given twice")
        event[key] = value
    return event
