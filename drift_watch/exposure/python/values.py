"""What a variable may hold. Data is described by what can change it; constants are themselves."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from drift_watch.exposure.logic import Flow, Use
from drift_watch.exposure.python.known import ignores_index, is_pure
from drift_watch.exposure.sql.relation import (
    NOTHING,
    NotUnderstoodError,
    UnseenInputError,
    by_name,
    merged,
    mixed,
    used,
)
from drift_watch.exposure.sql.tables import HOLE

Value = object
PLACE = "{file}:"  # in a reason, until its file is known
MEND = "Declare the columns that it uses."
OUTSIDE_HOLE = f"{HOLE}_outside"  # in a Text, a part that comes from code that is not read


def lost(what: str, line: int, *, may_read_any_table: bool = False) -> NotUnderstoodError:
    """`what` ends the sentence "it cannot be followed at this line, where it ..."."""
    error = UnseenInputError if may_read_any_table else NotUnderstoodError
    return error(f"it cannot be followed at {PLACE}{line}, where it {what}", MEND)


class Text(str):
    """A string, with the stretches of source lines that it was put together from."""

    spans: tuple[tuple[int, int], ...] = ()
    inserted: tuple[Value, ...] = ()  # what stands in its holes

    @classmethod
    def of(
        cls, text: str, spans: Iterable[tuple[int, int]], inserted: Iterable[Value] = ()
    ) -> "Text":
        made = cls(text)
        made.spans, made.inserted = tuple(dict.fromkeys(spans)), tuple(inserted)
        return made


@dataclass(frozen=True, eq=False)
class Plain:
    """A value that is known only when the asset runs, such as a setting or a partition's key."""

    parts: tuple[Value, ...] = ()  # that it was made from, and that could yet prove to be data


class TextSet(Plain):
    """A set of the texts that are its parts. Their order is known only when the asset runs."""


UNKNOWN = Plain()
GAP = Plain()  # among the items of a list or the keys of a dict: some of them may not be there


@dataclass(frozen=True)
class Outside:
    """Something whose code is not read: a module, a resource, a global. It may hold any data."""

    name: str  # dotted, from its import or its parameter
    is_library: bool = False  # so that its name says what it is

    @property
    def is_pure(self) -> bool:
        return self.is_library and is_pure(self.name)


@dataclass(frozen=True, eq=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    closure: Mapping[str, Value]
    defaults: Mapping[str, Value]
    bound: tuple[Value, ...] = ()  # `self`, if it is a method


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

    def aligned_to(self, rows: Rows) -> Flow:
        if rows is self.rows:
            return self.flow
        meeting = self.rows.alignment | (rows.alignment - rows.flow) | lined_up([rows, self.rows])
        return mixed(self.flow) | meeting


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

    def flow_of(self, name: str, line: int) -> Flow:
        key = name.casefold()
        if key not in self.columns and key not in self.rows.index and self.rest is None:
            raise lost(f"uses a column, {name}, that its frame is not seen to have", line)
        self.spelt.setdefault(key, name)
        flows = (self.columns.get(key), self.rows.index.get(key), self.rest)
        return merged(filter(None, flows))

    def column(self, name: str, line: int) -> Series:
        here = (m._replace(line=line) if m.use == "select" else m for m in self.flow_of(name, line))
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
        return Frame(dict(kept), rows or self.rows, self.rest, dict(self.spelt))

    def view(self, rows: Rows | None = None) -> "Frame":
        return replace(self.but(rows=rows), base=self.base or self)

    def with_column(self, name: str, flow: Flow) -> "Frame":
        key, result = name.casefold(), self.but()
        if key in self.columns and not self.spells(name):  # two columns that we cannot keep apart
            result.rest = self.columns[key] | flow | (self.rest or NOTHING)
        result.columns[key], result.spelt[key] = flow, name
        return result

    def become(self, other: "Frame", surely: bool) -> None:
        """A change in place, which on some paths may not happen."""
        for frame in dict.fromkeys([self, *self.aliases]):
            after = other if surely and frame is self else stacked([frame, other])
            frame.columns, frame.rows = after.columns, after.rows
            frame.rest, frame.spelt = after.rest, after.spelt


def stacked(frames: list[Frame]) -> Frame:
    """A frame that stands for any of them, or for all their rows together."""
    rests = [frame.rest for frame in frames if frame.rest is not None]
    columns = by_name(frame.columns for frame in frames)
    spelt = {key: name for frame in frames for key, name in frame.spelt.items()}
    rests += (
        columns[key]
        for frame in frames
        for key in frame.columns.keys() & frame.spelt.keys()
        if frame.spelt[key] != spelt[key]
    )
    return Frame(columns, any_rows(f.rows for f in frames), merged(rests) if rests else None, spelt)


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


@dataclass(frozen=True, eq=False)
class Deferred:
    """An expression with `pd.col` in it, which has a value once it is given a frame."""

    on: Callable[[Frame], Value]


def deferring(work: Callable[..., Value], *values: Value) -> Value:
    """The result of `work` on those values, put off for as long as any of them is."""
    if not any(isinstance(value, Deferred) for value in values):
        return work(*values)
    return Deferred(lambda f: work(*(v.on(f) if isinstance(v, Deferred) else v for v in values)))


@dataclass(eq=False)
class Connection:
    """To a database. It is also its own cursor."""

    result: Frame | None = None  # of its latest query
    queries: int = 0


@dataclass(frozen=True, eq=False)
class Table:
    """Data that is not a pandas frame: the result of a query, or an input of another type."""

    frame: Frame
    kind: str  # in words
    connection: Connection | None = None  # whose later queries may take its place
    queries: int = 0  # that the connection had run

    @property
    def contents(self) -> Frame:
        if self.connection and self.connection.result and self.connection.queries > self.queries:
            return stacked([self.frame, self.connection.result])
        return self.frame.but()


def is_plain_text(value: Value) -> bool:
    return isinstance(value, str) and HOLE not in value


def texts_among(value: Value) -> list[Value] | None:
    """Those of a list or a set that holds nothing else."""
    items = list(value.parts) if isinstance(value, TextSet) else value
    return items if isinstance(items, list) and all(map(is_plain_text, items)) else None


def names_in(value: Value, line: int) -> list[str]:
    names = list(value) if isinstance(value, list) else [value]
    if not all(map(is_plain_text, names)):
        raise lost("chooses columns by names that are not written in its code", line)
    return names


def line_of(name: str, fallback: int) -> int:
    """Where the name was written, if that is in the statement that uses it."""
    spans = name.spans if isinstance(name, Text) else ()
    return spans[0][0] if spans and spans[0][0] > fallback else fallback


def parts_of(values: Iterable[Value]) -> Iterator[Value]:
    """All that they hold or were made from, other than constants."""
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, list | dict):
            pending += [*value, *value.values()] if isinstance(value, dict) else value
        elif isinstance(value, slice):
            pending += [value.start, value.stop, value.step]
        elif isinstance(value, Text | Plain):
            pending += value.inserted if isinstance(value, Text) else value.parts
        elif not isinstance(value, str | bytes | int | float | complex | None):
            yield value


