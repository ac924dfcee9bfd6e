"""A document before it is rendered. Text is kept apart from markup, so it stays text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from drift_watch.core.errors import printable
from drift_watch.core.wording import Unit

Style = Literal["plain", "strong", "code", "faint", "alarm", "good"]
_BLOCKS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Span:
    """A piece of text in one style."""

    text: str
    style: Style = "plain"

    @property
    def printable(self) -> str:
        return printable(self.text)


@dataclass(frozen=True)
class Link:
    label: str
    path: str  # within the Dagster UI
    command: str = ""  # the same, in a terminal


Line = tuple[Span, ...]


@dataclass(frozen=True)
class Chart:
    """A value beside its recent history."""

    unit: Unit
    recent: tuple[float, ...]
    observed: float

    @property
    def sparkline(self) -> tuple[str, str]:
        """As block characters: those of the history, and that of the latest value."""
        values = [*self.recent, self.observed]
        low, span = min(values), (max(values) - min(values)) or 1
        line = "".join(_BLOCKS[round((v - low) / span * (len(_BLOCKS) - 1))] for v in values)
        return line[:-1], line[-1]


@dataclass(frozen=True)
class Item:
    """One entry of a list, with any details under it."""

    line: Line
    details: tuple[Line, ...] = ()
    chart: Chart | None = None
    link: Link | None = None


@dataclass(frozen=True)
class Grid:
    """A table of text."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Picture:
    spec: dict[str, Any]  # in Vega-Lite
    text: str = ""  # the same, for a terminal
    description: str = "Chart"  # for a screen reader


@dataclass(frozen=True)
class Section:
    heading: str
    items: tuple[Item, ...] = ()
    grid: Grid | None = None
    picture: Picture | None = None
    code: str | None = None  # lines to be copied


@dataclass(frozen=True)
class Document:
    title: str
    lead: Line
    sections: tuple[Section, ...]
    is_compact: bool = False  # its headings take no more room than a line of text


def sections_of(items_by_heading: Mapping[str, Iterable[Item]]) -> tuple[Section, ...]:
    """A section for each heading that has any items."""
    sections = (Section(heading, tuple(items)) for heading, items in items_by_heading.items())
    return tuple(section for section in sections if section.items)


def plain(line: Line) -> str:
    """The line as plain text, with code between backticks."""
    return "".join(f"`{s.printable}`" if s.style == "code" else s.printable for s in line)


def sentence(text: str) -> Line:
    """Turn text into a line in which what is between backticks is styled as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return (Span(text),)
    return tuple(Span(part, "code" if n % 2 else "plain") for n, part in enumerate(parts) if part)
