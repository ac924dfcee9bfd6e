"""Files that an asset opens itself: its SQL files, and those that it writes."""

import posixpath
from dataclasses import dataclass

from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import Frame
from drift_watch.lineage.python.known import words
from drift_watch.lineage.python.names import is_plain_text
from drift_watch.lineage.python.operations import digested
from drift_watch.lineage.python.pandas.frames import size_of
from drift_watch.lineage.python.values import UNKNOWN, Text, Value, parts_of

FUNCTIONS = words("builtins.open json.dump os.path.exists pickle.dump")
OF_PATHS = words("exists open read_bytes read_text write_bytes write_text")


@dataclass(frozen=True)
class File:
    path: Value


def function(name: str, call: Call) -> Value:
    if name == "os.path.exists":
        return method(call.named("path").get("path"), "exists", call)
    if name == "builtins.open":
        call = call.named("path mode * encoding newline")
        call.decide_by(call.get("path"))
        return File(call.get("path"))
    if len(call.arguments) < 2 or not isinstance(file := call.arguments[1], File):
        raise call.unseen(may_read_any_table=False)
    return _written(file.path, [call.arguments[0], *call.keywords.values()], call)


def method(owner: Value, name: str, call: Call) -> Value:
    """Of an open file, or of a path."""
    path = owner.path if isinstance(owner, File) else owner
    if name == "open":
        call.named("mode * encoding newline")
        return File(path)
    if name == "exists":  # which can tell as much as its rows
        return size_of(call.reader.database.file(path, call.line).rows)
    if name in ("write", "writelines", "write_text", "write_bytes"):
        return _written(path, call.values, call)
    if name in ("read", "read_text", "read_bytes"):
        call.named("" if name == "read" else "encoding")
        return _read(path, call)
    if name != "close":
        raise call.refusal(may_read_any_table=True)
    return None


def _written(path: Value, given: list[Value], call: Call) -> Value:
    line = call.line
    tables = (
        [p.as_series(line), p.labels(line)] if isinstance(p, Frame) else p for p in parts_of(given)
    )
    content = digested([*tables, path], "select", line)
    frame = Frame({}, content.rows, rest=content.flow)
    call.reader.database.write(path, frame, line, is_new=False)
    return UNKNOWN


def _read(path: Value, call: Call) -> Value:
    database, line = call.reader.database, call.line
    code = database.code
    if isinstance(path, str) and is_plain_text(path) and not database.has_written(path):
        wanted = posixpath.normpath(posixpath.join(code.folder, path))
        for source in code.sources:
            if source.module is None and source.path == wanted:
                text = code.text_of(source)
                return Text.of(text, [(source.start + 1, source.start + 1 + text.count("\n"))])
    return digested([database.file(path, line).as_series(line)], "select", line)
