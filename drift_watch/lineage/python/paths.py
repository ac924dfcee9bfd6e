"""The paths of files, as far as the code writes them out."""

import posixpath
from pathlib import PurePosixPath

from drift_watch.lineage.python import texts
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.known import words
from drift_watch.lineage.python.names import is_plain_text
from drift_watch.lineage.python.values import PathText, Text, Value

_KEEP_THE_PLACE = words("abspath realpath", "os.path.") | words("os.fspath builtins.str")
_MAKE_PATHS = words("pathlib.Path pathlib.PurePath upath.UPath")


def joined(parts: list[Value], line: int) -> PathText:
    starts = [n for n, part in enumerate(parts) if isinstance(part, str) and part.startswith("/")]
    parts = parts[max(starts, default=0) :]
    text = texts.joined([piece for part in parts for piece in ("/", part)][1:], line)
    return PathText.like(text, text)


def function(name: str, call: Call) -> Value:
    """The result of a function of paths. None for any other function."""
    given, line = call.arguments, call.line
    if call.keywords or not given:
        return None
    if name in _MAKE_PATHS:
        return joined(given, line)
    if name == "os.path.join":
        return _as_text(joined(given, line))
    if name == "importlib.resources.files":
        packages = (s for s in call.reader.database.code.sources if s.package == given[0])
        return next((PathText(posixpath.dirname(source.path)) for source in packages), None)
    if not isinstance(first := given[0], str):
        return None
    if name in _KEEP_THE_PLACE:
        return _as_text(first)
    if name == "os.path.dirname" and is_plain_text(first):
        return Text(posixpath.dirname(first))
    if name == "dagster.file_relative_path" and is_plain_text(first):
        return _as_text(joined([posixpath.dirname(first), *given[1:]], line))
    return None


def attribute(path: PathText, name: str) -> Value:
    if not is_plain_text(path):
        return None
    place = PurePosixPath(path)
    if name == "parents":
        return [PathText(parent) for parent in place.parents]
    if name == "parent":
        return PathText(place.parent)
    return Text(getattr(place, name)) if name in ("name", "stem", "suffix") else None


def method(path: PathText, name: str, call: Call) -> Value:
    if name in ("resolve", "absolute"):
        return path
    if name == "as_posix":
        return _as_text(path)
    if name == "joinpath":
        return joined([path, *call.arguments], call.line)
    if name in ("with_name", "with_suffix") and all(map(is_plain_text, [path, *call.values])):
        return PathText(getattr(PurePosixPath(path), name)(*call.values))
    return None


def _as_text(path: str) -> Text:
    return Text.like(path, path)
