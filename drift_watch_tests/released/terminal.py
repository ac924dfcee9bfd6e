"""Run commands as the `drift-watch` script does, and compare their JSON with the pins."""

import io
import json
import re
import shlex
import sys
from collections import defaultdict
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from drift_watch.cli import main
from drift_watch_tests.released.pins import assert_kept, assert_none, pinned

COMMANDS = [name.split()[1:] for name in pinned("commands")]
JSON = pinned("json")


def run(line, exits=0):
    """Its standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["drift-watch", *shlex.split(line)]),
        patch.object(sys, "path", list(sys.path)),  # Dagster adds the project's folder
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    sys.modules.pop("definitions", None)  # as a new process would load it anew
    if (code := ended.value.code or 0) != exits:
        said = err.getvalue().strip()
        assert_none(f"`drift-watch {line}` must exit {exits}", [f"got {code} with {said!r}"])
    return out.getvalue(), err.getvalue()


def found_at(path, documents):
    """`.key` is a key, `.*` any key, and `[]` each item of a list."""
    found = documents
    for step in re.findall(r"\[\]|[^.\[]+", path):
        if step == "[]":
            found = [item for each in found if isinstance(each, list) for item in each]
        else:
            pairs = (pair for each in found if isinstance(each, dict) for pair in each.items())
            found = [value for key, value in pairs if step in (key, "*")]
    return found


class Terminal:
    """Keeps each JSON document under the name of the command that printed it."""

    def __init__(self):
        self.printed = defaultdict(list)

    def json(self, line, exits=0):
        words = line.split()
        command = max((c for c in COMMANDS if words[: len(c)] == c), key=len)
        document = json.loads(run(f"{line} --json", exits)[0])
        self.printed[" ".join(command)].append(document)
        return document

    def assert_as_released(self, scenario):
        __tracebackhide__ = True
        released, present = [], []
        for source, pin in JSON[scenario].items():
            for path, keys in pin.get("keys", {}).items():
                records = [r for r in found_at(path, self.printed[source]) if isinstance(r, dict)]
                place = f"{source} {path.rstrip('.')}"
                released += [f"{place}.{key}" for key in keys]
                present += [f"{place}.{key}" for record in records for key in record]
            for path, values in pin.get("values", {}).items():
                released += [f"{source} {path} = {value}" for value in values]
                present += [f"{source} {path} = {v}" for v in found_at(path, self.printed[source])]
        assert_kept("the JSON", released, present)
