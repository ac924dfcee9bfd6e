"""`drift-watch annotate`: mark days as expected events or incidents."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from drift_watch.cli import options
from drift_watch.cli.deployment import open_deployment
from drift_watch.cli.output import print_json, print_table
from drift_watch.core.errors import DriftWatchError, unknown

if TYPE_CHECKING:
    from drift_watch.core.state.store import Transaction
    from drift_watch.monitoring.annotations import Annotation

_LONGEST_DAYS = 366
_Kind = Literal["expected", "incident"]


def annotate(
    table: Annotated[str | None, Argument(help="A watched table.")] = None,
    days: Annotated[
        str | None, Argument(help="Such as 2026-01-13, or 2026-01-13..2026-01-15.")
    ] = None,
    kind: Annotated[_Kind | None, Argument(help="A known event, or a defect.")] = None,
    note: Annotated[str, Option(help="What happened.")] = "",
    column: Annotated[list[str] | None, Option(help="Annotate only this column.")] = None,
    file: Annotated[
        str | None, Option(help="Add each row of a file with the columns day,kind,note.")
    ] = None,
    remove: Annotated[int | None, Option(metavar="ID", help="Remove this annotation.")] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Mark days as expected events or incidents. With no days, list those that are marked."""
    from drift_watch.monitoring import annotations

    new = _given(days, kind, note, file)
    with open_deployment(config).store.write() as tx:
        if table or new:
            _require_known(tx, table or "", column or [])
        subject = {"table": table, "columns": tuple(column or ())}
        for each in new:
            annotations.annotate(tx, each.model_copy(update=subject))
        if remove is not None:
            known = {each.id: each for each in annotations.annotations_of(tx, table)}
            if remove not in known or known[remove].incident:
                why = "comes from an incident's answer" if remove in known else "does not exist"
                raise DriftWatchError(f"Annotation {remove} {why}.")
            annotations.remove_annotation(tx, known[remove])
        found = sorted(annotations.annotations_of(tx, table), key=lambda a: (a.table, a.first))
    if as_json:
        print_json({"annotations": [each.model_dump(mode="json") for each in found]})
        return
    rows = []
    for each in found:
        span = each.first if each.first == each.last else f"{each.first}..{each.last}"
        about = ", ".join(name or "rows" for name in each.columns)
        text = f"Incident {each.incident}: {each.note}" if each.incident else each.note
        rows.append((each.id, each.table, span, each.kind, about, text))
    print_table(("id", "table", "days", "kind", "about", "note"), rows, "No annotations.")


def _given(days: str | None, kind: _Kind | None, note: str, file: str | None) -> "list[Annotation]":
    from drift_watch.core.periods import parse_time
    from drift_watch.monitoring.annotations import Annotation

    if bool(days) != bool(kind) or (days and file):
        raise DriftWatchError("Give TABLE DAYS and expected or incident; or TABLE --file FILE.")
    if file:
        from drift_watch.cli.files.file_session import FileSession
        from drift_watch.cli.reports.backtest_files import read_annotations

        with FileSession() as session:
            return read_annotations(session, file)
    if not (days and kind):
        return []
    start, _, end = days.partition("..")
    first, last = parse_time(start).date(), parse_time(end or start).date()
    if not 0 <= (last - first).days < _LONGEST_DAYS:
        raise DriftWatchError("A range must start with its earliest day, and cover a year at most.")
    return [Annotation(first=first, last=last, kind=kind, note=note)]


def _require_known(tx: "Transaction", table: str, columns: list[str]) -> None:
    from drift_watch.monitoring.metrics.history import history_of, tables_with_history

    if table not in (tables := tables_with_history(tx)):
        raise DriftWatchError(unknown("profiled table", table, tables))
    known = {key.column for key in history_of(tx, table) if key.column} if columns else set()
    for name in (name for name in columns if name not in known):
        raise DriftWatchError(f"{table}: {unknown('column', name, known)}")
