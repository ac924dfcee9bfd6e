"""Render a document as Markdown, for the Dagster UI."""

import re
from collections.abc import Iterator
from textwrap import indent

from drift_watch.core.documents.blocks import Document, Item, Line, Picture, Section, Span
from drift_watch.core.documents.charts import data_uri

# An underscore inside a word is not markup, and asset names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#!$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\s*\d+)([.)])(?= |$)")
_WOULD_LINK = re.compile(r"(\S*(?:://|www\.|\w@\w)\S*)")


def to_markdown(note: Document) -> str:
    """The document as Markdown, in which users' text stays text."""
    blocks = [f"### {inline((Span(note.title),))}", inline(note.lead)]
    if note.is_compact:
        blocks.append("\n".join(map(_as_a_list, note.sections)))
    for section in () if note.is_compact else note.sections:
        blocks += filter(None, _section(section))
    return "\n\n".join(blocks) + "\n"


def inline(line: Line) -> str:
    """One line as Markdown, with its text escaped."""
    return "".join(map(_span, line))


def image(picture: Picture) -> str:
    return f"![chart]({data_uri(picture)})"


def _section(section: Section) -> Iterator[str]:
    yield f"#### {inline((Span(section.heading),))}"
    if section.picture:
        yield image(section.picture)
    if section.grid and section.grid.rows:
        headings = section.grid.headings
        head, *body = (map(_cell, row) for row in (headings, *section.grid.rows))
        yield "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(headings), *body))
    yield "\n".join(map(_item, section.items))
    if section.code:
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", section.code)))
        yield f"{fence}\n{section.code.rstrip()}\n{fence}"


def _as_a_list(section: Section) -> str:
    items = "\n".join(map(_item, section.items))
    return f"- {inline((Span(section.heading, 'strong'),))}\n{indent(items, '  ')}"


def _cell(text: str) -> str:
    return re.sub(r"(?<!\\)\|", r"\\|", inline((Span(text),)))  # also inside code


def _item(item: Item) -> str:
    link = f" **[{inline((Span(item.link.label),))}]({item.link.path})**" if item.link else ""
    chart = f" `{''.join(item.chart.sparkline)}`" if item.chart else ""
    details = "".join(f"\n  - {inline(detail)}" for detail in item.details)
    return f"- {inline(item.line)}{link}{chart}{details}"


def _span(span: Span) -> str:
    if span.style == "code":
        return _code(span.printable)
    parts = _WOULD_LINK.split(span.printable)
    text = "".join(_code(p) if n % 2 else _MARKUP.sub(r"\\\g<0>", p) for n, p in enumerate(parts))
    text = _LIST_NUMBER.sub(r"\1\\\2", text)
    return f"**{text.strip()}**" if span.style in ("strong", "alarm") else text


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text[:1] in "` " or text[-1:] in "` " else ""
    return f"{fence}{padding}{text}{padding}{fence}"
