"""The tutorial, followed word for word in an empty folder. Set SCREENSHOTS to take its pictures.

The page is the script. `INSTRUCTIONS` has the phrases and blocks that tell a reader to act. In an
output that the page shows, `...` stands for any text, and line breaks count as spaces.
"""

import os
import re
import shlex
import socket
import sys
import time
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from drift_watch_tests.manual.pages import text_of
from drift_watch_tests.manual.reader import DagsterUI, Terminal

PAGE = text_of("tutorial")
BODY = r"\n((?:(?!```).*\n)+)```"
INSTRUCTIONS = {
    "create": rf"[Cc]reate `(\S+)`:\n\n```python{BODY}",
    "run": rf"(Repeat this command until [^\n]*\n\n)?```sh{BODY}(?:\n\n```text{BODY})?",
    "open_terminal": r"Open a second terminal",
    "open_lineage": r"\(http://localhost:3000(/\S+)\)",
    "wait_for_badges": r"Wait until (all three badges are green|two badges are red)",
    "wait_for_note": r'reload the page until the note says "([^"]+)"',
    "look": r'<img src="images/([^"]+)"',
    "stop": r"Press Ctrl\+C in the first terminal",
}
GREEN = dict.fromkeys(["orders", "rates", "revenue", "parcels"], "SUCCEEDED")
RED = GREEN | dict.fromkeys(["orders", "revenue"], "FAILED")
INSTALLS = re.compile(r"^(python3 -m venv|pip install) .*\n", re.MULTILINE)
RATES = {"USD": Decimal("1.00"), "GBP": Decimal("1.30"), "EUR": Decimal("1.10")}


def steps():
    found = [
        (match.start(), name, match.groups())
        for name, pattern in INSTRUCTIONS.items()
        for match in re.finditer(pattern, PAGE)
    ]
    return [(name, arguments) for _, name, arguments in sorted(found)]


def is_shown(printed, shown):
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
    return bool(re.fullmatch(pattern, " ".join(printed.split())))


class Reader:
    """Has a method for each of `INSTRUCTIONS`."""

    def __init__(self, folder, log):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.folder, self.log = folder, log
        self.environment = {k: v for k, v in os.environ.items() if k != "DAGSTER_HOME"}
        self.environment |= {"DAGSTER_WEBSERVER_PORT": str(port), "COLUMNS": "120"}
        self.terminals = [Terminal(folder, self.environment)]
        self.ui, self.lineage = DagsterUI(f"http://127.0.0.1:{port}"), None
        self.surprises = []

    def create(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")

    def run(self, is_repeated, script, shown):
        terminal = self.terminals[-1]
        if INSTALLS.search(script):
            self._stand_in_for_the_install()
            terminal.run(INSTALLS.sub("", script))
        elif script.startswith("dagster dev"):
            terminal.leave_running(script, self.log)
        elif is_repeated:
            self._wait(lambda: terminal.run(script), lambda printed: is_shown(printed, shown))
        elif not is_shown(printed := terminal.run(script), shown or "..."):
            self.surprises.append(f"$ {script}{printed}")  # go on, so that one run finds them all

    def open_terminal(self):
        self.terminals.append(Terminal(self.folder, self.environment))

    def open_lineage(self, path):
        self.lineage = path

    def wait_for_badges(self, words):
        self._wait(self.ui.badges, lambda badges: badges == (GREEN if "green" in words else RED))

    def wait_for_note(self, words):
        self._wait(lambda: self.ui.note_on("revenue"), lambda note: words in note)

    def look(self, picture):
        if folder := os.environ.get("SCREENSHOTS"):
            self.ui.photograph(self.lineage, Path(folder, picture))

    def stop(self):
        self.terminals[0].close()

    def _stand_in_for_the_install(self):
        """Make the reader's `activate` lead to the environment that the tests run in."""
        (self.folder / ".venv/bin").mkdir(parents=True)
        programs = shlex.quote(str(Path(sys.executable).parent))
        self.create(".venv/bin/activate", f'export PATH={programs}:"$PATH"\n')

    def _wait(self, look, is_ready):
        deadline = time.monotonic() + 300
        while not is_ready(seen := look()):
            is_running = self.terminals[0].server.poll() is None
            assert is_running and time.monotonic() < deadline, f"{seen}\nSee {self.log}"
            time.sleep(2)


def test_no_block_or_wait_of_the_tutorial_is_passed_over():
    rest = PAGE
    for pattern in INSTRUCTIONS.values():
        rest = re.sub(pattern, "", rest)
    assert re.findall(r".*(?:```|\buntil\b).*", rest) == []


@pytest.mark.stories
def test_the_tutorial_leads_from_an_empty_folder_to_a_settled_incident(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    reader = Reader(folder, tmp_path / "dagster.log")
    try:
        for name, arguments in steps():
            print(time.strftime("%X"), name, str(arguments)[:100])
            getattr(reader, name)(*arguments)
    finally:
        reader.stop()

    assert not reader.surprises, "\n".join(["The page shows other output.", *reader.surprises])
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as db:
        orders = db.sql("select currency, amount from orders where day = '2026-03-14'").fetchall()
        report = db.sql("select orders, usd from revenue where day = '2026-03-14'").fetchall()
    assert report == [(len(orders), sum(RATES[currency] * amount for currency, amount in orders))]
