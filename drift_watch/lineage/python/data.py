"""The data that a variable may hold, described by what can change it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from drift_watch.lineage.flows import NOTHING, by_name, merged, mixed, used
from drift_watch.lineage.logic import Flow, Use
from drift_watch.lineage.python.names import line_of
from drift_watch.lineage.python.values import Value, lost

if TYPE_CHECKING:
    from drift_watch.lineage.python.arguments import Call

OWN_INDEX: Mapping[str, Flow] = {"": NOTHING}  # for `given`: one that the asset made itself


@dataclass(frozen=True, eq=False)
class Rows:
    """Values with the same Rows line up row for row."""

    flow: Flow = NOTHING
    order: Flow = NOTHING  # and with it the labels of an index that only numbers the rows
    index: Mapping[str, Flow] = field(default_factory=dict)  # its named levels
    # By parent, while it has the index that an input came with: any column may be in that.
    given: Mapping[str, Flow] = field(default_factory=dict)

    @property
    def alignment(self) -> Flow:
        return self.flow | self.order | mixed(merged(self.index.values()))

    @property
    def levels(self) -> Flow:
        """What can change the labels in its index."""
        return mixed(merged([*self.index.values(), *self.given.values()]))

    @property
    def possible_levels(self) -> dict[str, Flow]:
        """The columns of inputs that may be in its index, by name."""
        mentions = mixed(merged(self.given.values()))
        return by_name({m.input.column: frozenset([m])} for m in mentions if m.input.column)

    def changed_by(self, flow: Flow) -> "Rows":
        return replace(self, flow=self.flow | flow)

    def indexed_by(self, index: Mapping[str, Flow]) -> "Rows":
        return replace(self, index=index, given=OWN_INDEX)


def lined_up(rows: Iterable[Rows]) -> Flow:
    """What decides which of their rows meet, beyond their alignment."""
    labelled = [one for one in rows if one.given]
    is_alike = len({tuple(one.given) for one in labelled}) < 2
    return NOTHING if is_alike else merged(one.levels for one in labelled)


@dataclass(frozen=True, eq=False)
class Series:
    """A column, or anything smaller that was worked out from columns."""

    flow: Flow
    rows: Rows
    name: str | None = None
    base: "Frame | None" = None  # with which it may share its cells
    is_one: bool = False  # it stands for each of its values in turn, which have no index
    is_mask: bool = False  # it is seen to be of true and false, so it holds no labels
    is_no_text: bool = False  # it is seen not to be one string, which could name a column

    def aligned_to(self, rows: Rows) -> Flow:
        if rows is self.rows:
            return self.flow
        meeting = self.rows.alignment | (rows.alignment - rows.flow) | lined_up([rows, self.rows])
        return mixed(self.flow) | meeting


class PolarsSeries(Series):
    """It has no index, and the methods of a Polars expression."""


class Opaque(Series):
    """What a library made in a way that is not followed. Its data decides the whole result."""


@dataclass(frozen=True, eq=False)
class Labels(Series):
    """The index of a frame or a column, or some labels from it."""

    places: Series | None = None  # which rows they stand for, whatever they hold

    @classmethod
    def of(cls, rows: Rows, line: int) -> "Labels":
        flow = used(rows.alignment | rows.levels, "select", line)
        return cls(flow, rows, places=Series(rows.alignment, rows))

    @classmethod
    def chosen(cls, choice: Series, among: Rows, line: int) -> "Labels":
        flow = choice.flow | cls.of(among, line).flow
        places = Series(choice.flow | choice.rows.alignment, among)
        return cls(flow, choice.rows, choice.name, places=places)


@dataclass(eq=False)
class Frame:
    columns: dict[str, Flow]  # in lower case
    rows: Rows
    rest: Flow | None = None  # set if it may have more columns: what can change those
    spelt: dict[str, str] = field(default_factory=dict)
    aliases: list["Frame"] = field(default_factory=list)  # that may be the very same object
    base: "Frame | None" = None  # with which it may share its cells
    is_viewed: bool = False  # a variable holds something of which it is the base
    is_row: bool = False  # as `apply` gives it to a function
    is_polars: bool = False
    is_whole: bool = False  # it has a parent's columns, and the code has not chosen among them
    may_be_partitions: bool = False  # it is an input that may be a dict of such frames
    query: str | None = None  # of which it is the unchanged result

    def flow_of(self, name: str, line: int) -> Flow:
        key = name.casefold()
        if key not in self.columns and key not in self.rows.index and self.rest is None:
            raise lost(f"uses a column, {name}, that was not found in the DataFrame", line)
        self.spelt.setdefault(key, name)
        own = self.columns[key] if key in self.columns else self.rows.possible_levels.get(key)
        return merged(filter(None, (own, self.rows.index.get(key), self.rest)))

    def column(self, name: str, line: int) -> Series:
        here = (m._replace(line=line) if m.use == "select" else m for m in self.flow_of(name, line))
        if self.is_polars:
            return PolarsSeries(frozenset(here), self.rows, name.casefold(), is_no_text=True)
        return Series(frozenset(here), self.rows, name.casefold(), self.base or self, self.is_row)

    def uses(self, names: Iterable[str] | None, use: Use, line: int) -> Flow:
        """Of those columns, or of all of them."""
        if names is None:
            return used(self.every_column, use, line)
        flows = ((self.column(name, line).flow, line_of(name, line)) for name in names)
        return merged(used(flow, use, place) for flow, place in flows)

    @property
    def every_column(self) -> Flow:
        return merged([*self.columns.values(), self.rest or NOTHING])

    @property
    def shares_cells(self) -> bool:
        return any(frame.base or frame.is_viewed for frame in (self, *self.aliases))

    def spells(self, name: str) -> bool:
        """Whether a column of that name in any case has it in this one. To pandas that matters."""
        return self.spelt.get(name.casefold(), name.casefold()) == name

    def but(self, columns: Mapping[str, Flow] | None = None, rows: Rows | None = None) -> "Frame":
        kept = self.columns if columns is None else columns
        result = Frame(dict(kept), rows or self.rows, self.rest, dict(self.spelt))
        result.is_polars, result.is_whole = self.is_polars, self.is_whole
        return result

    def copy(self) -> "Frame":
        return replace(self.but(), query=self.query)

    def in_polars(self) -> "Frame":
        """As a Polars frame, which has no index."""
        rows = self.rows if self.is_polars else self.rows.indexed_by({})
        return replace(self.copy(), rows=rows, is_polars=True)

    def kept_by(self, flow: Flow) -> "Frame":
        return self.but(rows=self.rows.changed_by(flow))

    def labels(self, line: int) -> Labels:
        return Labels.of(self.rows, line)

    def as_series(self, line: int) -> Series:
        return Series(used(mixed(self.every_column), "select", line), self.rows)

    def view(self, rows: Rows | None = None) -> "Frame":
        return replace(self.but(rows=rows), base=self.base or self)

    def with_column(self, name: str, flow: Flow) -> "Frame":
        key, result = name.casefold(), self.but()
        if key in self.columns and not self.spells(name):  # two columns that differ only in case
            result.rest = self.columns[key] | flow | (self.rest or NOTHING)
        result.columns[key], result.spelt[key] = flow, name
        return result

    def become(self, other: "Frame", surely: bool) -> None:
        """A change in place, which on some paths may not happen."""
        for frame in dict.fromkeys([self, *self.aliases]):
            after = other if surely and frame is self else one_of([frame, other])
            frame.columns, frame.rows = after.columns, after.rows
            frame.rest, frame.spelt, frame.query = after.rest, after.spelt, None


def stacked(frames: list[Frame]) -> Frame:
    """A frame that stands for any of them, or for all their rows together."""
    rests = [frame.rest for frame in frames if frame.rest is not None]
    columns = by_name(frame.columns for frame in frames)
    spelt = {key: name for frame in frames for key, name in frame.spelt.items()}
    for frame in frames:
        named = frame.columns.keys() & frame.spelt.keys()
        rests += (columns[key] for key in named if frame.spelt[key] != spelt[key])
    rows, rest = any_rows(f.rows for f in frames), merged(rests) if rests else None
    is_polars, is_whole = all(f.is_polars for f in frames), any(f.is_whole for f in frames)
    return Frame(columns, rows, rest, spelt, is_polars=is_polars, is_whole=is_whole)


def one_of(frames: list[Frame]) -> Frame:
    """As `stacked`, where two paths meet. A column of only one of them may not be there."""
    result = stacked(frames)
    if any(frame.columns.keys() != result.columns.keys() for frame in frames):
        result.rest = result.rest or NOTHING
    return result


def any_rows(candidates: Iterable[Rows]) -> Rows:
    first, *others = rows = list(dict.fromkeys(candidates))
    if not others:
        return first
    flow, order = merged(r.flow for r in rows), merged(r.order for r in rows)
    return Rows(flow, order, by_name(r.index for r in rows), by_name(r.given for r in rows))


@dataclass(frozen=True)
class Grouped:
    frame: Frame
    keys: Mapping[str, Flow]
    as_index: bool
    named: list[str]  # the keys that are its own columns
    chosen: str | list[str] | None = None


class Column(NamedTuple):
    """One of the columns that a Polars expression gives."""

    name: str | None  # None if it is not known
    flow: Flow
    reshapes: bool = False  # its values decide how long it is
    is_unsure: bool = False  # it may not be there
    is_root: bool = False  # it has the name of the one column that it began as
    length: Flow = NOTHING  # of the series from outside the frame, which have lengths of their own


@dataclass(frozen=True, eq=False)
class Expression:
    """A Polars expression, which has columns once it is given a frame."""

    on: Callable[[Frame, "Call"], list[Column]]
    is_many: bool = False  # it may give any number of columns
    is_selector: bool = False  # for which operators are those of sets
    namespace: str = ""  # such as `str`, or `when` until its first `then`
    excluded: tuple[Value, ...] | None = None  # set if it is `pl.all()` less these, and no more


@dataclass(frozen=True, eq=False)
class Deferred:
    """An expression with `pd.col` in it, which has a value once it is given a frame."""

    on: Callable[[Frame], Value]


def deferring(work: Callable[..., Value], *values: Value) -> Value:
    """The result of `work` on those values, put off for as long as any of them is."""
    if not any(isinstance(value, Deferred) for value in values):
        return work(*values)
    return Deferred(lambda f: work(*(v.on(f) if isinstance(v, Deferred) else v for v in values)))
