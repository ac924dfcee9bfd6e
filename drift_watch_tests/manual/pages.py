"""The README and the pages under docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def text_of(name):
    return PAGES[name].read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(name), re.DOTALL | re.MULTILINE)


def pages_with(language):
    """The pages with such blocks, apart from the tutorial, which has a test of its own."""
    return [name for name in PAGES if name != "tutorial" and blocks(name, language)]
