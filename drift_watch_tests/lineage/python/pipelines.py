"""Random assets. After each step, `d` has the columns of `orders`."""

import re
import textwrap
from functools import cache, partial
from pathlib import Path

MODULE = """\
import contextlib
import json
from datetime import date
NAMES = ["$N", "$M"]
LEAST = 1
def doubled(frame, name, by=2):
    frame[name] = frame[name] * by
    return frame
"""
GLOBALS = (
    "LIMIT = helper.largest('$N')",
    "LIMIT = helper.orders['$N'].iloc[0]",
    "LIMIT = 1\nif helper.orders['$N'].iloc[0] > 1:\n    LIMIT = 3",
    "LIMIT = 0\ndef fill():\n    global LIMIT\n    LIMIT = helper.orders['$N'].iloc[0]\nfill()",
    "LIMIT = 2",
    "LIMIT = int(date(2025, 1, 2).day) + LEAST",
)


@cache
def kinds_of(library):
    sections = (Path(__file__).parent / f"{library}_parts.txt").read_text().split("# kind: ")[1:]
    return {
        kind: [part.replace(" ; ", "\n") for part in parts]
        for kind, *parts in (section.strip().split("\n") for section in sections)
    }


def pipeline(random, library="pandas"):
    """What stands before an asset in its module, and its body."""
    filled = partial(_filled, random, kinds_of(library))
    steps = [filled("$STEP") for _ in range(random.choice([1, 1, 2, 2, 3, 4]))]
    before = filled(f"{MODULE}{random.choice(GLOBALS)}\n")
    return before, "\n".join(["d = orders", *steps, filled("return $RESULT")])


def _filled(random, kinds, template):
    names = dict(zip("NMST", random.sample("knm", 2) + random.sample("st", 2), strict=True))

    def fill(found):
        indent, kind = found.groups()
        if kind in names:
            return indent + names[kind]
        text = _filled(random, kinds, random.choice(kinds[kind]))
        return textwrap.indent(text, indent) if kind == "STEP" else indent + text

    return re.sub(r"( *)\$([A-Z]+)", fill, template)
