"""The note as Markdown, for the Dagster UI."""

import re

from drift_watch.incidents.note.chart import svg_uri
from drift_watch.incidents.note.document import Item, Line, Note, Span

# An underscore inside a word is not markup, and asset names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#!$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= |$)")
_WOULD_LINK = re.compile(r"(\S*(?:://|www\.|\w@\w)\S*)")


def to_markdown(note: Note) -> str:
    blocks = [f"### {inline((Span(note.title),))}", inline(note.lead)]
    for section in note.sections:
        blocks += [f"#### {section.heading}", "\n".join(map(_item, section.items))]
    return "\n\n".join(blocks) + "\n"


def inline(line: Line) -> str:
    return "".join(map(_span, line))


def _item(item: Item) -> str:
    link = f" **[{item.link.label}]({item.link.path})**" if item.link else ""
    chart = f"  \n  ![chart]({svg_uri(item.chart)})" if item.chart else ""
    details = "".join(f"\n  - {inline(detail)}" for detail in item.details)
    return f"- {inline(item.line)}{link}{chart}{details}"


def _span(span: Span) -> str:
    if span.style == "code":
        return _code(span.printable)
    parts = _WOULD_LINK.split(span.printable)
    text = "".join(_code(p) if n % 2 else _MARKUP.sub(r"\\\g<0>", p) for n, p in enumerate(parts))
    return f"**{text.strip()}**" if span.style in ("strong", "alarm") else text


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text[:1] in "` " or text[-1:] in "` " else ""
    return f"{fence}{padding}{text}{padding}{fence}"
