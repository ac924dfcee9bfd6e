"""`drift-watch diff`: what will this change do to the reports?"""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from drift_watch.cli import options
from drift_watch.core.errors import DriftWatchError

_measuring = options.in_panel("By how much")
_for_ci = options.in_panel("For CI")
_accepting = options.in_panel("Accepting it")


def diff(
    base: Annotated[
        str,
        Option(
            metavar="PATH|REF|deployed",
            help="The project before the change: a manifest, a folder, a git ref, or `deployed`.",
        ),
    ],
    definitions: options.Definitions = None,
    manifest: options.Manifest = None,
    catalog: options.Catalog = None,
    sql: options.SqlFolder = None,
    schema: options.SchemaFile = None,
    dialect: options.Dialect = None,
    database: Annotated[
        Path | None,
        _measuring(metavar="FILE", help="Measure it on a DuckDB file, which is only read."),
    ] = None,
    measure: Annotated[
        bool, _measuring("--measure", help="Measure it on the project's own warehouse.")
    ] = False,
    seconds: Annotated[float, _measuring(min=0.001, max=86400, help="The time limit.")] = 120,
    markdown: Annotated[
        bool, _for_ci("--markdown", help="Print a short comment for the pull request.")
    ] = False,
    select: Annotated[
        bool, _for_ci("--select", help="Print the selection of the models to build.")
    ] = False,
    fail_on: Annotated[
        list[str] | None,
        _for_ci(
            metavar="breaking|N%", help="Exit with 1 if it breaks or moves a report. Repeatable."
        ),
    ] = None,
    accept: Annotated[
        bool, _accepting("--accept", help="Open no incident when this change is deployed.")
    ] = False,
    name: Annotated[str, _accepting(help="Who you are.")] = "",
    reason: Annotated[str, _accepting(help="Your reason, which is recorded.")] = "",
    config: Annotated[
        Path | None,
        options.file_option(
            help="With --manifest or --sql, the config that names your reports and contracts.",
            show_default=str(options.DEFAULT_CONFIG),
        ),
    ] = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show what a change to your models will do to the reports, before it is merged."""
    from drift_watch.cli.lineage import diff_reports
    from drift_watch.cli.lineage.diff_run import Request, run
    from drift_watch.cli.lineage.project_sources import ProjectSource, completed
    from drift_watch.incidents.review import signed
    from drift_watch.reports.changes.outcome import FailOn

    if not base.strip():
        raise DriftWatchError("--base is empty. Give a path, a git ref or `deployed`.")
    if as_json + markdown + select > 1:
        raise DriftWatchError("Give only one of --json, --markdown and --select.")
    conditions = FailOn.parse(fail_on or ())
    if conditions.most_moved is not None and not (database or measure or accept):
        raise DriftWatchError("--fail-on with a percentage needs --database FILE or --measure.")
    if (name or reason) and not accept:
        raise DriftWatchError("--name and --reason go with --accept.")
    source = completed(ProjectSource(definitions, manifest, catalog, sql, schema, dialect, config))
    if (accept or base == "deployed") and not source.definitions:
        wanted = "--accept" if accept else "--base deployed"
        raise DriftWatchError(f"{wanted} needs your Dagster definitions. Give --definitions.")
    signature = (signed("name", name), signed("reason", reason)) if accept else None
    request = Request(source, base, database, measure or accept, seconds, conditions, signature)
    result = run(request)
    diff_reports.print_outcome(result, as_json=as_json, markdown=markdown, select=select)
    raise Exit(int(bool(result.outcome.failures)))
