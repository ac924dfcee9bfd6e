"""Cut a file's table into periods by one of its columns, and profile them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import GrainCalendar, Window, now
from drift_watch.core.wording import plural
from drift_watch.monitoring.detection.finding import PeriodProfile
from drift_watch.warehouse.adapters.duckdb import DuckDBRelation
from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.files.inference import TextColumn
from drift_watch.warehouse.files.options import ReadOptions
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.profiling.sampled.history import ProfileHistory
from drift_watch.warehouse.profiling.sampled.segments import MOST_COLUMNS

MAX_PERIODS = 20_000
_LONG_GAP = 30
_SHORTEST_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 28 * 24}


@dataclass(frozen=True)
class PeriodCut:
    """How to cut a table into periods: by which column, and between which days."""

    column: str
    calendar: GrainCalendar
    since: date | None = None
    until: date | None = None
    lateness: timedelta = timedelta()
    segment_by: Sequence[str] = ()


def profile_by_period(
    name: str, table: DuckDBRelation, cut: PeriodCut, privacy: Privacy, options: ReadOptions
) -> tuple[list[PeriodProfile], int]:
    """A profile of each period that the rows span, and how many rows have no time."""
    if len(cut.segment_by) > MOST_COLUMNS:
        raise DriftWatchError(f"--segment-by can be given at most {MOST_COLUMNS} times.")
    column = _time_column(name, table, cut.column, options)
    first, last, untimed = table.time_range(column, cut.calendar.timezone)
    if untimed:
        left_out = f"left out {plural(untimed, 'row')} with no {cut.column}"
        options.notify(f"{name}: {left_out}, because a row needs a time to be in a period.")
    if first is None or last is None:
        return [], untimed
    zone = ZoneInfo(cut.calendar.timezone)
    start = max(first, datetime.combine(cut.since, time.min, zone)) if cut.since else first
    end = min(last, datetime.combine(cut.until, time.max, zone)) if cut.until else last
    if start > end:
        raise DriftWatchError(
            f"{name} has no rows in that range. Its rows run from {first.date()} to {last.date()}."
        )
    count = (end - start) / timedelta(hours=_SHORTEST_HOURS[cut.calendar.grain])
    if count > MAX_PERIODS or not 1000 < start.year <= end.year < 9000:
        raise DriftWatchError(
            f"{name}: {cut.column} runs from {start.date()} to {end.date()}, past the limit of"
            f" {MAX_PERIODS:,} periods. Give --since and --until, or a longer --period."
        )
    window = Window(start=start, end=end.astimezone(UTC) + timedelta(microseconds=1))
    periods = cut.calendar.periods(window)
    profiles = table.profile_periods(column, periods, privacy, ProfileHistory((), cut.segment_by))
    # The file knows only what had come when it was made, which is no earlier than its last row.
    made = min(now(), periods[-1].end) if cut.until is None else now()
    is_monthly = first != last and _is_months(table, column)
    if is_monthly and cut.calendar.grain != "month":
        options.notify(f"{name}: {cut.column} contains only months. Use --period month.")
    if periods[-1].end - end > timedelta(3) and not is_monthly:  # it stops in mid-week or mid-month
        made = min(made, end)
    results = [
        PeriodProfile(period=period, profile=profile, complete=period.end + cut.lateness <= made)
        for period, profile in zip(periods, profiles, strict=True)
    ]
    if not is_monthly or cut.calendar.grain == "month":
        _note_stray_dates(name, results, options)
    segmented = {by for profile in profiles for by in profile.segments or ()}
    for by in cut.segment_by:
        if by not in segmented:
            needed = "repeating text, booleans or whole numbers that are not personal data"
            options.notify(f"{name}: cannot segment by {by}. The column must contain {needed}.")
    return results, untimed


def _time_column(name: str, table: DuckDBRelation, wanted: str, options: ReadOptions) -> Column:
    names = [column.name for column in table.columns]
    alike = [column for column in table.columns if column.name.casefold() == wanted.casefold()]
    if not alike:
        raise DriftWatchError(f"{name}: {unknown('column', wanted, names)}")
    column = next((each for each in alike if each.name == wanted), alike[0])
    if column.kind == "time":
        return column
    as_text = f"{column.sql}::text"
    text = TextColumn(table.connection, table.sql, as_text, column.name, name, options)
    if text.is_empty:
        return Column(column.name, "DATE", expression="null::date")
    if spelling := text.time(or_numbers=True):
        return replace(table.adapter.computed(table, text.read_as(spelling)), name=column.name)
    odd = text.odd_one_out()
    problem = f"{text.shown(odd or text.first)} is not a date or a time"
    problem += " in the format of the others" if odd else ""
    raise DriftWatchError(f"{text.place}: {problem}, so the column cannot define periods.")


def _is_months(table: DuckDBRelation, column: Column) -> bool:
    other = f"select 1 from {table.sql} where {column.sql} <> date_trunc('month', {column.sql})"
    return not table.connection.execute(f"{other} limit 1").fetchall()


def _note_stray_dates(name: str, periods: list[PeriodProfile], options: ReadOptions) -> None:
    filled = [position for position, each in enumerate(periods) if each.profile.rows]
    for before, after in pairwise(filled):
        if after - before > _LONG_GAP:
            options.notify(
                f"{name} has no rows between {periods[before].period.key} and"
                f" {periods[after].period.key}. If a date is mistyped, use --since or --until."
            )
