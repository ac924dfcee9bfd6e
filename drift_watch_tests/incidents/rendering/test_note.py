import io
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from markdown_it import MarkdownIt
from rich.console import Console

from drift_watch.core.documents.blocks import Document, Item, Section, Span, sentence
from drift_watch.core.documents.markdown import to_markdown
from drift_watch.core.documents.terminal import print_document
from drift_watch.incidents.rendering.note.links import Links

HOSTILE = [
    "<script>alert(1)</script>",
    "[click](http://127.0.0.1/x)",
    "![](x)",
    "a | b",
    "**bold** _slanted_ ~~gone~~",
    "`",
    "a`` <b> `c",
    "# heading",
    "12. item",
    "- item",
    "&amp;",
    "back\\",
    "[bold red]markup[/]",
]


def note_of(line):
    return Document("Title", (), (Section("Section", (Item(line),)),))


@pytest.mark.parametrize("style", ["plain", "code", "strong"])
@pytest.mark.parametrize("text", HOSTILE)
def test_users_text_stays_text_in_markdown(text, style):
    tokens = (
        MarkdownIt()
        .enable(["table", "strikethrough"])
        .parse(to_markdown(note_of((Span(text, style),))))
    )

    children = [token for token in tokens if token.type == "inline"][-1].children
    assert "".join(child.content for child in children) == text
    assert {child.type for child in children} <= {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }


def test_users_text_cannot_drive_the_terminal():
    output = io.StringIO()
    print_document(Console(file=output), note_of(sentence("`\x1b[2J[red]\nx`")))
    assert "\ufffd[2J[red] x" in output.getvalue()


def test_an_answer_link_prefills_the_launchpad():
    link = Links("my location").answer(7, 'odd "name" (x) & #1')

    address = urlsplit(link.path)
    config = yaml.safe_load(parse_qs(address.query)["config"][0])["ops"]["answer"]["config"]
    assert address.path == "/locations/my%20location/jobs/drift_watch_review/playground/setup"
    assert (config["incident"], config["report"]) == (7, 'odd "name" (x) & #1')
