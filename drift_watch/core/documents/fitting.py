"""Shorten a document so that it fits on one screen."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from math import ceil

from drift_watch.core.documents.blocks import Document, Item, Line, Span, plain

_MOST_ROWS = 2  # of one line


def fitted(document: Document, rows: int, width: int, elsewhere: str) -> Document:
    """The document in so many rows of that many characters, not counting its headings.

    Every section keeps its first item, and items with a link come before the rest.
    `elsewhere` says where the others can be read.
    """
    lead = _clipped(document.lead, _MOST_ROWS * width)
    spare = len(f" (99 more {elsewhere})")
    items = [[_short(item, width, spare) for item in each.items] for each in document.sections]
    places = [[(s, n) for n in range(len(own))] for s, own in enumerate(items)]
    in_turn = [place for turn in zip_longest(*places) for place in turn if place]
    in_turn.sort(key=lambda place: (place[1] > 0, items[place[0]][place[1]].link is None))
    kept: list[list[Item]] = [[] for _ in items]
    left, chosen = rows - ceil(len(plain(lead)) / width), set()
    for section, number in in_turn:
        needed = _height(items[section][number], width, spare)
        if number == 0 or needed <= left:
            chosen.add((section, number))
            left -= needed
    for section, number in sorted(chosen):
        kept[section].append(items[section][number])
    sections = (
        replace(section, items=_with_a_count(own, len(section.items), elsewhere))
        for section, own in zip(document.sections, kept, strict=True)
    )
    return replace(document, lead=lead, sections=tuple(sections), is_compact=True)


def _short(item: Item, width: int, spare: int) -> Item:
    """On one line, with its first detail, and without its chart."""
    details = [line for line in item.details if any(span.style != "faint" for span in line)]
    line = (*item.line, Span(" "), *details[0]) if details else item.line
    room = _MOST_ROWS * width - spare - len(item.link.label if item.link else "")
    return Item(_clipped(line, room), link=item.link)


def _height(item: Item, width: int, spare: int) -> int:
    return ceil((len(plain(item.line)) + len(item.link.label if item.link else "") + spare) / width)


def _clipped(line: Line, length: int) -> Line:
    spans: list[Span] = []
    for span in line:
        if len(span.text) > length:
            return (*spans, replace(span, text=span.text[:length].rstrip() + "…"))
        spans.append(span)
        length -= len(span.text)
    return line


def _with_a_count(kept: Sequence[Item], of: int, elsewhere: str) -> tuple[Item, ...]:
    if len(kept) == of:
        return tuple(kept)
    more = Span(f" ({of - len(kept)} more {elsewhere})", "faint")
    return (*kept[:-1], replace(kept[-1], line=(*kept[-1].line, more)))
