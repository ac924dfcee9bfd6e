"""`drift-watch profile`, `scan` and `compare`: try it on a file, with no config and no Dagster."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from drift_watch.cli import options
from drift_watch.cli.output import print_json
from drift_watch.core.wording import plural

if TYPE_CHECKING:
    from drift_watch.monitoring.detection.finding import Sensitivity, Tuning

_Grain = Literal["hour", "day", "week", "month"]
_DAY = ["%Y-%m-%d"]


def profile(
    file: options.File,
    sensitive: options.Sensitive = None,
    table: options.TableOption = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    text: options.TextOption = None,
    null: options.Null = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Describe each column of a file."""
    from drift_watch.cli.files import file_reports
    from drift_watch.cli.files.file_session import FileSession

    with FileSession(table, dates, decimal, encoding, text, null, sensitive) as session:
        result = session.profile(file, comparable=False)
        session.require_columns(result.columns)
    if as_json:
        print_json(result.model_dump(mode="json", exclude_none=True))
    else:
        file_reports.print_profile(file, result)


def scan(
    file: options.File,
    partition_by: Annotated[str, Option(metavar="COLUMN", help="The time column to split by.")],
    period: Annotated[_Grain, Option(help="The length of a partition.")] = "day",
    timezone: Annotated[str, Option(help="The time zone, for times that have an offset.")] = "UTC",
    country: Annotated[
        str | None, Option(metavar="CODE", help="Allow for this country's holidays: US, GB-SCT.")
    ] = None,
    since: Annotated[datetime | None, Option(formats=_DAY, help="The first day to read.")] = None,
    until: Annotated[datetime | None, Option(formats=_DAY, help="The last day to read.")] = None,
    late_hours: Annotated[float, Option(min=0, max=100_000, help="How late rows may arrive.")] = 0,
    segment_by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Check each value of this column separately. Repeatable."),
    ] = None,
    sensitivity: options.SensitivityOption = "normal",
    mute: options.Mute = None,
    sensitive: options.Sensitive = None,
    suggest_patterns: Annotated[
        bool, Option("--suggest-patterns", help="Print the file's recurring patterns, as config.")
    ] = False,
    meanings: options.Meanings = None,
    fail_on_drift: options.FailOnDrift = False,
    table: options.TableOption = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    text: options.TextOption = None,
    null: options.Null = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Compare each day of a file with the days before it."""
    from drift_watch.cli.files import file_reports
    from drift_watch.cli.files.file_session import FileSession
    from drift_watch.cli.files.meanings_file import review_meanings
    from drift_watch.core.periods import GrainCalendar
    from drift_watch.monitoring.detection.calendar.suggest import suggested_patterns
    from drift_watch.monitoring.detection.detect import evaluate_all
    from drift_watch.monitoring.file_history import PeriodCut

    tuning = _tuning(sensitivity, mute, country)
    first, last = since and since.date(), until and until.date()
    calendar = GrainCalendar(period, timezone)
    cut = PeriodCut(
        partition_by, calendar, first, last, timedelta(hours=late_hours), segment_by or ()
    )
    with FileSession(table, dates, decimal, encoding, text, null, sensitive) as session:
        periods, untimed = session.history(file, cut)
        named = [*(mute or ()), *cut.segment_by]
        session.require_columns(periods[0].profile.columns if periods else (), named)
        session.status(f"Evaluating {plural(len(periods), 'partition')}")
        evaluations = evaluate_all(periods, tuning)
    review = review_meanings(meanings, session.name_of(file), periods, evaluations)
    result = file_reports.FileScan(periods, evaluations, review)
    patterns = suggested_patterns(periods, country) if suggest_patterns else None
    if as_json:
        print_json(file_reports.scan_json(result, untimed, patterns))
    elif patterns is not None:
        file_reports.print_patterns(patterns, country)
    else:
        file_reports.print_scan(file, period, result, country)
    is_found = any(e.findings for e in evaluations) or bool(review and any(review.conflicts))
    raise Exit(int(fail_on_drift and is_found))


def compare(
    before: options.File,
    after: options.File,
    sensitivity: options.SensitivityOption = "normal",
    mute: options.Mute = None,
    sensitive: options.Sensitive = None,
    meanings: options.Meanings = None,
    fail_on_drift: options.FailOnDrift = False,
    table: options.TableOption = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    text: options.TextOption = None,
    null: options.Null = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Say what differs between two files by more than chance."""
    from drift_watch.cli.files import file_reports
    from drift_watch.cli.files.file_session import FileSession
    from drift_watch.cli.files.meanings_file import review_meanings
    from drift_watch.core.periods import Period, now
    from drift_watch.monitoring.detection.detect import compare_tables
    from drift_watch.monitoring.detection.finding import Evaluation, PeriodProfile

    with FileSession(table, dates, decimal, encoding, text, null, sensitive) as session:
        first, second = (session.profile(file, comparable=True) for file in (before, after))
        session.require_columns([*first.columns, *second.columns], mute)
    findings = compare_tables(first, second, _tuning(sensitivity, mute, None))
    periods = [PeriodProfile(period=Period.snapshot(now()), profile=p) for p in (first, second)]
    evaluations = [Evaluation(), Evaluation(findings=findings)]
    review = review_meanings(meanings, session.name_of(before), periods, evaluations)
    if as_json:
        print_json(file_reports.comparison_json(findings, review))
    else:
        file_reports.print_comparison(findings, review)
    raise Exit(int(fail_on_drift and bool(findings or (review and any(review.conflicts)))))


def _tuning(sensitivity: "Sensitivity", muted: list[str] | None, country: str | None) -> "Tuning":
    from drift_watch.monitoring.detection.calendar.public_holidays import check_country
    from drift_watch.monitoring.detection.finding import EVERY_KIND, Tuning

    if country:
        check_country(country)
    return Tuning(sensitivity, country, muted_by_column=dict.fromkeys(muted or (), EVERY_KIND))
