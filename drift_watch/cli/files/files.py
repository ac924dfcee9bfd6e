"""`drift-watch profile`, `scan` and `compare`: try it on a file, with no config and no Dagster."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drift_watch.cli import options
from drift_watch.cli.files import file_options as option

if TYPE_CHECKING:
    from drift_watch.monitoring.detection.finding import Evaluation, PeriodProfile
    from drift_watch.monitoring.meaning.history import MeaningReview

_DAY = ["%Y-%m-%d"]


def profile(
    file: option.File,
    sensitive: option.Sensitive = None,
    table: option.TableOption = None,
    dates: option.Dates = None,
    decimal: option.Decimal = None,
    encoding: option.Encoding = None,
    text: option.TextOption = None,
    null: option.Null = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Describe each column of a file."""
    from drift_watch.cli.files import file_reports
    from drift_watch.cli.files.file_session import FileSession
    from drift_watch.cli.output import print_json

    with FileSession(table, dates, decimal, encoding, text, null, sensitive) as session:
        result = session.profile(file, comparable=False)
        session.require_columns(result.columns)
    if as_json:
        print_json(result.model_dump(mode="json", exclude_none=True))
    else:
        file_reports.print_profile(file, result)


def scan(
    file: option.File,
    partition_by: Annotated[
        str, typer.Option(metavar="COLUMN", help="The date or time to cut it by.")
    ],
    period: Annotated[
        option.GrainChoice, typer.Option(help="The length of a partition.")
    ] = option.GrainChoice.day,
    timezone: Annotated[
        str, typer.Option(help="Where partitions begin, for times with an offset.")
    ] = "UTC",
    country: Annotated[
        str | None, typer.Option(metavar="CODE", help="Expect its public holidays: US, GB-SCT.")
    ] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=_DAY, help="The first day to read.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(formats=_DAY, help="The last day to read.")
    ] = None,
    late_hours: Annotated[
        float, typer.Option(min=0, max=100_000, help="How late rows may still arrive.")
    ] = 0,
    sensitivity: option.SensitivityOption = option.SensitivityChoice.normal,
    mute: option.Mute = None,
    sensitive: option.Sensitive = None,
    suggest_patterns: Annotated[
        bool,
        typer.Option("--suggest-patterns", help="Print the patterns in its history, as config."),
    ] = False,
    meanings: option.Meanings = None,
    fail_on_drift: option.FailOnDrift = False,
    table: option.TableOption = None,
    dates: option.Dates = None,
    decimal: option.Decimal = None,
    encoding: option.Encoding = None,
    text: option.TextOption = None,
    null: option.Null = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Judge each day of a file against the days before it."""
    from drift_watch.cli.files import file_reports
    from drift_watch.cli.files.file_session import FileSession, tuning_from
    from drift_watch.cli.output import print_json
    from drift_watch.core.periods import GrainCalendar
    from drift_watch.monitoring.detection.calendar.suggest import suggested_patterns
    from drift_watch.monitoring.detection.detect import judge_all
    from drift_watch.monitoring.file_history import PeriodCut

    tuning = tuning_from(sensitivity, mute, country)
    calendar = GrainCalendar(period.value, timezone)
    cut = PeriodCut(
        partition_by,
        calendar,
        since and since.date(),
        until and until.date(),
        timedelta(hours=late_hours),
    )
    with FileSession(table, dates, decimal, encoding, text, null, sensitive) as session:
        runs, untimed = session.history(file, cut)
        session.require_columns(runs[0].profile.columns if runs else (), mute)
        session.status(f"Judging {len(runs):,} partitions")
        judgements = judge_all(runs, tuning)
    review = _review(meanings, session.name_of(file), runs, judgements) if meanings else None
    patterns = suggested_patterns(runs, country) if suggest_patterns else None
    if as_json:
        print_json(file_reports.scan_json(runs, judgements, untimed, patterns, review))
    elif patterns is not None:
        file_reports.print_patterns(patterns, country)
    else:
        file_reports.print_scan(
            file, period.value, runs, judgements, review, has_country=bool(country)
        )
    is_found = any(j.findings for j in judgements) or bool(review and any(review.conflicts))
    raise typer.Exit(int(fail_on_drift and is_found))


def compare(
    before: option.File,
    after: option.File,
    sensitivity: option.SensitivityOption = option.SensitivityChoice.normal,
    mute: option.Mute = None,
    sensitive: option.Sensitive = None,
    meanings: option.Meanings = None,
    fail_on_drift: option.FailOnDrift = False,
    table: option.TableOption = None,
    dates: option.Dates = None,
    decimal: option.Decimal = None,
    encoding: option.Encoding = None,
    text: option.TextOption = None,
    null: option.Null = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Say what differs between two files by more than chance."""
    from drift_watch.cli.files import file_reports
    from drift_watch.cli.files.file_session import FileSession, tuning_from
    from drift_watch.cli.output import print_json
    from drift_watch.core.periods import Period, now
    from drift_watch.monitoring.detection.detect import compare_tables
    from drift_watch.monitoring.detection.finding import Evaluation, PeriodProfile

    with FileSession(table, dates, decimal, encoding, text, null, sensitive) as session:
        first, second = (session.profile(file, comparable=True) for file in (before, after))
        session.require_columns([*first.columns, *second.columns], mute)
    findings = compare_tables(first, second, tuning_from(sensitivity, mute, None))
    runs = [
        PeriodProfile(period=Period.snapshot(now()), profile=profile) for profile in (first, second)
    ]
    judgements = [Evaluation(), Evaluation(findings=findings)]
    review = _review(meanings, session.name_of(before), runs, judgements) if meanings else None
    if as_json:
        print_json(file_reports.comparison_json(findings, review))
    else:
        file_reports.print_comparison(findings, review)
    raise typer.Exit(int(fail_on_drift and bool(findings or (review and any(review.conflicts)))))


def _review(
    meanings: Path, table: str, runs: "Sequence[PeriodProfile]", judgements: "Sequence[Evaluation]"
) -> "MeaningReview":
    from drift_watch.cli.files.meanings_file import read_meanings
    from drift_watch.monitoring.meaning.history import review

    columns = {name for run in runs for name in run.profile.columns}
    return review(read_meanings(meanings, table, columns), runs, judgements)
