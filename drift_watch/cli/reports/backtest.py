"""`drift-watch backtest`: replay candidate thresholds."""

from pathlib import Path
from typing import Annotated

from typer import Option

from drift_watch.cli import options
from drift_watch.cli.deployment import open_deployment
from drift_watch.cli.output import print_result, writing
from drift_watch.core.errors import DriftWatchError

_MOST_KS = 50
_LARGEST_VALUE = 1e150  # whose square is still a number
_LARGEST_K = 1000  # that a check takes


def backtest(
    history: Annotated[
        str | None,
        options.file_option(
            help="A file with the columns day,value. By default, the stored history."
        ),
    ] = None,
    annotations: Annotated[
        str | None, options.file_option(help="A file with the columns day,kind,note.")
    ] = None,
    k: Annotated[
        str, Option(metavar="LIST", help="The thresholds to try, in standard deviations.")
    ] = "2,2.5,3,4",
    days: Annotated[int, Option(min=1, max=100_000, help="How many days to replay.")] = 90,
    budget: Annotated[
        int | None, Option(min=0, help="The most alerts allowed.", show_default="6")
    ] = None,
    table: Annotated[str | None, Option(help="By default, the first watched table.")] = None,
    metric: Annotated[str, Option(help="Such as rows or mean; or all.")] = "rows",
    column: Annotated[str | None, Option(help="The metric's column.")] = None,
    detector: Annotated[
        bool, Option("--detector", help="Backtest the detector's sensitivities instead of --k.")
    ] = False,
    chart: Annotated[Path | None, options.file_option(help="Also write the chart, as SVG.")] = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Replay thresholds over past days, and count their alerts and the incidents they catch."""
    from drift_watch.cli.files.file_session import FileSession
    from drift_watch.cli.reports.backtest_files import read_annotations, read_history
    from drift_watch.cli.reports.backtest_run import StoredBacktest, output_of
    from drift_watch.monitoring.metrics.daily import MetricKey
    from drift_watch.reports.backtests import scoring

    ks, key = _parse_ks(k), MetricKey(column, metric)
    if history and (detector or metric == "all"):
        raise DriftWatchError("--history cannot be combined with --detector or --metric all.")
    with FileSession(dates=dates, decimal=decimal) as session:
        given = read_annotations(session, annotations) if annotations else []
        values = read_history(session, history) if history else None
    if values and max(map(abs, values.values())) > _LARGEST_VALUE:
        raise DriftWatchError(f"{history}: a value is beyond the limit of {_LARGEST_VALUE:g}.")
    if values:
        budget = scoring.BUDGET if budget is None else budget
        result = scoring.backtest(values, given, ks, days, budget)
        document, note = output_of(result, table or "TABLE", key, None)
    else:
        deployment = open_deployment(config)
        budget = deployment.settings.alert_budget if budget is None else budget
        stored = StoredBacktest(deployment, table, given, days, budget)
        document, note = stored.of_detector() if detector else stored.of_metrics(key, ks)
    if chart:
        from drift_watch.core.documents.charts import to_svg

        picture = next((section.picture for section in note.sections if section.picture), None)
        if picture is None:
            raise DriftWatchError(
                "--chart needs a single metric, with enough history to score a day."
            )
        with writing(chart):
            chart.write_text(to_svg(picture), encoding="utf-8")
    print_result(as_json, document, note)


def _parse_ks(text: str) -> list[float]:
    try:
        ks = list(dict.fromkeys(float(part) for part in text.split(",") if part.strip()))
    except ValueError:
        ks = []
    if not (0 < len(ks) <= _MOST_KS and all(0 < k <= _LARGEST_K for k in ks)):
        raise DriftWatchError(
            f"--k: write up to {_MOST_KS} numbers, each over 0 and at most {_LARGEST_K},"
            " like 2,2.5,3,4."
        )
    return ks
