"""What the architecture page says of the code is true."""

import re

from drift_watch_tests.manual.pages import ROOT, text_of

SOURCE = ROOT / "drift_watch"


def test_every_path_that_it_names_exists():
    paths = re.findall(r"`(\w+/[\w/]+(?:\.py|/))`", text_of("architecture"))
    assert len(paths) > 40
    assert [p for p in paths if not ((SOURCE / p).exists() or (ROOT / p).exists())] == []


def test_only_the_lifecycle_saves_an_incident():
    saving = [
        file.relative_to(SOURCE).as_posix()
        for file in SOURCE.rglob("*.py")
        if re.search(r"INCIDENTS\.(put|add|remove)\(", file.read_text("utf-8"))
    ]
    assert saving == ["incidents/lifecycle.py"]
