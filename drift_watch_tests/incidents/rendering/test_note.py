import io
from urllib.parse import parse_qs, urlsplit

import dagster as dg
import pytest
import yaml
from markdown_it import MarkdownIt
from rich.console import Console

from drift_watch.core.documents.blocks import Document, Item, Link, Section, Span, plain, sentence
from drift_watch.core.documents.fitting import fitted
from drift_watch.core.documents.markdown import to_markdown
from drift_watch.core.documents.terminal import print_document
from drift_watch.incidents.rendering.note.links import ANSWERS, Links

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


def test_a_blank_answer_is_refused_before_the_launch_and_each_choice_is_taken(shop):
    job = shop.start().definitions.resolve_job_def("drift_watch_review")
    blank = yaml.safe_load(parse_qs(urlsplit(Links().answer(1).path).query)["config"][0])

    def errors(**fields):
        config = {"ops": {"answer": {"config": blank["ops"]["answer"]["config"] | fields}}}
        try:
            dg.validate_run_config(job, config)
        except dg.DagsterInvalidConfigError as error:
            return len(error.errors)
        return 0

    assert errors() == 3
    assert errors(answer="perhaps", name="a", reason="b") == 1
    assert [errors(answer=each, name="a", reason="b") for each in ANSWERS] == [0] * len(ANSWERS)


def test_an_answer_can_be_changed_from_the_note(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    config = {"incident": 1, "answer": "not-defect", "name": "a", "reason": "b"}
    assert shop.daemon.launch(
        "drift_watch_review", config={"ops": {"answer": {"config": config}}}
    ).success
    shop.settle()

    assert "[Change the answer](" in shop.shown("drift_watch/incidents")["incident 1 (settled)"]
    assert "drift-watch review 1 defect --name" in shop.command("incidents", "show", 1)
    assert "http" not in shop.command("incidents", "show", 1)


def test_a_long_note_is_cut_to_its_rows_and_keeps_each_section_and_its_links():
    long = Item((Span("word " * 200),), ((Span("detail"),),))
    asked = Item((Span("Answer this."),), link=Link("Answer", "/x"))
    sections = (Section("A", (long,) * 30), Section("B", (long,)), Section("C", (long, asked)))

    short = fitted(Document("Title", long.line, sections), 10, 100, "elsewhere")

    lines = [short.lead, *(item.line for section in short.sections for item in section.items)]
    assert sum(-(-len(plain(line)) // 100) for line in lines) <= 10
    assert [len(section.items) for section in short.sections] == [1, 1, 2]
    assert plain(short.sections[0].items[0].line).endswith("… (29 more elsewhere)")
    assert short.sections[2].items[1].link == asked.link
