"""`drift-watch exposure`: what breaks if this column changes?"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from drift_watch.cli.options import Definitions, JsonFlag, SqlFolder, file_option
from drift_watch.cli.output import print_json
from drift_watch.core.errors import DriftWatchError


def exposure(
    columns: Annotated[
        list[str] | None, Argument(metavar="TABLE.COLUMN...", help="The columns that would change.")
    ] = None,
    definitions: Definitions = None,
    manifest: Annotated[Path | None, file_option(help="dbt's compiled manifest.json.")] = None,
    catalog: Annotated[Path | None, file_option(help="dbt's catalog.json, for columns.")] = None,
    sql: SqlFolder = None,
    schema: Annotated[Path | None, file_option(help="CREATE TABLE for each source.")] = None,
    dialect: Annotated[
        str | None, Option(metavar="NAME", help="The SQL dialect. By default duckdb, or dbt's.")
    ] = None,
    every: Annotated[bool, Option("--all", help="Trace every column of every source.")] = False,
    moved: Annotated[
        tuple[str, str] | None,
        Option(metavar="FROM TO", help="The only change is that the value FROM became TO."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the models that a column reaches. With no column, list the unreadable models."""
    from drift_watch.cli.lineage import exposure_reports as reports
    from drift_watch.cli.lineage.declarations import declaration
    from drift_watch.cli.lineage.exposure_sources import ProjectSource, completed, opened

    if every and columns:
        raise DriftWatchError("Give either columns or --all.")
    if moved and not (every or columns):
        raise DriftWatchError("--moved needs a TABLE.COLUMN.")
    if moved and moved[0] == moved[1]:
        raise DriftWatchError("--moved needs two different values.")
    source = completed(ProjectSource(definitions, manifest, catalog, sql, schema, dialect))
    with opened(source) as what_if:
        names = what_if.source_columns() if every else columns or []
        traces = {name: what_if.trace(name, moved) for name in names}
        verdicts = (pair for trace in traces.values() for pair in trace.verdicts.items())
        assumed = {model for model, found in verdicts if found.verdict == "assumed"}
        unreadable = what_if.unreadable() if as_json or assumed or not traces else {}
        # A folder of SQL files has no place for a declaration.
        advice = {
            model: declaration(what_if, model, why)
            for model, why in unreadable.items()
            if not (source.sql or as_json) and (model in assumed or not traces)
        }
    if as_json:
        print_json(reports.as_json(what_if.graph, traces, unreadable))
    elif traces:
        reports.print_traces(what_if.graph, traces)
        reports.print_declarations(advice)
    else:
        reports.print_unreadable(what_if.graph, what_if.models, unreadable, advice)
