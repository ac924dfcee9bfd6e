"""Read a metric's history, or annotations, from a file with one row for each day."""

import math
from datetime import date
from typing import Any, get_args

from drift_watch.cli.files.file_session import FileSession
from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.monitoring.annotations import Annotation, AnnotationKind
from drift_watch.warehouse.adapters.duckdb import DuckDBRelation
from drift_watch.warehouse.columns import Column

MAX_ROWS = 100_000


def read_history(session: FileSession, file: str) -> dict[date, float]:
    with session.opened(file) as table:
        value = _column(table, file, "value")
        rows = _rows(table, file, value.sql)
    history: dict[date, float] = {}
    for day, given in rows:
        if given is not None and value.kind != "number":
            odd = next((v for _, v in rows if v is not None and not _is_number(v)), given)
            raise DriftWatchError(f"{file}: the value {str(odd)[:40]!r} is not a number.")
        if day in history and history[day] != given:
            raise DriftWatchError(f"{file}: {day} has two values. Give one for each day.")
        if given is not None and math.isinf(given):
            raise DriftWatchError(f"{file}: the value of {day} is infinite.")
        if given is not None and not math.isnan(given):
            history[day] = float(given)
    if not history:
        raise DriftWatchError(f"{file} has no values.")
    return history


def read_annotations(session: FileSession, file: str) -> list[Annotation]:
    with session.opened(file, text=["kind", "note"]) as table:
        note = next((c.sql for c in table.columns if c.name.casefold() == "note"), "null")
        rows = _rows(table, file, f"{_column(table, file, 'kind').sql}, {note}")
    annotations: dict[date, Annotation] = {}
    for day, given, note in rows:
        kind = str(given or "").strip().lower()
        if kind not in (kinds := get_args(AnnotationKind)):
            raise DriftWatchError(f"{file}, {day}: {unknown('kind', kind, kinds)}")
        if day in annotations and annotations[day].kind != kind:
            raise DriftWatchError(f"{file}: {day} is both expected and an incident. Keep one.")
        fields = {"first": day, "last": day, "kind": kind, "note": str(note or "")}
        annotations[day] = Annotation.model_validate(fields)
    return list(annotations.values())


def _rows(table: DuckDBRelation, file: str, others: str) -> list[tuple[Any, ...]]:
    day = _column(table, file, "day").sql
    query = f"select {day}::varchar, try_cast({day}::varchar as date), {others} from {table.sql}"
    rows = table.connection.execute(f"{query} limit {MAX_ROWS + 1}").fetchall()
    if len(rows) > MAX_ROWS:
        raise DriftWatchError(f"{file} has more than {MAX_ROWS:,} rows. Give one for each day.")
    for written, parsed, *_ in rows:
        if not isinstance(parsed, date) or not 1000 < parsed.year < 9000:
            shown = (written or "")[:40]
            raise DriftWatchError(f"{file}: {shown!r} is not a day. Write it like 2026-03-14.")
    return [row[1:] for row in rows]


def _column(table: DuckDBRelation, file: str, name: str) -> Column:
    for column in table.columns:
        if column.name.casefold() == name:
            return column
    names = ", ".join(column.name for column in table.columns[:12])
    raise DriftWatchError(f"{file} has no column {name!r}. It has: {names}.")


def _is_number(value: object) -> bool:
    try:
        return math.isfinite(float(str(value)))
    except ValueError:
        return False
