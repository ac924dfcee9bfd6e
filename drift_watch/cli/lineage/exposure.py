"""`drift-watch exposure`: what breaks if this column changes?"""

from typing import Annotated

from typer import Argument, Option

from drift_watch.cli import options
from drift_watch.cli.output import print_json
from drift_watch.core.errors import DriftWatchError


def exposure(
    columns: Annotated[
        list[str] | None, Argument(metavar="TABLE.COLUMN...", help="The columns that would change.")
    ] = None,
    definitions: options.Definitions = None,
    manifest: options.Manifest = None,
    catalog: options.Catalog = None,
    sql: options.SqlFolder = None,
    schema: options.SchemaFile = None,
    dialect: options.Dialect = None,
    every: Annotated[bool, Option("--all", help="Trace every column of every source.")] = False,
    moved: Annotated[
        tuple[str, str] | None,
        Option(metavar="FROM TO", help="The only change is that the value FROM became TO."),
    ] = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show the models that a column reaches. With no column, list the unreadable models."""
    from drift_watch.cli.lineage import exposure_reports as reports
    from drift_watch.cli.lineage.declarations import declaration
    from drift_watch.cli.lineage.project_sources import ProjectSource, completed, opened

    if every and columns:
        raise DriftWatchError("Give either columns or --all.")
    if moved and not (every or columns):
        raise DriftWatchError("--moved needs a TABLE.COLUMN.")
    if moved and moved[0] == moved[1]:
        raise DriftWatchError("--moved needs two different values.")
    source = completed(ProjectSource(definitions, manifest, catalog, sql, schema, dialect))
    with opened(source) as project:
        what_if = project.what_if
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