def is_data(*values: Value) -> bool:
    return any(isinstance(p, Frame | Series | Grouped | Table) for p in parts_of(values))


def series_in(values: Iterable[Value], line: int) -> list[Series]:
    """The data in them. Every value that is worked with passes here, or is refused."""
    found = []
    for part in parts_of(values):
        if isinstance(part, Series):
            found.append(part)
        elif not (isinstance(part, Outside) and part.is_pure):
            raise unusable(part, line)
    return found


def unusable(value: Value, line: int) -> NotUnderstoodError:
    if isinstance(value, Outside):
        return lost(f"uses {value.name}, which may hold data that is not seen", line)
    kinds = {
        Frame: "a whole frame",
        Series: "a column",
        Grouped: "groups",
        Function: "a function",
        Deferred: "pd.col()",
        Connection: "a connection",
    }
    kind = value.kind if isinstance(value, Table) else kinds.get(type(value), "a value")
    return lost(f"uses {kind} in a way that is not understood", line)


def combined(values: Iterable[Value], line: int) -> Series:
    """The result of working on them row by row."""
    parts = series_in(values, line)
    rows = any_rows([part.rows for part in parts] or [Rows()])
    if any(part.rows is not rows for part in parts):  # they are lined up by their index
        meeting = (rows.alignment - rows.flow) | lined_up(part.rows for part in parts)
        rows = rows.changed_by(used(meeting, "join", line))
    is_one = all(part.is_one or not part.rows.levels for part in parts)
    return Series(mixed(merged(part.flow for part in parts)), rows, is_one=is_one)


def digested(values: Iterable[Value], use: Use, line: int) -> Series:
    """The result of doing anything at all with them, short of reading an input's index."""
    parts = series_in(values, line)
    flow = used(mixed(merged(part.flow for part in parts)), use, line)
    flow |= merged(part.rows.alignment for part in parts)
    return Series(flow, Rows(flow))


def with_its_index(values: list[Value], line: int) -> Series:
    """As `digested`, for a result that has the index of the columns that it was made from."""
    result = digested(values, "select", line)
    given = by_name(part.rows.given for part in series_in(values, line))
    return replace(result, rows=replace(result.rows, given=given))


def many_values(values: list[Value], line: int) -> Series:
    """What an aggregate gives its function: a column or a group of it, and not one value."""
    flow = digested(values, "aggregate", line).flow
    return Series(flow, Rows(flow, given=with_its_index(values, line).rows.given))


def may_read_index(functions: Value) -> bool:
    """Whether a library's function among them, given a column, may use more than its values."""
    names = (part.name for part in parts_of([functions]) if isinstance(part, Outside))
    return not all(map(ignores_index, names))


class Fixed(list[Value]):
    """A tuple."""


def made_from(values: list[Value], line: int) -> Value:
    """The result of an operation that depends on nothing but those values."""
    return combined(values, line) if is_data(values) else Plain(tuple(values))


def as_series(frame: Frame, line: int) -> Series:
    return Series(used(mixed(frame.every_column), "select", line), frame.rows)


def either(one: Value, other: Value, line: int) -> Value:
    """What a variable holds where two paths meet."""
    is_constant = is_plain_text(one) or isinstance(one, int | Outside | None)
    if one is other or (is_constant and one == other):
        return one
    frames = [value for value in (one, other) if isinstance(value, Frame)]
    if len(frames) == 2:
        result = stacked(frames)
        result.aliases = list(dict.fromkeys(a for f in frames for a in (f, *f.aliases)))
        for frame in result.aliases:
            frame.aliases.append(result)
        return result
    given = other if one is None else one if other is None else None
    if isinstance(given, Frame | Series | Table | Connection):
        return given
    if isinstance(one, Table) and isinstance(other, Table) and one.connection is other.connection:
        frame = stacked([one.contents, other.contents])
        return replace(one, frame=frame, queries=max(one.queries, other.queries))
    if isinstance(one, Series) and isinstance(other, Series):
        return combined([one, other], line)
    return Plain((one, other))
