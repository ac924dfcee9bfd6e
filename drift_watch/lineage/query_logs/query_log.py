"""Read a query log: the generic form, Snowflake's export, or Postgres's CSV log."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from drift_watch.core.errors import DriftWatchError, describe
from drift_watch.core.wording import plural
from drift_watch.warehouse.files.delimited import DELIMITERS, DelimitedFile
from drift_watch.warehouse.files.layout import NumberedRow
from drift_watch.warehouse.files.options import MAX_LINE_CHARACTERS, ReadOptions

_NEEDED = ("start_time", "user_name", "query_text")
_TAG = "query_tag"
_HEADER_WITHIN = 20  # lines
_POSTGRES_START = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} [\w+-]+")
_POSTGRES_WIDTH = 23  # the fewest columns that any version writes
_STATEMENT = re.compile(r"(?:duration: [\d.]+ ms\s+)?(?:statement|execute (?!fetch )[^:]*): ")
_PARAMETER = re.compile(r"\$(\d+) = ('(?:[^']|'')*'|NULL)")
_TIME = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)(?:[ T](\d\d?):(\d\d)(?::(\d\d))?(?:\.\d+)?)?(.*)")
_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)?")


class Query(NamedTuple):
    """One statement in a query log, with who ran it and when."""

    at: datetime  # in UTC, without an offset
    user: str
    text: str
    tag: str


def queries_in(
    files: Sequence[Path], options: ReadOptions, database: str | None = None
) -> Iterator[Query]:
    """`database` is the table's. A Postgres log has the statements of all a server's databases."""
    databases = Counter[str]()
    for path in files:
        if _is_parquet(path):
            yield from _of_parquet(path)
            continue
        for query, of in _of_text(path, options):
            databases.update([of] if of else [])
            if not (of and database) or of == database.casefold():
                yield query
    _explain_databases(databases, database and database.casefold(), options)


def _explain_databases(databases: Counter[str], own: str | None, options: ReadOptions) -> None:
    others = sorted(databases.keys() - {own})
    listed = ", ".join(others[:20]) + " and more" * (len(others) > 20)
    if own and others and own not in databases:
        problem = f"The Postgres log has no statements for the database {own!r}, only for {listed}."
        raise DriftWatchError(problem)
    if own and others:
        count = databases.total() - databases[own]
        options.notify(
            f"The table is in the database {own}, so the log's statements in {listed} are left"
            f" out: {count:,} of {databases.total():,}."
        )
    elif len(others) > 1:
        options.notify(
            f"The Postgres log covers the databases {listed}, and the table's database is not"
            " known. All are counted, so a reader may be using another table with the same name."
            " To count one, name the table as DATABASE.SCHEMA.TABLE."
        )


def _is_parquet(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(4) == b"PAR1"
    return False


def _of_parquet(path: Path) -> Iterator[Query]:
    import pyarrow
    import pyarrow.parquet

    def values(column: Any) -> Any:
        if pyarrow.types.is_timestamp(column.type):  # stored in UTC, whatever its zone
            column = column.cast(pyarrow.timestamp("us"), safe=False)
        return column.to_pylist()

    try:
        file = pyarrow.parquet.ParquetFile(path)
        names = file.schema_arrow.names
        wanted = [names[n] for n in _positions(path, names)]
        rows = (
            row
            for batch in file.iter_batches(2000, columns=wanted)
            for row in zip(*(values(batch.column(name)) for name in wanted), strict=True)
        )
        for number, (at, user, text, *tag) in enumerate(rows, start=1):
            moment, label = _time(at, path, f"row {number}"), str((any(tag) and tag[0]) or "")
            yield Query(moment, str(user or "").strip(), str(text or ""), label)
    except pyarrow.ArrowException as error:
        raise DriftWatchError(f"{path}: cannot be read. {describe(error)}") from None


def _of_text(path: Path, options: ReadOptions) -> Iterator[tuple[Query, str]]:
    """Each with the database that it is confined to, if any."""
    file = DelimitedFile(path, options, _delimiter, MAX_LINE_CHARACTERS, skips_spaces=True)
    records = (record for record in file if any(map(str.strip, record[1])))
    if not (head := list(islice(records, _HEADER_WITHIN))):
        raise DriftWatchError(f"{path}: it is empty.")
    if _POSTGRES_START.fullmatch(head[0][1][0]) and len(head[0][1]) > len(_NEEDED) + 1:
        return _of_postgres(path, chain(head, records))
    above = next((n for n, (_, cells) in enumerate(head) if "query_text" in map(_key, cells)), 0)
    queries = _of_generic(path, head[above][1], chain(head[above + 1 :], records))
    return ((query, "") for query in queries)


def _delimiter(head: list[str]) -> str:
    """By the header alone, as SQL is full of commas and semicolons."""
    if not head or _POSTGRES_START.match(head[0]):
        return ","
    header = next((line for line in head if "query_text" in _key(line)), head[0])
    return max(DELIMITERS, key=header.count)


def _of_generic(path: Path, header: list[str], records: Iterable[NumberedRow]) -> Iterator[Query]:
    at, user, text, *tag = _positions(path, header)
    width = max(n for n, name in enumerate(header, start=1) if name.strip())
    needed = max(at, user, text) + 1
    for line, cells in records:
        if cells == header:  # logs get joined
            continue
        if len(cells) < needed or any(cells[width:]):
            raise DriftWatchError(
                f"{path}, line {line}: it has {plural(len(cells), 'field')},"
                f" but the header has {width}."
            )
        label = cells[tag[0]] if tag and tag[0] < len(cells) else ""
        yield Query(_time(cells[at], path, f"line {line}"), cells[user].strip(), cells[text], label)


def _of_postgres(path: Path, records: Iterable[NumberedRow]) -> Iterator[tuple[Query, str]]:
    for line, cells in records:
        if len(cells) < _POSTGRES_WIDTH:
            raise DriftWatchError(f"{path}, line {line}: this Postgres log row is incomplete.")
        message, detail, application = cells[13], cells[14], cells[22]
        if start := _STATEMENT.match(message):
            text = _filled_in(message[start.end() :], detail)
            at = _time(cells[0], path, f"line {line}")
            yield Query(at, cells[1], text, application), cells[2].casefold()


def _filled_in(text: str, detail: str) -> str:
    values = dict(_PARAMETER.findall(detail))
    return re.sub(r"\$(\d+)", lambda m: values.get(m[1], m[0]), text) if values else text


def _key(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def _positions(path: Path, names: Sequence[str]) -> list[int]:
    keys = [_key(name) for name in names]
    if missing := [name for name in _NEEDED if name not in keys]:
        raise DriftWatchError(
            f"{path}: it has no column {', '.join(missing)}. A query log is CSV or Parquet with"
            f" {', '.join(_NEEDED)}; or Postgres's csvlog."
        )
    if twice := [name for name in (*_NEEDED, _TAG) if keys.count(name) > 1]:
        raise DriftWatchError(f"{path}: two columns are called {twice[0]!r}. Rename one.")
    return [keys.index(name) for name in (*_NEEDED, _TAG) if name in keys]


def _time(given: object, path: Path, place: str) -> datetime:
    with suppress(ValueError, OverflowError):
        if isinstance(given, datetime):
            return given
        text = given.isoformat() if isinstance(given, date) else str(given).strip()
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _written_otherwise(text)
        if 1970 < moment.year < 9000:
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    problem = f"{path}, {place}: {str(given)[:40]!r} is not a time like 2026-03-20 06:00:00."
    raise DriftWatchError(problem)


def _written_otherwise(text: str) -> datetime:
    """A zone's abbreviation is ambiguous, so such a time stays local: hours off, at most."""
    parts = _TIME.fullmatch(text)
    zone = parts[7].strip() if parts else ""
    offset = _OFFSET.fullmatch(zone)
    if not parts or (zone and not offset and (not zone.isalpha() or zone.upper() in ("AM", "PM"))):
        raise ValueError(text)
    year, month, day, hour, minute, second = (int(part or 0) for part in parts.groups()[:6])
    moment = datetime(year, month, day, hour, minute, second)
    if not offset:
        return moment
    ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
    return moment - ahead if offset[1] == "+" else moment + ahead
