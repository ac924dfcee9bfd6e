"""`drift-watch backtest`: replay candidate thresholds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from drift_watch.cli import options
from drift_watch.cli.files import file_options as option
from drift_watch.core.errors import DriftWatchError, unknown

if TYPE_CHECKING:
    from drift_watch.cli.deployment import Deployment
    from drift_watch.core.documents.blocks import Document
    from drift_watch.monitoring.annotations import Annotation
    from drift_watch.reports.backtests.scoring import Backtest
    from drift_watch.reports.commitments.terms import Commitment
    from drift_watch.warehouse.profiling.metrics import MetricKey

_MOST_KS = 50
_LARGEST_VALUE = 1e150  # whose square is still a number
_LARGEST_K = 1000  # that a check takes
BacktestOutput = tuple[dict[str, Any], "Document"]


def backtest(
    history: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="With day,value. By default, the stored history."),
    ] = None,
    annotations: Annotated[
        str | None, typer.Option(metavar="FILE", help="With day,kind,note.")
    ] = None,
    k: Annotated[str, typer.Option(metavar="LIST", help="In standard deviations.")] = "2,2.5,3,4",
    days: Annotated[int, typer.Option(min=1, max=100_000, help="Up to the history's last.")] = 90,
    budget: Annotated[
        int | None, typer.Option(min=0, help="The most alerts in those days.", show_default="6")
    ] = None,
    table: Annotated[
        str | None, typer.Option(help="By default, the first that is watched.")
    ] = None,
    metric: Annotated[str, typer.Option(help="Such as rows or mean; or all.")] = "rows",
    column: Annotated[str | None, typer.Option(help="That the metric is of.")] = None,
    detector: Annotated[
        bool, typer.Option("--detector", help="Try its sensitivities instead.")
    ] = False,
    chart: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write it, as SVG.")
    ] = None,
    dates: option.Dates = None,
    decimal: option.Decimal = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Replay thresholds over past days, and count their alerts and the incidents they catch."""
    from drift_watch.cli.deployment import open_site
    from drift_watch.cli.files.file_session import FileSession
    from drift_watch.cli.output import print_json, show
    from drift_watch.cli.reports.backtest_files import read_annotations, read_history
    from drift_watch.reports.backtests import scoring
    from drift_watch.warehouse.profiling.metrics import MetricKey

    ks, key = _ks(k), MetricKey(column, metric)
    if history and (detector or metric == "all"):
        raise DriftWatchError("--detector and --metric all read the store, so take no --history.")
    with FileSession(None, dates, decimal, None, None, None, None) as session:
        given = read_annotations(session, annotations) if annotations else []
        values = read_history(session, history) if history else None
    if values and max(map(abs, values.values())) > _LARGEST_VALUE:
        raise DriftWatchError(f"{history}: a value is beyond the limit of {_LARGEST_VALUE:g}.")
    if values:
        result = scoring.backtest(
            values, given, ks, days, scoring.BUDGET if budget is None else budget
        )
        document, note = _of_one(result, table or "TABLE", key, None)
    else:
        site = open_site(config)
        budget = site.settings.alert_budget if budget is None else budget
        stored = _Stored(site, table, given, days, budget)
        document, note = stored.of_detector() if detector else stored.of_metrics(key, ks)
    if chart:
        _write_chart(chart, note)
    if as_json:
        print_json(document)
    else:
        show(note)


class _Stored:
    def __init__(
        self,
        site: "Deployment",
        table: str | None,
        given: "list[Annotation]",
        days: int,
        budget: int,
    ) -> None:
        from drift_watch.monitoring.annotations import annotations_of
        from drift_watch.monitoring.metrics.history import tables_with_history

        self._site, self._days, self._budget = site, days, budget
        with site.store.read() as tx:
            if not (known := tables_with_history(tx)):
                raise DriftWatchError("No table has been profiled yet. Give --history FILE.")
            self._table = table or next((n for n in site.settings.watch if n in known), known[0])
            if self._table not in known:
                raise DriftWatchError(unknown("profiled table", self._table, known))
            self._annotations = [*annotations_of(tx, self._table), *given]

    def of_metrics(self, key: "MetricKey", ks: list[float]) -> BacktestOutput:
        from drift_watch.monitoring.metrics.history import history_of
        from drift_watch.reports.backtests.report import overview_sheet
        from drift_watch.reports.backtests.stored import backtest_each, tightest_deadline
        from drift_watch.reports.coverage.outline import stored_outline

        with self._site.store.read() as tx:
            history, outline = history_of(tx, self._table), stored_outline(tx)
        is_all = key.metric == "all"
        chosen = {
            k: v
            for k, v in history.items()
            if k == key or (is_all and key.column in (None, k.column))
        }
        if not chosen and not key.column and any(k.metric == key.metric for k in history):
            raise DriftWatchError(f"{key.metric} is a metric of a column. Give --column.")
        if not chosen:
            raise DriftWatchError(
                f"{self._table}: {unknown('metric', str(key), map(str, history))}"
            )
        results = backtest_each(chosen, self._annotations, ks, self._days, self._budget)
        if not is_all:
            return _of_one(results[key], self._table, key, tightest_deadline(outline, self._table))
        each = [k._asdict() | result.as_json("k") for k, result in results.items()]
        return {"table": self._table, "metrics": each}, overview_sheet(self._table, results)

    def of_detector(self) -> BacktestOutput:
        from drift_watch.core.periods import ALL_TIME
        from drift_watch.monitoring.records import observations_between
        from drift_watch.reports.backtests.detector import backtest_detector
        from drift_watch.reports.backtests.report import detector_sheet

        with self._site.store.read() as tx:
            runs = observations_between(tx, self._table, ALL_TIME.start, ALL_TIME.end)
        if not runs:
            raise DriftWatchError(f"The profiles of {self._table} have been pruned.")
        tuning = self._site.settings.tuning_of(self._table)
        result = backtest_detector(runs, tuning, self._annotations, self._days, self._budget)
        return {"table": self._table} | result.as_json("sensitivity"), detector_sheet(
            result, self._table
        )


def _of_one(
    result: "Backtest[float]", table: str, key: "MetricKey", commitment: "Commitment | None"
) -> BacktestOutput:
    from drift_watch.reports.backtests.report import backtest_sheet, config_for

    more = {
        "scored": len(result.scored),
        "spare_days": commitment.spare if commitment else None,
        "config": config_for(table, {key: result})
        if result.for_warnings and result.scored
        else None,
    }
    return result.as_json("k") | more, backtest_sheet(result, table, key, commitment)


def _ks(text: str) -> list[float]:
    try:
        ks = list(dict.fromkeys(float(part) for part in text.split(",") if part.strip()))
    except ValueError:
        ks = []
    if not (0 < len(ks) <= _MOST_KS and all(0 < k <= _LARGEST_K for k in ks)):
        raise DriftWatchError(
            f"--k: write up to {_MOST_KS} numbers over 0, and {_LARGEST_K} at most, like 2,2.5,3,4."
        )
    return ks


def _write_chart(file: Path, note: "Document") -> None:
    picture = next((section.picture for section in note.sections if section.picture), None)
    if picture is None:
        raise DriftWatchError("--chart is for one metric, with days that could be scored.")
    try:
        file.write_text(picture.svg, encoding="utf-8")
    except OSError as error:
        raise DriftWatchError(f"{file} cannot be written: {error.strerror}.") from None
